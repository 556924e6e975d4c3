// The data that `dfprof report` embeds. The model is what --json prints; the detail is made by
// lib/render/page/detail.c. A figure that was not measured is null.

/**
 * @typedef {number | null} Figure
 * @typedef {{running_ns: Figure, runnable_ns: Figure, blocked_ns: number, unsampled_ns: Figure,
 *   blocked_by?: Record<string, number>}} Waits
 * @typedef {{text: string, scope?: number, function?: number, weight?: string, section?: string,
 *   instance?: number}} Part
 * @typedef {'running' | 'runnable' | 'blocked' | 'queued' | 'unmeasured'} State
 * @typedef {{state: State, parts: Part[]}} Verdict
 * @typedef {{kind: string, severity: string, remedy: string | null, parts: Part[]}} Finding
 * @typedef {{function: Figure, name: string, share: number}} HotFunction
 * @typedef {{state: string, kind: string | null, syscall: string | null, function: Figure, name: string |
 *   null,
 *   from_function: Figure, from: string | null, other: string | null, time_ns: number, share: Figure,
 *   category: string | null, kind_label: string | null, target: string | null, targets: number}} WaitPlace
 * @typedef {{name: string | null, time_ns: number, share: Figure, waits: number, longest_ns: number,
 *   unknown_ns: number, unknown_share: Figure, holders: {time_ns: number, share: Figure, words: Finding}[],
 *   waiter: {scope: Figure, path: string | null, thread: string | null, function: Figure, name: string | null}}}
 *   Lock
 * @typedef {{uncaught_ns: Figure, of: number, rows: Lock[]}} Locks
 * @typedef {{name: string, unit: string, period_ns: Figure, total: Figure, timed: boolean, interval: boolean,
 *   counter: boolean, estimate: boolean, missing: boolean}} Series
 * @typedef {Record<'allocated' | 'live' | 'peak', {bytes: number, margin: number}>} HeapUse
 * @typedef {{min_ns: number, max_ns: number, count: number}} HistogramBar
 * @typedef {{start_ns: number, calls: number, mean_ns: Figure, max_ns: Figure}} TrendStep
 * @typedef {{instance: number, start_ns: number, start_time: string | null,
 *   duration_ns: number, thread: Figure, result: string | null,
 *   tags: Record<string, string>, phases: {scope: number, name: string, total_ns: number}[]}} SlowCall
 *
 * @typedef {{slow_ns: number, typical_ns: number}} Gap the means for a call
 * @typedef {{state: State, label: string, function: Figure, from_function: Figure, weight: string | null}}
 *   LedgerCause
 * @typedef {{scope: number, name: string, own: boolean}} LedgerPhase
 * @typedef {Gap & LedgerCause} LedgerLine
 * @typedef {{key: string, value: string, slow_share: number, typical_share: number}} LedgerTag
 * @typedef {Gap & {typical_calls: number, typical_is_mean: boolean, lines: LedgerLine[], phases: (Gap &
 *   LedgerPhase)[], tags: LedgerTag[]}} Ledger
 * @typedef {{calls: number, instance: number, summary: Finding, ledger: Ledger}} SlowGroup
 *
 * @typedef {object} ScopeDetail
 * @property {{function: string, file: string | null, line: Figure} | null} site
 * @property {{key: string, distinct: number, values: {value: string, calls: number}[]}[]} tags
 * @property {{result: string, calls: number, failed: boolean}[]} results
 * @property {Record<string, Figure>} rates
 * @property {HistogramBar[]} histogram
 * @property {TrendStep[]} trend
 * @property {SlowCall[]} slowest
 * @property {{groups: SlowGroup[]} | null} slow
 * @property {Verdict | null} verdict
 * @property {WaitPlace[] | null} blocking
 * @property {Locks | null} locks
 *
 * @typedef {Partial<Record<'calls' | 'total_ns' | 'own_ns' | 'active_ns' | 'start_ns' | 'min_ns' | 'p50_ns' |
 *   'p95_ns' | 'p99_ns' | 'max_ns' | 'ipc', Figure>> & {waits?: Waits | null, own_waits?: Waits | null,
 *   counters?: Record<string, number>, events?: Record<string, Figure>, heap?: HeapUse | null}} Figures
 * @typedef {Figures & {id: number, parent: number, name: string, kind: string, clock?: string | null,
 *   implicit?: boolean, unclosed?: number, crossed?: number, summarised?: number, lost_events?: boolean,
 *   detail?: ScopeDetail | null}} ModelScope
 * @typedef {{id: number, tid: Figure, pid: Figure, name: string | null, process: string | null,
 *   command: string | null, rank: Figure,
 *   start_ns: Figure, end_ns: Figure, weight: Figure, share: Figure, functions: HotFunction[], waits: Waits |
 *   null,
 *   blocking: WaitPlace[], events: Record<string, Figure>, ipc: Figure}} Thread
 * @typedef {{name: string | null, path: string | null, build_id: string | null, symbols: string, note: string
 *   | null,
 *   self: number, total: number, self_share: Figure, unresolved_share: Figure, remedy: string | null}} Module
 * @typedef {{address: number, text: string, target: string | null, self: number, total: number,
 *   file: string | null, line: Figure, inlined: string | null, source: string | null, starts_line: boolean,
 *   follows_gap: boolean}} Instruction
 * @typedef {{function: number, total: number, hottest: Figure, problem: string | null,
 *   instructions: Instruction[]}} Assembly
 * @typedef {{function: number, file: string | null, source: string,
 *   lines: {line: number, text: string | null}[]}} Listing
 * @typedef {{scope: Figure, kind: string, name: string, time_ns: number, share: number, calls: Figure,
 *   per_call_ns: Figure, verdict: Verdict | null}} Hotspot
 *
 * @typedef {object} Model
 * @property {{name: string | null, command: string | null, format: string | null, sampler: string,
 *   sample_hz: Figure, effective_hz: Figure, complete: boolean, filtered: boolean, start_unix_ns: Figure,
 *   from_ns: number, to_ns: number,
 *   waits: string | null, waits_note: string | null, meta: {key: string, value: string, custom: boolean}[],
 *   notices: {start_ns: number, end_ns: number, text: string}[]}} capture
 * @property {Series[]} series
 * @property {Figure} weight
 * @property {HeapUse | null} heap
 * @property {Record<'total' | 'attributed' | 'ambiguous' | 'unattributed' | 'inherited' | 'truncated' |
 *   'unresolved' | 'lost' | 'unsampled_ns' | 'dropped_scopes', Figure> & {warnings: Finding[]}} quality
 * @property {{label: string, value: number, unit: string}[]} headline
 * @property {Hotspot[]} hotspots
 * @property {Finding[]} findings
 * @property {Locks | null} locks
 * @property {Record<string, number> | null} blocked_by
 * @property {ModelScope[]} scopes
 * @property {Thread[]} threads
 * @property {Module[]} modules
 * @property {Listing[]} lines
 * @property {Assembly[]} [instructions]
 * @property {string[]} thinned
 * @property {import('../compare/types.js').Balance | null} balance
 */

