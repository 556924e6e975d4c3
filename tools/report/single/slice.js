// The samples and calls that a range, a thread, a rank and a call leave, and their sums.

import { lowerBound } from './packed.js';
import { CALL, subtree } from './profile.js';
import { Weights } from './stacks.js';

/** @import { Profile, Scope } from './profile.js' */
/** @import { Figures, Waits } from './types.js' */
/**
 * @typedef {{from: number, to: number}} Range
 * @typedef {{range: Range | null, thread: number, rank: number | null, call: number}} Bounds the call is a
 *   row of the profile's calls
 */

const ALL_TIME = { from: -Infinity, to: Infinity };

/**
 * By row of the calls: whether it is one of these, or inside one.
 * @param {Float64Array} up
 * @param {number[]} rows in ascending order
 */
export function callsInside(up, rows) {
  const inside = new Uint8Array(up.length);
  for (const row of rows) inside[row] = 1;
  for (let row = rows[0]; row < up.length; row++) inside[row] |= inside[row - up[row]];
  return inside;
}

/** @param {number[]} rows @param {Float64Array} column */
const sumOf = (rows, column) => rows.reduce((total, row) => total + column[row], 0);

/**
 * How the active time of some calls splits, less that of others inside them.
 * @param {Profile} profile @param {number[]} rows @param {number[]} less
 * @returns {Waits}
 */
function splitOf({ calls, runnable }, rows, less) {
  const net = (/** @type {Float64Array} */ column) => sumOf(rows, column) - sumOf(less, column);
  const [runnableNs, blockedNs] = [calls.runnable_ns, calls.blocked_ns].map((column) =>
    Math.max(net(column), 0),
  );
  const runningNs = Math.max(net(calls.duration_ns) - net(calls.inactive_ns) - runnableNs - blockedNs, 0);
  return {
    running_ns: rows.some((row) => calls.flags[row] & CALL.partial) ? null : runningNs,
    runnable_ns: runnable < 0 ? null : runnableNs,
    blocked_ns: blockedNs,
    unsampled_ns: null,
  };
}

/** @param {Profile} profile @param {number[]} rows @returns {Figures} */
function timesOf({ calls }, rows) {
  const closed = Float64Array.from(
    rows.filter((row) => !(calls.flags[row] & CALL.unclosed)),
    (row) => calls.duration_ns[row],
  ).sort();
  const percentile = (/** @type {number} */ percent) =>
    closed[Math.max(Math.ceil((closed.length * percent) / 100) - 1, 0)] ?? null;
  return {
    calls: rows.length,
    total_ns: sumOf(rows, calls.duration_ns),
    own_ns: sumOf(rows, calls.duration_ns) - sumOf(rows, calls.phases_ns),
    start_ns: calls.start_ns[rows[0]],
    min_ns: percentile(0),
    p50_ns: percentile(50),
    p95_ns: percentile(95),
    p99_ns: percentile(99),
    max_ns: percentile(100),
  };
}

export class Slice {
  /** @type {Map<number, Map<number, Weights>>} by series, and in each by scope */
  #own = new Map();
  /** @type {Map<string, Weights>} */
  #weights = new Map();
  /** @type {Map<number, number[]> | undefined} by scope */
  #calls;
  /** @type {Map<Scope, Figures>} */
  #figures = new Map();

  /** @param {Profile} profile @param {Bounds} bounds */
  constructor(profile, { range, thread, rank, call }) {
    this.profile = profile;
    this.range = range;
    this.thread = thread;
    this.rank = rank;
    this.call = call;
    this.inside = call ? callsInside(profile.calls.up, [call]) : null;
    this.narrowed = Boolean(range || thread || call) || rank !== null;
    /** Whether the page holds everything inside it, however much was thinned elsewhere. */
    this.pinned = Boolean(call && profile.calls.flags[call] & CALL.pinned);
    /** Whether all of its calls are in the page, so that they can be counted and timed. */
    this.timed = !this.narrowed || this.pinned || !profile.detail.thinned.calls;
  }

