// A scope's details within the selection. For all of its calls the model has them; for fewer they are counted
// here, into the model's own bars, steps and places.

import { lowerBound } from './packed.js';
import { CALL } from './profile.js';
import { callsInside } from './slice.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { HistogramBar, ScopeDetail, SlowCall, TrendStep, WaitPlace } from './types.js' */

const MOST = { values: 5, slowest: 5, places: 8 };

/** @template K @param {Map<K, number>} sums @param {K} key */
const add = (sums, key, amount = 1) => sums.set(key, (sums.get(key) ?? 0) + amount);

/** @template K @param {Map<K, number>} sums */
const largestFirst = (sums) => [...sums].sort((a, b) => b[1] - a[1]);

/** The scope's rows in the calls, but for those that never ended. @param {Selection} selection */
const closedCalls = ({ profile, slice, scope }) =>
  slice.callsOf(scope).filter((row) => !(profile.calls.flags[row] & CALL.unclosed));

/** @param {Selection} selection @returns {HistogramBar[]} */
export function histogramOf(selection) {
  const { profile, slice, scope } = selection;
  const bars = scope.detail?.histogram ?? [];
  if (!slice.narrowed || !bars.length) return bars;
  const starts = bars.map((bar) => bar.min_ns);
  const counted = bars.map((bar) => ({ ...bar, count: 0 }));
  for (const row of closedCalls(selection))
    counted[Math.max(lowerBound(starts, profile.calls.duration_ns[row] + 1) - 1, 0)].count++;
  return counted.some(({ count }) => count) ? counted : [];
}

/** @param {Selection} selection @returns {TrendStep[]} */
export function trendOf(selection) {
  const { profile, slice, scope } = selection;
  const steps = scope.detail?.trend ?? [];
  if (!slice.narrowed || !steps.length) return steps;
  const starts = steps.map((step) => step.start_ns);
  const sums = steps.map(() => ({ calls: 0, totalNs: 0, maxNs: 0 }));
  for (const row of closedCalls(selection)) {
    const sum = sums[Math.max(lowerBound(starts, profile.calls.start_ns[row] + 1) - 1, 0)];
    sum.calls++;
    sum.totalNs += profile.calls.duration_ns[row];
    sum.maxNs = Math.max(sum.maxNs, profile.calls.duration_ns[row]);
  }
  return sums.map(({ calls, totalNs, maxNs }, i) => ({
    start_ns: starts[i],
    calls,
    mean_ns: calls ? totalNs / calls : null,
    max_ns: calls ? maxNs : null,
  }));
}

/**
 * The model's entry for a call, if it is among its scope's slowest.
 * @param {Profile} profile @param {number} row
 */
export const listedCall = ({ calls, scopes }, row) =>
  scopes.get(calls.scope[row])?.detail?.slowest.find(({ instance }) => instance === calls.instance[row]);

/** @param {Profile} profile @param {number} row @returns {SlowCall} */
function slowCall({ calls, scopes, callsByScope, notesOf }, row) {
  const notes = notesOf(row);
  const phases = (scopes.get(calls.scope[row])?.children ?? []).map(({ id, name }) => ({
    scope: id,
    name,
    total_ns: (callsByScope().get(id) ?? []).reduce(
      (sum, phase) => sum + (phase - calls.up[phase] === row ? calls.duration_ns[phase] : 0),
      0,
    ),
  }));
  return {
    instance: calls.instance[row],
    start_ns: calls.start_ns[row],
    start_time: null,
    duration_ns: calls.duration_ns[row],
    thread: calls.thread[row],
    result: notes?.result ?? null,
    tags: Object.fromEntries(notes?.tags ?? []),
    phases: phases.filter((phase) => phase.total_ns).sort((a, b) => b.total_ns - a.total_ns),
  };
}

/** @param {Selection} selection @returns {SlowCall[]} */
export function slowestOf(selection) {
  const { profile, slice, scope } = selection;
  if (!slice.narrowed) return scope.detail?.slowest ?? [];
  const { duration_ns: length } = profile.calls;
  return closedCalls(selection)
    .sort((a, b) => length[b] - length[a])
    .slice(0, MOST.slowest)
    .map((row) => listedCall(profile, row) ?? slowCall(profile, row));
}

/**
 * Null when the page lacks those of some of the calls.
 * @param {Selection} selection
 * @returns {Pick<ScopeDetail, 'results' | 'tags'> | null}
 */
export function resultsAndTagsOf({ profile, slice, scope }) {
  if (!slice.narrowed) return scope.detail ?? { results: [], tags: [] };
  /** @type {Map<string, number>} */
  const results = new Map();
  /** @type {Map<string, Map<string, number>>} */
  const tags = new Map();
  const failures = new Set();
  for (const row of slice.callsOf(scope)) {
    const notes = profile.notesOf(row);
    if (!notes) return null;
    if (notes.result) add(results, notes.result);
    if (notes.failed) failures.add(notes.result);
    for (const [key, value] of notes.tags) tags.set(key, add(tags.get(key) ?? new Map(), value));
  }
  return {
    results: largestFirst(results)
      .slice(0, MOST.values)
      .map(([result, calls]) => ({ result, calls, failed: failures.has(result) })),
    tags: [...tags].map(([key, values]) => ({
      key,
      distinct: values.size,
      values: largestFirst(values)
        .slice(0, MOST.values)
        .map(([value, calls]) => ({ value, calls })),
    })),
  };
}

/**
 * Where most of the waiting of the selected calls was. Each call counts whole, as in its other figures.
 * @param {Selection} selection
 * @returns {{places: WaitPlace[], estimated: boolean}}
 */
export function waitPlacesOf({ profile, slice, scope, own }) {
  if (!slice.narrowed && !own) return { places: scope.detail?.blocking ?? [], estimated: false };
  const inside = slice.narrowed && callsInside(profile.calls.up, slice.callsOf(scope));
  const waits = [profile.blocked, profile.runnable];
  /** @type {Map<number, number>} */
  const times = new Map();
  for (const table of waits.map((series) => profile.samples[series])) {
    table?.place.forEach((place, i) => {
      if (place && (!inside || inside[table.call[i]]) && (!own || table.scope[i] === scope.id))
        add(times, place - 1, table.weight[i]);
    });
  }
  const activeNs = slice.figures(scope, own).active_ns;
  return {
    places: largestFirst(times)
      .slice(0, MOST.places)
      .map(([place, ns]) => ({
        ...profile.detail.places[place],
        time_ns: ns,
        share: activeNs ? Math.min(ns / activeNs, 1) : null,
      })),
    estimated: waits.some((series) => slice.thinned(series)),
  };
}
