// Draws one thread of the timeline: its states, its scopes, and its stacks in time order.

import { BAR_INK, writeFitted } from '../canvas.js';
import { counted, duration, instant } from '../format.js';
import { functionColour, scopeColour } from './flames.js';
import { Strip } from './lanes.js';
import { lowerBound } from './packed.js';
import { whereIs } from './parts.js';
import { CALL, pathName, subtree, threadName } from './profile.js';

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
const DIMMED = 0.22;

/** @param {Window} window @param {number} left @param {number} right @param {number} y @param {string} colour @param {string} name */
function paintBar({ pen }, left, right, y, colour, name) {
  const width = right - left > 4 ? right - left - 1 : Math.max(right - left, 1);
  pen.fillStyle = colour;
  pen.fillRect(LABEL_PX + left, y, width, ROW_PX - 1);
  pen.fillStyle = BAR_INK;
  writeFitted(pen, name, LABEL_PX + left + 4, y + ROW_PX / 2, width - 6);
}

/** The colours of a page's scopes and functions, which every frame asks for again. @type {Map<object, string[]>} */
const colours = new Map();

/** @template {object} T @param {T} item @param {(item: T, waiting: boolean) => string} choose */
function colourOf(item, choose, waiting = false) {
  const pair = colours.get(item) ?? [choose(item, false), choose(item, true)];
  colours.set(item, pair);
  return pair[Number(waiting)];
}

export class LanePainter {
  /** @param {import('./selection.js').Selection} selection @param {import('./lanes.js').Lane} lane @param {Set<number>} lit the ids of the selected scopes */
  constructor({ profile, series, slice }, lane, lit) {
    const strip = (/** @type {number} */ index) => {
      const table = profile.timed[index];
      return table ? new Strip(profile, index, table, lane.thread) : null;
    };
    this.profile = profile;
    this.lane = lane;
    this.samples = strip(series);
    this.blocked = strip(profile.blocked);
    this.runnable = strip(profile.runnable);
    this.depth = Math.max(this.samples?.depth() ?? 0, this.blocked?.depth() ?? 0);
    this.open = false;
    /** @param {number} scope @param {number} call */
    this.alpha = (scope, call) => (lit.has(scope) && slice.inside?.[call] !== 0 ? 1 : DIMMED);
  }

  /** @param {import('./selection.js').Selection} selection @param {import('./lanes.js').Lane[]} lanes */
  static all(selection, lanes) {
    const lit = new Set(subtree(selection.scope).map(({ id }) => id));
    return lanes.map((lane) => new LanePainter(selection, lane, lit));
  }