  /** @param {number} thread */
  hasThread(thread) {
    return (
      (!this.thread || thread === this.thread) &&
      (this.rank === null || this.profile.detail.ranks[thread] === this.rank)
    );
  }

  /**
   * Sums the samples of a series that are in the range and the call. A wait is cut to the range.
   * @param {number} series @param {'scope' | 'thread'} by
   * @param {(scope: number, thread: number) => boolean} wanted
   */
  #sumSamples(series, by, wanted) {
    const table = this.profile.samples[series];
    const { interval, timed } = this.profile.model.series[series] ?? {};
    if (!table || (this.range && !timed)) return new Map();
    const { from, to } = this.range ?? ALL_TIME;
    const { time_us: timeUs, scope, thread, call, node, weight, [by]: key } = table;
    const overlap = (/** @type {number} */ i) =>
      Math.min(timeUs[i] * 1000 + (interval ? weight[i] : 1), to) - Math.max(timeUs[i] * 1000, from);
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (let i = 0; i < call.length; i++) {
      const kept = this.inside?.[call[i]] !== 0 && overlap(i) > 0 && wanted(scope[i], thread[i]);
      if (kept && !groups.get(key[i])?.push(i)) groups.set(key[i], [i]);
    }
    const sum = (/** @type {number[]} */ rows) =>
      Weights.of(this.profile, (add) => rows.forEach((i) => add(node[i], interval ? overlap(i) : weight[i])));
    return new Map([...groups].map(([id, rows]) => [id, sum(rows)]));
  }

  /** Each scope's exact totals are a run of rows. @param {number} series */
  #sumTotals(series) {
    const { profile } = this;
    const { scope, node, weight } = profile.totals;
    const end = lowerBound(profile.totals.series, series + 1);
    /** @type {Map<number, Weights>} */
    const sums = new Map();
    for (let first = lowerBound(profile.totals.series, series), next; first < end; first = next) {
      next = lowerBound(scope, scope[first] + 1, first, end);
      const [nodes, weights] = [node.subarray(first, next), weight.subarray(first, next)];
      // Taking frames out of the tree puts its nodes out of order.
      sums.set(
        scope[first],
        profile.folded
          ? Weights.of(profile, (add) => nodes.forEach((at, i) => add(at, weights[i])))
          : new Weights(profile, nodes, weights),
      );
    }
    return sums;
  }

  /** @param {number} series @returns {Map<number, Weights>} */
  #ownWeights(series) {
    const sums =
      this.#own.get(series) ??
      (this.narrowed
        ? this.#sumSamples(series, 'scope', (_, thread) => this.hasThread(thread))
        : this.#sumTotals(series));
    this.#own.set(series, sums);
    return sums;
  }

  /**
   * The samples of a scope: its own, or with those of its phases.
   * @param {number} series
   * @param {Scope} scope
   * @param {boolean} own
   */
  weights(series, scope, own) {
    const key = `${series} ${scope.id} ${own}`;
    let weights = this.#weights.get(key);
    if (!weights) {
      const byScope = this.#ownWeights(series);
      const parts = (own ? [scope] : subtree(scope)).flatMap(({ id }) => byScope.get(id) ?? []);
      weights =
        parts.length === 1
          ? parts[0]
          : Weights.of(this.profile, (add) => parts.forEach((part) => part.forEach(add)));
      this.#weights.set(key, weights);
    }
    return weights;
  }

  /**
   * The same for each thread, also for those that the slice leaves out.
   * @param {number} series @param {Scope} scope @param {boolean} own
   * @returns {Map<number, Weights>}
   */
  weightsByThread(series, scope, own) {
    const ids = new Set((own ? [scope] : subtree(scope)).map(({ id }) => id));
    return this.#sumSamples(series, 'thread', (id) => ids.has(id));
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

  /**
   * A scope's rows in the profile's calls. As with --from and --to, a call that touches the range counts
   * whole. Where calls were thinned there are none, but for the selected one.
   * @param {Scope} scope
   */
  callsOf(scope) {
    const { calls } = this.profile;
    if (!this.#calls) {
      const { from, to } = this.range ?? ALL_TIME;
      this.#calls = new Map();
      for (let row = 1; row < calls.up.length; row++) {
        if (
          (this.timed || row === this.call) &&
          !(calls.flags[row] & CALL.visit) &&
          this.inside?.[row] !== 0 &&
          calls.start_ns[row] < to &&
          calls.start_ns[row] + calls.duration_ns[row] >= from &&
          this.hasThread(calls.thread[row]) &&
          !this.#calls.get(calls.scope[row])?.push(row)
        )
          this.#calls.set(calls.scope[row], [row]);
      }
    }
    return this.#calls.get(scope.id) ?? [];
  }

  /** The calls directly inside some calls of a scope. @param {Scope} scope @param {number[]} rows */
  #phasesOf(scope, rows) {
    const { calls, callsByScope } = this.profile;
    const parents = new Set(rows);
    return scope.children.flatMap(({ id }) =>
      (callsByScope().get(id) ?? []).filter((row) => parents.has(row - calls.up[row])),
    );
  }

  /** Sums of df_scope_add; nothing when the page lacks some of them. @param {number[]} rows */
  #countersOf(rows) {
    /** @type {Map<string, number>} */
    const sums = new Map();
    for (const row of rows) {
      const notes = this.profile.notesOf(row);
      if (!notes) return undefined;
      for (const [name, amount] of notes.counters) sums.set(name, (sums.get(name) ?? 0) + amount);
    }
    return Object.fromEntries(sums);
  }

  /** @param {Scope} scope @returns {Figures} */
  #eventsOf(scope) {
    const events = Object.fromEntries(
      this.profile.model.series.flatMap(({ name, counter, missing }, series) =>
        counter ? [[name, missing ? null : this.weights(series, scope, false).total]] : [],
      ),
    );
    return { events, ipc: events.instructions && events.cycles ? events.instructions / events.cycles : null };
  }

  /** @param {Scope} scope @returns {Figures} */
  #sumCalls(scope) {
    const { profile } = this;
    const rows = this.callsOf(scope);
    if (!rows.length) return this.#eventsOf(scope);
    const activeNs = sumOf(rows, profile.calls.duration_ns) - sumOf(rows, profile.calls.inactive_ns);
    return {
      ...timesOf(profile, rows),
      ...this.#eventsOf(scope),
      active_ns: typeof scope.active_ns === 'number' ? activeNs : null,
      waits: scope.waits && splitOf(profile, rows, []),
      own_waits: scope.waits && this.timed ? splitOf(profile, rows, this.#phasesOf(scope, rows)) : null,
      counters: Object.keys(scope.counters ?? {}).length ? this.#countersOf(rows) : {},
    };
  }

  /**
   * A scope's exact figures, or with `own` those of its time outside its phases.
   * @param {Scope} scope @param {boolean} [own]
   * @returns {Figures}
   */
  figures(scope, own = false) {
    if (own) {
      const { own_ns: ownNs, own_waits: waits } = this.figures(scope);
      const known = waits && waits.running_ns !== null;
      const activeNs = known ? (waits.running_ns ?? 0) + (waits.runnable_ns ?? 0) + waits.blocked_ns : null;
      return { total_ns: ownNs, own_ns: ownNs, active_ns: activeNs, waits };
    }
    if (!this.narrowed) return scope;
    const figures = this.#figures.get(scope) ?? this.#sumCalls(scope);
    this.#figures.set(scope, figures);
    return figures;
  }

  /**
   * Whether a series' samples here were thinned, so that sums of them are estimates.
   * @param {number} series
   */
  thinned(series) {
    return !this.pinned && Boolean(this.profile.detail.samples[series]?.thinned);
  }

  /** Whether `weights` gives estimates. @param {number} series */
  estimates(series) {
    return this.narrowed && this.thinned(series);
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
    const ofHeap =
      this.range &&
      model.heap &&
      ['live', 'peak'].includes(model.series[series]?.name) &&
      'These are the blocks that were allocated in the range. The end and the peak are still the whole capture’s.';
    return [detail.thinned.stacks, narrowing, shortCalls, ofHeap].filter(Boolean).join(' ');
  }
}