/**
 * @typedef {{rows: number, columns: string[], bytes: string}} Packed
 *
 * Graphviz's json0 output. The graph's name is a scope's id, and an object's name is a function's.
 * @typedef {{name: string, bb: string, objects?: {name: string, pos: string, width: string, height:
 *   string}[],
 *   edges?: {tail: number, head: number, pos?: string}[]}} GraphLayout
 *
 * @typedef {object} Detail
 * @property {number} path_count as a scope id it is (ambiguous); one more is (unattributed); and two more
 *   plus a
 *   scope's id are the paths under that scope that the model does not list
 * @property {[id: number, name: string, short: string, module: number, file: number, line: number, flags:
 *   number,
 *   aliases: string, own: boolean][]} functions
 * @property {string[]} files
 * @property {Packed} sites a function at a line
 * @property {Packed} nodes the stack tree in preorder; node 0 is the root
 * @property {Packed} totals the exact weight of each series and scope on each node
 * @property {Packed} calls scope instances and visits, from row 1
 * @property {Packed} notes each call's result, tags and counters
 * @property {string[]} texts of the notes
 * @property {Packed} ledgers each call's lines and phases
 * @property {(LedgerCause | LedgerPhase)[]} ledger_parts what those are about
 * @property {Omit<WaitPlace, 'time_ns' | 'share'>[]} places a wait's sample has one more than its index here,
 *   or 0
 * @property {(number | null)[]} ranks by thread; empty when there are none
 * @property {({thinned: string | null, table: Packed} | null)[]} samples for each series, by thread and time;
 *   null
 *   when nothing could narrow them
 * @property {{table: Packed, explained: string | null, coarsest_bytes: number} | null} memory over time. The
 *   variance of a sum of the heap's samples is at most that sum times `coarsest_bytes`.
 * @property {GraphLayout[]} graphs
 * @property {{stacks?: string, calls?: string, visits?: string, notes?: string, ledgers?: string}} thinned
 */

export {};
