// Draws one thread of the timeline: its states, its scopes, and its stacks in time order.

import { BAR_INK, writeFitted } from '../canvas.js';
import { counted, duration, instant } from '../format.js';
import { functionColour, scopeColour } from './colours.js';
import { Strip } from './lanes.js';
import { lowerBound } from './packed.js';
import { whereIs } from './parts.js';
import { CALL, pathName, subtree, threadName, timedSamples } from './profile.js';
import { toCall, toFunction, toWeight } from './selection.js';

/**
 * @typedef {object} Window
 * @property {CanvasRenderingContext2D} pen
 * @property {number} fromNs
 * @property {number} stepNs the time in a pixel
 * @property {number} widthPx
 * @property {number} heightPx
 * @property {(name: string) => string} colour of the theme
 */

export const LABEL_PX = 168;
const HEAD_PX = 22;
const STATE_PX = 12;
const ROW_PX = 17;
const GAP_PX = 8;
const NAMED_PX = 24;
/** A stack is drawn this far into a gap, or each short preemption would cut its bars too small to name. */
const REACH_PX = 3;
/** The finest detail that is drawn. Whole pixels are also much quicker to fill. */
const COLUMN_PX = 2;

/**
 * @param {Window} window
 * @param {number} left
 * @param {number} right
 * @param {number} y
 * @param {string | null} fill null dims it
 * @param {string} name
 */
function paintBar({ pen, colour }, left, right, y, fill, name) {
  const width = right - left > 4 ? right - left - 1 : right - left;
  pen.fillStyle = fill ?? colour('--dimmed');
  pen.fillRect(LABEL_PX + left, y, width, ROW_PX - 1);
  if (width < NAMED_PX) return;
  pen.fillStyle = fill ? BAR_INK : colour('--dimmed-ink');
  writeFitted(pen, name, LABEL_PX + left + 4, y + ROW_PX / 2, width - 6);
}

export class LanePainter {
  /**
   * @param {import('./selection.js').Selection} selection
   * @param {import('./lanes.js').Lane} lane
   * @param {Set<number>} lit the ids of the selected scopes
   */
  constructor({ profile, series, slice, fn }, lane, lit) {
    const strip = (/** @type {number} */ index) => {
      const table = timedSamples(profile, index);
      return table ? new Strip(profile, index, table, lane.thread) : null;
    };
    this.profile = profile;
    this.lane = lane;
    this.selected = fn;
    this.samples = strip(series);
    this.blocked = strip(profile.blocked);
    this.runnable = strip(profile.runnable);
    this.depth = Math.max(this.samples?.depth() ?? 0, this.blocked?.depth() ?? 0);
    /** How many rows of its stacks are drawn, from the outermost. */
    this.rows = 0;
    /** @param {number} scope @param {number} call */
    this.isLit = (scope, call) => lit.has(scope) && slice.inside?.[call] !== 0;
  }

  /** @param {import('./selection.js').Selection} selection @param {import('./lanes.js').Lane[]} lanes */
  static all(selection, lanes) {
    const lit = new Set((selection.own ? [selection.scope] : subtree(selection.scope)).map(({ id }) => id));
    return lanes.map((lane) => new LanePainter(selection, lane, lit));
  }

