// The samples and calls that a range, a thread, a rank and a call leave, and their sums.

import { CALL, subtree } from './profile.js';
import { Weights } from './stacks.js';

/** @import { Profile, Scope } from './profile.js' */
/** @import { Figures, Waits } from './types.js' */
/**
 * @typedef {{from: number, to: number}} Range
 * @typedef {{range: Range | null, thread: number, rank: number | null, call: number}} Bounds the call is a row
 *   of the profile's calls
 * @typedef {Map<number, Map<number, number>>} Sums weights by some key, then by node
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

/** @param {Sums} sums @param {number} key @param {number} node @param {number} weight */
function addTo(sums, key, node, weight) {
  let byNode = sums.get(key);
  if (!byNode) sums.set(key, (byNode = new Map()));
  byNode.set(node, (byNode.get(node) ?? 0) + weight);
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
  /** @type {Map<number, Sums>} by series, and in each by scope */
  #sums = new Map();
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
    this.pinned = Boolean(profile.calls.flags[call] & CALL.pinned);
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
   * Visits the rows of a series' samples that are in the range and the call. A wait is cut to the range.
   * @param {number} series @param {(row: number, weight: number) => void} visit
   */
  #eachSample(series, visit) {
    const table = this.profile.samples[series];
    if (!table) return;
    const { interval, timed } = this.profile.model.series[series];
    const { from, to } = this.range ?? ALL_TIME;
    const { time_us: timeUs, call, weight } = table;
    for (let i = 0; (timed || !this.range) && i < call.length; i++) {
      if (this.inside && !this.inside[call[i]]) continue;
      const at = timeUs[i] * 1000;
      const overlap = interval
        ? Math.min(at + weight[i], to) - Math.max(at, from)
        : Number(at >= from && at < to);
      if (overlap > 0) visit(i, interval ? overlap : weight[i]);
    }
  }

  /** @param {number} series */
  #sumsByScope(series) {
    const known = this.#sums.get(series);
    if (known) return known;
    /** @type {Sums} */
    const sums = new Map();
    const { totals, samples } = this.profile;
    const table = this.narrowed && samples[series];
    if (table) {
      this.#eachSample(series, (i, weight) => {
        if (this.hasThread(table.thread[i])) addTo(sums, table.scope[i], table.node[i], weight);
      });
    } else if (!this.narrowed) {
      totals.series.forEach(
        (of, i) => of === series && addTo(sums, totals.scope[i], totals.node[i], totals.weight[i]),
      );
    }
    this.#sums.set(series, sums);
    return sums;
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
      const byScope = this.#sumsByScope(series);
      const merged = parts.length === 1 ? (byScope.get(scope.id) ?? new Map()) : new Map();
      for (const part of parts.length === 1 ? [] : parts) {
        byScope.get(part.id)?.forEach((weight, node) => merged.set(node, (merged.get(node) ?? 0) + weight));
      }
      this.#weights.set(key, (weights = new Weights(this.profile, merged)));
    }
    return weights;
  }

  /**
   * The same for each thread, also for those that the slice leaves out.
   * @param {number} series @param {Scope} scope @param {boolean} own
   */
  weightsByThread(series, scope, own) {
    const ids = new Set((own ? [scope] : subtree(scope)).map(({ id }) => id));
    const table = this.profile.samples[series];
    /** @type {Sums} */
    const sums = new Map();
    this.#eachSample(series, (i, weight) => {
      if (table && ids.has(table.scope[i])) addTo(sums, table.thread[i], table.node[i], weight);
    });
    return new Map([...sums].map(([thread, byNode]) => [thread, new Weights(this.profile, byNode)]));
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
   * A scope's rows in the profile's calls. As with --from and --to, a call that touches the range counts whole.
   * Where calls were thinned there are none, but for the selected one.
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

  /** Whether a series' samples here were thinned, so that sums of them are estimates. @param {number} series */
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
    return [detail.thinned.stacks, narrowing, shortCalls].filter(Boolean).join(' ');
  }
}
