// What the view has selected (a scope, one call, a range of time, a thread, a series) and the figures within
// it.

import { view } from '../view.js';
import { CALL, subtree } from './profile.js';
import { Weights } from './stacks.js';

/** @import { Profile, Scope } from './profile.js' */
/** @import { Figures } from './types.js' */

/**
 * By row of the calls: whether it is this one, or inside it.
 * @param {Float64Array} up
 * @param {number} call
 */
function callsInside(up, call) {
  const inside = new Uint8Array(up.length);
  inside[call] = 1;
  for (let row = call + 1; row < up.length; row++) inside[row] = inside[row - up[row]];
  return inside;
}

/** @param {import('./packed.js').Table} calls @param {number[]} rows @returns {Figures} */
function sumCalls(calls, rows) {
  const closed = Float64Array.from(
    rows.filter((row) => !(calls.flags[row] & CALL.unclosed)),
    (row) => calls.duration_ns[row],
  ).sort();
  const percentile = (/** @type {number} */ percent) =>
    closed[Math.max(Math.ceil((closed.length * percent) / 100) - 1, 0)] ?? null;
  const sum = (/** @type {Float64Array} */ column) => rows.reduce((total, row) => total + column[row], 0);
  return {
    calls: rows.length,
    total_ns: sum(calls.duration_ns),
    own_ns: sum(calls.own_ns),
    start_ns: calls.start_ns[rows[0]],
    min_ns: percentile(0),
    p50_ns: percentile(50),
    p95_ns: percentile(95),
    p99_ns: percentile(99),
    max_ns: percentile(100),
  };
}

/** The samples and calls that a range, a thread and a call leave. It outlives changes of scope and tab. */
class Slice {
  /** @type {Map<number, Map<number, Map<number, number>>>} by series, scope and node */
  #sums = new Map();
  /** @type {Map<string, Weights>} */
  #weights = new Map();
  /** @type {Map<number, Figures> | undefined} */
  #figures;

  /** @param {Profile} profile */
  constructor(profile) {
    const [from, to] = ['from', 'to'].map((key) => Number(view.get(key)));
    const instance = Number(view.get('call'));
    this.profile = profile;
    this.range = to > from && Number.isFinite(to - from) ? { from, to } : null;
    this.thread = Number(view.get('thread')) || 0;
    this.call = instance ? Math.max(profile.calls.instance.indexOf(instance), 0) : 0;
    this.inside = this.call ? callsInside(profile.calls.up, this.call) : null;
    this.narrowed = Boolean(this.range || this.thread || this.call);
    /** Whether the page holds everything inside it, however much was thinned elsewhere. */
    this.pinned = Boolean(profile.calls.flags[this.call] & CALL.pinned);
  }

