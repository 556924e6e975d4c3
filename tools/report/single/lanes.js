// The timeline's lanes, one a thread, and what is in each at a given moment.

import { lowerBound } from './packed.js';
import { CALL, timedSamples } from './profile.js';

/** @import { Table } from './packed.js' */
/** @import { Profile } from './profile.js' */
/**
 * @typedef {{calls: number[], endsNs: number[]}} Track calls that do not overlap, in time order
 * @typedef {{thread: number, tracks: Track[], crowdedOut: number}} Lane
 */

const MOST_TRACKS = { nested: 24, detached: 8 };

/**
 * Puts each call on the first track that is free. Gives how many found none.
 * @param {Table} calls
 * @param {number[]} rows
 * @param {Track[]} tracks
 * @param {number} most
 */
function placeCalls({ start_ns: start, duration_ns: length }, rows, tracks, most) {
  const first = tracks.length;
  let crowdedOut = 0;
  for (const row of rows.sort((a, b) => start[a] - start[b] || length[b] - length[a] || a - b)) {
    let place = first;
    while (place < tracks.length && (tracks[place].endsNs.at(-1) ?? 0) > start[row]) place++;
    if (place - first === most) {
      crowdedOut++;
      continue;
    }
    tracks[place] ??= { calls: [], endsNs: [] };
    tracks[place].calls.push(row);
    tracks[place].endsNs.push(start[row] + length[row]);
  }
  return crowdedOut;
}

/** @type {Lane[] | undefined} */
let lanes;

/** In the model's order, the heaviest thread first. @param {Profile} profile */
export function lanesOf(profile) {
  if (lanes) return lanes;
  const { calls, samples, threads } = profile;
  /** @type {Map<number, {nested: number[], detached: number[]}>} */
  const byThread = new Map();
  const rowsOf = (/** @type {number} */ thread) => {
    const rows = byThread.get(thread) ?? { nested: [], detached: [] };
    byThread.set(thread, rows);
    return rows;
  };
  [...threads.keys()].forEach(rowsOf);
  if (samples.some((_, series) => timedSamples(profile, series)?.thread[0] === 0)) rowsOf(0);
  for (let row = 1; row < calls.up.length; row++)
    rowsOf(calls.thread[row])[calls.flags[row] & CALL.detached ? 'detached' : 'nested'].push(row);
  return (lanes = [...byThread].map(([thread, { nested, detached }]) => {
    /** @type {Track[]} */
    const tracks = [];
    const crowdedOut =
      placeCalls(calls, detached, tracks, MOST_TRACKS.detached) +
      placeCalls(calls, nested, tracks, MOST_TRACKS.nested);
    return { thread, tracks, crowdedOut };
  }));
}

/** One thread's samples of one series. */
export class Strip {
  /** @param {Profile} profile @param {number} series @param {Table} table @param {number} thread */
  constructor(profile, series, table, thread) {
    const { interval, period_ns: periodNs } = profile.model.series[series];
    this.profile = profile;
    this.series = series;
    this.table = table;
    this.interval = interval;
    this.periodNs = periodNs;
    this.first = lowerBound(table.thread, thread);
    this.end = lowerBound(table.thread, thread + 1);
  }

  /** How long a sample stands for; 0 when its weight is not time. @param {number} i */
  lengthNs(i) {
    return this.table.weight[i] * (this.periodNs ?? 0);
  }

  /** A wait lasts from its time; any other sample stands for the time around it. @param {number} i */
  startNs(i) {
    return this.table.time_us[i] * 1000 - (this.interval ? 0 : this.lengthNs(i) / 2);
  }

  /** The first sample at or after a time. @param {number} ns */
  #from(ns) {
    return lowerBound(this.table.time_us, ns / 1000, this.first, this.end);
  }

  /**
   * The sample that covers a time, or is within `slackNs` of it; -1 for none.
   * @param {number} ns
   * @param {number} slackNs
   */
  at(ns, slackNs) {
    const next = this.#from(ns);
    const distance = (/** @type {number} */ i) =>
      i < this.first || i >= this.end
        ? Infinity
        : Math.max(this.startNs(i) - ns, ns - this.startNs(i) - this.lengthNs(i)) -
          (this.interval ? 0 : this.lengthNs(i) / 4);
    const nearer = distance(next - 1) <= distance(next) ? next - 1 : next;
    return distance(nearer) <= slackNs ? nearer : -1;
  }

  /**
   * Adds the share of each column that the samples cover.
   * @param {Float32Array} columns
   * @param {number} fromNs
   * @param {number} stepNs
   */
  cover(columns, fromNs, stepNs) {
    const end = Math.min(this.#from(fromNs + columns.length * stepNs) + 1, this.end);
    for (let i = Math.max(this.#from(fromNs) - 1, this.first); i < end; i++) {
      const left = (this.startNs(i) - fromNs) / stepNs;
      const right = Math.min(left + (this.lengthNs(i) / stepNs || 1), columns.length);
      for (let x = Math.max(Math.floor(left), 0); x < right; x++)
        columns[x] += Math.min(right, x + 1) - Math.max(left, x);
    }
    return columns;
  }

  /** Of its deepest stack. */
  depth() {
    let deepest = 0;
    for (let i = this.first; i < this.end; i++)
      deepest = Math.max(deepest, this.profile.tree.depth[this.table.node[i]]);
    return deepest;
  }
}