  get #stacksY() {
    return HEAD_PX + this.lane.tracks.length * ROW_PX + (this.lane.tracks.length ? 2 : 0);
  }

  get heightPx() {
    return this.#stacksY + this.rows * ROW_PX + GAP_PX;
  }

  /** @param {Window} window @param {number} y */
  paint(window, y) {
    const { pen, colour, widthPx } = window;
    const labelY = Math.min(Math.max(y, 0), y + this.heightPx - HEAD_PX - GAP_PX) + HEAD_PX / 2;
    pen.fillStyle = colour('--line');
    pen.fillRect(0, y + this.heightPx - GAP_PX / 2, LABEL_PX + widthPx, 1);
    pen.fillStyle = colour('--ink');
    writeFitted(pen, threadName(this.profile, this.lane.thread), 16, labelY, LABEL_PX - 24);
    pen.fillStyle = colour('--muted');
    if (this.depth) pen.fillText(this.rows === this.depth ? '▾' : '▸', 3, labelY);
    if (this.rows && this.rows < this.depth)
      pen.fillText(
        `Click for ${this.depth - this.rows} more rows`,
        16,
        y + this.heightPx - GAP_PX - ROW_PX / 2,
      );
    if (this.lane.crowdedOut)
      writeFitted(
        pen,
        `${counted(this.lane.crowdedOut, 'call')} not drawn`,
        16,
        y + HEAD_PX + ROW_PX / 2,
        LABEL_PX - 24,
      );
    if (y > -HEAD_PX) this.#paintStates(window, y + (HEAD_PX - STATE_PX) / 2);
    this.lane.tracks.forEach((track, place) => this.#paintTrack(window, track, y + HEAD_PX + place * ROW_PX));
    if (this.rows) this.#paintStacks(window, y + this.#stacksY);
  }

  /**
   * With waits, a living thread is running whenever it is not waiting. Without, the bars are its samples.
   * @param {Window} window
   * @param {number} y
   */
  #paintStates({ pen, colour, fromNs, stepNs, widthPx }, y) {
    const thread = this.profile.threads.get(this.lane.thread);
    const left = Math.max(((thread?.start_ns ?? fromNs) - fromNs) / stepNs, 0);
    const right = Math.min(((thread?.end_ns ?? Infinity) - fromNs) / stepNs, widthPx);
    const running = this.blocked && typeof thread?.waits?.running_ns === 'number';
    pen.fillStyle = colour(running ? '--running' : '--track');
    pen.fillRect(LABEL_PX + left, y, Math.max(right - left, 0), STATE_PX);
    const belowPx = new Uint8Array(Math.floor(widthPx / COLUMN_PX));
    /** @type {Record<string, Strip | null>} */
    const layers = this.blocked
      ? { '--blocked': this.blocked, '--runnable': this.runnable }
      : { '--cpu': this.samples };
    for (const [name, strip] of Object.entries(layers)) {
      let owedPx = 0; // so that a share too small for one pixel still shows in some columns
      pen.fillStyle = colour(name);
      strip?.cover(new Float32Array(belowPx.length), fromNs, stepNs * COLUMN_PX).forEach((share, column) => {
        const wantedPx = share ? Math.round((owedPx += share * STATE_PX)) : 0;
        const heightPx = Math.min(wantedPx, STATE_PX - belowPx[column]);
        owedPx -= wantedPx;
        belowPx[column] += heightPx;
        if (heightPx)
          pen.fillRect(LABEL_PX + column * COLUMN_PX, y + STATE_PX - belowPx[column], COLUMN_PX, heightPx);
      });
    }
  }

  /**
   * At most one bar ends in each column.
   * @param {Window} window
   * @param {import('./lanes.js').Track} track
   * @param {number} y
   */
  #paintTrack(window, { calls: rows, endsNs }, y) {
    const { fromNs, stepNs, widthPx, heightPx } = window;
    const { calls, scopes, root } = this.profile;
    if (y < -ROW_PX || y > heightPx) return;
    for (let i = lowerBound(endsNs, fromNs); i < rows.length; ) {
      const left = Math.max(Math.round((calls.start_ns[rows[i]] - fromNs) / stepNs), 0);
      const right = Math.min(Math.max(Math.round((endsNs[i] - fromNs) / stepNs), left + COLUMN_PX), widthPx);
      if (left >= widthPx) break;
      const scope = scopes.get(calls.scope[rows[i]]) ?? root;
      paintBar(window, left, right, y, this.isLit(scope.id, rows[i]) ? scopeColour(scope) : null, scope.name);
      i = lowerBound(endsNs, fromNs + (right + 1) * stepNs, i + 1);
    }
  }

  /** A wait at that moment, or else the nearest sample. @param {number} ns @param {number} stepNs */
  #stackAt(ns, stepNs) {
    for (const strip of [this.blocked, this.samples]) {
      const i = strip?.at(ns, strip.interval ? 0 : stepNs * REACH_PX) ?? -1;
      if (strip && i >= 0) return { strip, i };
    }
    return null;
  }

  /**
   * The functions of a stack from one depth to another.
   * @param {number} leaf
   * @param {number} first
   * @param {number} end
   */
  #functionsOf(leaf, first, end) {
    const { tree, functions } = this.profile;
    const shown = [];
    for (let node = leaf; tree.depth[node] > first; node = tree.parent[node]) {
      if (tree.depth[node] <= end) shown.push(functions[tree.fn[node]]);
    }
    return shown.reverse();
  }

  /** Neighbouring pixels with the same frames join into bars. @param {Window} window @param {number} y */
  #paintStacks(window, y) {
    const { pen, colour, fromNs, stepNs, widthPx, heightPx } = window;
    const first = Math.max(Math.floor(-y / ROW_PX), 0);
    const end = Math.min(Math.ceil((heightPx - y) / ROW_PX), this.rows);
    /** @type {{fn: import('./profile.js').Fn, left: number}[]} */
    const bars = [];
    let look = { waiting: false, lit: true };
    for (let x = 0; x < widthPx + COLUMN_PX; x += COLUMN_PX) {
      const found = x < widthPx ? this.#stackAt(fromNs + (x + COLUMN_PX / 2) * stepNs, stepNs) : null;
      const frames = found ? this.#functionsOf(found.strip.table.node[found.i], first, end) : [];
      const next = found
        ? {
            waiting: found.strip === this.blocked,
            lit: this.isLit(found.strip.table.scope[found.i], found.strip.table.call[found.i]),
          }
        : look;
      let shared = 0;
      while (
        next.waiting === look.waiting &&
        next.lit === look.lit &&
        shared < bars.length &&
        bars[shared].fn === frames[shared]
      )
        shared++;
      bars.splice(shared).forEach(({ fn, left }, place) => {
        const top = y + (first + shared + place) * ROW_PX;
        paintBar(window, left, x, top, look.lit ? functionColour(fn, look.waiting) : null, fn.short);
        if (fn !== this.selected || !look.lit) return;
        pen.strokeStyle = colour('--ink');
        pen.strokeRect(LABEL_PX + left + 0.5, top + 0.5, x - left - 1, ROW_PX - 2);
      });
      frames.slice(shared).forEach((fn) => bars.push({ fn, left: x }));
      look = next;
    }
  }

  /**
   * What is under the pointer, and the view that a click on it leads to.
   * @param {number | null} ns null over the label
   * @param {{fromNs: number, stepNs: number}} window @param {number} y from the lane's top
   * @returns {{lines: (string | null)[], changes?: import('../view.js').Changes} | null}
   */
  hit(ns, { fromNs, stepNs }, y) {
    const { calls, scopes, root } = this.profile;
    const name = threadName(this.profile, this.lane.thread);
    if (ns === null) return { lines: [name] };
    if (y < HEAD_PX) return { lines: [name, this.#stateAt(ns), `At ${instant(ns, stepNs)}`] };
    const track = this.lane.tracks[Math.floor((y - HEAD_PX) / ROW_PX)];
    if (track) {
      // A very short call is drawn a column wide, so look that far back when no call is open.
      const [row] = [ns, ns - COLUMN_PX * stepNs]
        .map((after) => track.calls[lowerBound(track.endsNs, after)])
        .filter((found) => calls.start_ns[found] <= ns + stepNs);
      if (!row) return null;
      const visit = calls.flags[row] & CALL.visit;
      const call = visit ? row - calls.up[row] : row;
      const kind = visit
        ? ' of this thread’s work for it'
        : calls.flags[row] & CALL.unclosed
          ? ', never ended'
          : calls.flags[row] & CALL.detached
            ? ' lifecycle'
            : '';
      return {
        lines: [
          pathName(scopes.get(calls.scope[row]) ?? root),
          `${duration(calls.duration_ns[row])}${kind}`,
          `From ${instant(calls.start_ns[row], stepNs)}`,
        ],
        changes: toCall(calls.scope[row], calls.scope[call] === calls.scope[row] ? calls.instance[call] : 0),
      };
    }
    const depth = Math.floor((y - this.#stacksY) / ROW_PX);
    const columnPx = (Math.floor((ns - fromNs) / stepNs / COLUMN_PX) + 0.5) * COLUMN_PX;
    const found = depth >= 0 && depth < this.rows && this.#stackAt(fromNs + columnPx * stepNs, stepNs);
    const [fn] = found ? this.#functionsOf(found.strip.table.node[found.i], depth, depth + 1) : [];
    if (!found || !fn) return null;
    return {
      lines: [fn.name, whereIs(fn), this.#stateAt(ns)],
      changes: { tab: 'calls', ...toFunction(fn.id), ...toWeight(this.profile, found.strip.series) },
    };
  }

  /** @param {number} ns */
  #stateAt(ns) {
    for (const [label, strip] of Object.entries({
      Blocked: this.blocked,
      'Waiting for a CPU': this.runnable,
    })) {
      const i = strip?.at(ns, 0) ?? -1;
      const thinned =
        this.profile.detail.samples[strip === this.blocked ? this.profile.blocked : this.profile.runnable]
          ?.thinned;
      if (strip && i >= 0) return thinned ? label : `${label} for ${duration(strip.lengthNs(i))}`;
    }
    return null;
  }
}