  get #stacksY() {
    return HEAD_PX + this.lane.tracks.length * ROW_PX + (this.lane.tracks.length ? 2 : 0);
  }

  get heightPx() {
    return this.#stacksY + (this.open ? this.depth * ROW_PX : 0) + GAP_PX;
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
    if (this.depth) pen.fillText(this.open ? '▾' : '▸', 3, labelY);
    if (this.lane.crowdedOut) writeFitted(pen, `${counted(this.lane.crowdedOut, 'call')} not drawn`, 16, y + HEAD_PX + ROW_PX / 2, LABEL_PX - 24);
    this.#paintStates(window, y + (HEAD_PX - STATE_PX) / 2);
    this.lane.tracks.forEach((track, place) => this.#paintTrack(window, track, y + HEAD_PX + place * ROW_PX));
    if (this.open) this.#paintStacks(window, y + this.#stacksY);
    pen.globalAlpha = 1;
  }

  /** With waits, a living thread is running whenever it is not waiting. Without, the bars are its samples. @param {Window} window @param {number} y */
  #paintStates({ pen, colour, fromNs, stepNs, widthPx }, y) {
    const thread = this.profile.threads.get(this.lane.thread);
    const left = Math.max(((thread?.start_ns ?? fromNs) - fromNs) / stepNs, 0);
    const right = Math.min(((thread?.end_ns ?? Infinity) - fromNs) / stepNs, widthPx);
    const running = this.blocked && typeof thread?.waits?.running_ns === 'number';
    pen.fillStyle = colour(running ? '--running' : '--track');
    pen.fillRect(LABEL_PX + left, y, Math.max(right - left, 0), STATE_PX);
    const below = new Float32Array(widthPx);
    /** @type {Record<string, Strip | null>} */
    const layers = this.blocked ? { '--blocked': this.blocked, '--runnable': this.runnable } : { '--cpu': this.samples };
    for (const [name, strip] of Object.entries(layers)) {
      pen.fillStyle = colour(name);
      strip?.cover(new Float32Array(widthPx), fromNs, stepNs).forEach((covered, x) => {
        const share = Math.min(covered, 1 - below[x]);
        below[x] += share;
        if (share > 0) pen.fillRect(LABEL_PX + x, y + STATE_PX * (1 - below[x]), 1, STATE_PX * share);
      });
    }
  }

  /** At most one bar begins in each pixel. @param {Window} window @param {import('./lanes.js').Track} track @param {number} y */
  #paintTrack(window, { calls: rows, endsNs }, y) {
    const { pen, fromNs, stepNs, widthPx, heightPx } = window;
    const { calls, scopes, root } = this.profile;
    if (y < -ROW_PX || y > heightPx) return;
    for (let i = lowerBound(endsNs, fromNs); i < rows.length;) {
      const left = Math.max((calls.start_ns[rows[i]] - fromNs) / stepNs, 0);
      const right = Math.min((endsNs[i] - fromNs) / stepNs, widthPx);
      if (left >= widthPx) break;
      const scope = scopes.get(calls.scope[rows[i]]) ?? root;
      pen.globalAlpha = this.alpha(scope.id, rows[i]);
      paintBar(window, left, right, y, colourOf(scope, scopeColour), scope.name);
      i = lowerBound(endsNs, fromNs + (Math.floor(right) + 1) * stepNs, i + 1);
    }
  }

  /** A wait at that moment, or else the nearest sample. @param {number} ns @param {number} stepNs */
  #stackAt(ns, stepNs) {
    for (const strip of [this.blocked, this.samples]) {
      const i = strip?.at(ns, strip.interval ? 0 : stepNs / 2) ?? -1;
      if (strip && i >= 0) return { strip, i };
    }
    return null;
  }

  /** The functions of a stack from one depth to another. @param {number} leaf @param {number} first @param {number} end */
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
    const { pen, fromNs, stepNs, widthPx, heightPx } = window;
    const first = Math.max(Math.floor(-y / ROW_PX), 0);
    const end = Math.ceil((heightPx - y) / ROW_PX);
    /** @type {{fn: import('./profile.js').Fn, left: number}[]} */
    const bars = [];
    let look = { waiting: false, alpha: 1 };
    for (let x = 0; x <= widthPx; x++) {
      const found = x < widthPx ? this.#stackAt(fromNs + (x + 0.5) * stepNs, stepNs) : null;
      const frames = found ? this.#functionsOf(found.strip.table.node[found.i], first, end) : [];
      const next = found ? { waiting: found.strip === this.blocked, alpha: this.alpha(found.strip.table.scope[found.i], found.strip.table.call[found.i]) } : look;
      let shared = 0;
      while (next.waiting === look.waiting && next.alpha === look.alpha && shared < bars.length && bars[shared].fn === frames[shared]) shared++;
      pen.globalAlpha = look.alpha;
      bars.splice(shared).forEach(({ fn, left }, place) =>
        paintBar(window, left, x, y + (first + shared + place) * ROW_PX, colourOf(fn, functionColour, look.waiting), fn.short));
      frames.slice(shared).forEach((fn) => bars.push({ fn, left: x }));
      look = next;
    }
  }

  /**
   * What is under the pointer, and the view that a click on it leads to.
   * @param {number} ns @param {number} stepNs @param {number} y from the lane's top
   * @returns {{lines: (string | null)[], changes?: import('../view.js').Changes} | null}
   */
  hit(ns, stepNs, y) {
    const { calls, scopes, root } = this.profile;
    if (y < HEAD_PX) return { lines: [threadName(this.profile, this.lane.thread), this.#stateAt(ns), `At ${instant(ns, stepNs)}`] };
    const track = this.lane.tracks[Math.floor((y - HEAD_PX) / ROW_PX)];
    if (track) {
      const row = track.calls[lowerBound(track.endsNs, ns - stepNs)];
      if (!row || calls.start_ns[row] > ns + stepNs) return null;
      const visit = calls.flags[row] & CALL.visit;
      const call = visit ? row - calls.up[row] : row;
      const kind = visit ? ' of this thread’s work for it' : calls.flags[row] & CALL.unclosed ? ', never ended' : calls.flags[row] & CALL.detached ? ' lifecycle' : '';
      return {
        lines: [pathName(scopes.get(calls.scope[row]) ?? root), `${duration(calls.duration_ns[row])}${kind}`, `From ${instant(calls.start_ns[row], stepNs)}`],
        changes: { scope: calls.scope[row], call: calls.scope[call] === calls.scope[row] ? calls.instance[call] : 0, from: 0, to: 0, zoom: '' },
      };
    }
    const found = this.open && y >= this.#stacksY && this.#stackAt(ns, stepNs);
    const depth = Math.floor((y - this.#stacksY) / ROW_PX);
    const [fn] = found ? this.#functionsOf(found.strip.table.node[found.i], depth, depth + 1) : [];
    return fn ? { lines: [fn.name, whereIs(fn), this.#stateAt(ns)], changes: { tab: 'calls', fn: fn.id } } : null;
  }

  /** @param {number} ns */
  #stateAt(ns) {
    for (const [label, strip] of Object.entries({ Blocked: this.blocked, 'Waiting for a CPU': this.runnable })) {
      const i = strip?.at(ns, 0) ?? -1;
      const thinned = this.profile.detail.samples[strip === this.blocked ? this.profile.blocked : this.profile.runnable]?.thinned;
      if (strip && i >= 0) return thinned ? label : `${label} for ${duration(strip.lengthNs(i))}`;
    }
    return null;
  }
}