  /** @param {number} series @param {(scope: number, node: number, weight: number) => void} add */
  #eachSample(series, add) {
    const { totals, samples, model } = this.profile;
    const table = samples[series];
    if (!this.narrowed) {
      totals.series.forEach(
        (of, i) => of === series && add(totals.scope[i], totals.node[i], totals.weight[i]),
      );
    } else if (table && (model.series[series].timed || !this.range)) {
      const { from, to } = this.range ?? { from: -Infinity, to: Infinity };
      const { interval } = model.series[series];
      const { thread, time_us: timeUs, scope, call, node, weight } = table;
      for (let i = 0; i < thread.length; i++) {
        if ((this.thread && thread[i] !== this.thread) || (this.inside && !this.inside[call[i]])) continue;
        const at = timeUs[i] * 1000;
        const overlap = interval
          ? Math.min(at + weight[i], to) - Math.max(at, from)
          : Number(at >= from && at < to);
        if (overlap > 0) add(scope[i], node[i], interval ? overlap : weight[i]);
      }
    }
  }

  /** @param {number} series */
  #sumsOf(series) {
    const byScope = this.#sums.get(series) ?? new Map();
    if (!this.#sums.has(series)) {
      this.#sums.set(series, byScope);
      this.#eachSample(series, (scope, node, weight) => {
        let byNode = byScope.get(scope);
        if (!byNode) byScope.set(scope, (byNode = new Map()));
        byNode.set(node, (byNode.get(node) ?? 0) + weight);
      });
    }
    return /** @type {Map<number, Map<number, number>>} */ (byScope);
  }

  /**
   * The samples of a scope: its own, or with those of its phases.
   * @param {number} series
   * @param {Scope} scope
   * @param {boolean} own
   */
  weights(series, scope, own) {
    const parts = own ? [scope] : subtree(scope);
    const key = `${series} ${scope.id} ${parts.length}`;
    let weights = this.#weights.get(key);
    if (!weights) {
      const byScope = this.#sumsOf(series);
      const merged = parts.length === 1 ? (byScope.get(scope.id) ?? new Map()) : new Map();
      for (const part of parts.length === 1 ? [] : parts) {
        byScope.get(part.id)?.forEach((weight, node) => merged.set(node, (merged.get(node) ?? 0) + weight));
      }
      this.#weights.set(key, (weights = new Weights(this.profile, merged)));
    }
    return weights;
  }

  /** Each scope's weight with its phases', by id. @param {number} series */
  inclusive(series) {
    /** @type {Map<number, number>} */
    const sums = new Map();
    for (const scope of subtree(this.profile.root).reverse()) {
      sums.set(
        scope.id,
        scope.children.reduce(
          (sum, { id }) => sum + (sums.get(id) ?? 0),
          this.weights(series, scope, true).total,
        ),
      );
    }
    return sums;
  }

  /** Whether a scope's calls can be counted and timed. */
  get timed() {
    return !this.narrowed || this.pinned || !this.profile.detail.thinned.calls;
  }

  /**
   * As with --from and --to, a call that touches the range counts whole.
   * @param {Scope} scope
   * @returns {Figures}
   */
  figures(scope) {
    if (!this.narrowed) return scope;
    if (!this.#figures) {
      const { calls } = this.profile;
      const { from, to } = this.range ?? { from: -Infinity, to: Infinity };
      /** @type {Map<number, number[]>} */
      const rows = new Map();
      for (let row = 1; this.timed && row < calls.up.length; row++) {
        if (
          calls.flags[row] & CALL.visit ||
          (this.thread && calls.thread[row] !== this.thread) ||
          this.inside?.[row] === 0 ||
          calls.start_ns[row] >= to ||
          calls.start_ns[row] + calls.duration_ns[row] < from
        )
          continue;
        if (!rows.get(calls.scope[row])?.push(row)) rows.set(calls.scope[row], [row]);
      }
      this.#figures = new Map([...rows].map(([id, own]) => [id, sumCalls(calls, own)]));
    }
    return this.#figures.get(scope.id) ?? {};
  }

  /** Whether a series' weights here come from thinned samples. @param {number} series */
  estimates(series) {
    return this.narrowed && !this.pinned && Boolean(this.profile.detail.samples[series]?.thinned);
  }

  /** The sentences that qualify a series' stacks here. @param {number} series */
  caveats(series) {
    const { detail, model } = this.profile;
    const untimed =
      this.range &&
      model.series[series]?.timed === false &&
      'These samples have no times, so none are in the range.';
    const narrowing = untimed || (this.estimates(series) && detail.samples[series]?.thinned);
    const shortCalls = this.call && !this.pinned && detail.thinned.calls;
    return [detail.thinned.stacks, narrowing, shortCalls].filter(Boolean).join(' ');
  }
}

/** @type {{key: string, slice: Slice} | undefined} */
let latest;

/** @param {Profile} profile */
export function currentSelection(profile) {
  const key = ['from', 'to', 'thread', 'call'].map(view.get).join();
  if (latest?.key !== key) latest = { key, slice: new Slice(profile) };
  const { slice } = latest;
  const scope = profile.scopes.get(Number(view.get('scope'))) ?? profile.root;
  const named = profile.model.series.findIndex(({ name }) => name === view.get('weight'));
  const series = named >= 0 ? named : (profile.model.weight ?? -1);
  return { profile, slice, scope, series, weights: () => slice.weights(series, scope, false) };
}

/** @typedef {ReturnType<typeof currentSelection>} Selection */
