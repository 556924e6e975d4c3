// The shapes of what the page reads of dfp_json_data_set(), and of the model's "balance",
// which dfprof-ranks(7) explains.

/**
 * @typedef {[value: number, standardError: number]} Sampled
 *
 * @typedef {object} RunScope
 * @property {number} calls
 * @property {number | null} rank
 * @property {number} total_ns
 * @property {number} own_ns
 *
 * @typedef {object} Run
 * @property {string} name
 * @property {number | null} start_unix_ns
 * @property {number | null} wall_ns
 * @property {number | null} ranks
 * @property {number | null} threads
 * @property {string | null} series
 * @property {string | null} unit
 * @property {{key: string, value: string, custom: boolean}[]} meta
 * @property {string[]} flaws
 * @property {Sampled} sampled
 * @property {(RunScope | null)[]} scopes by the data set's paths
 * @property {Sampled[]} calls by its calls
 *
 * @typedef {'same' | 'slower' | 'faster' | 'new' | 'gone'} Verdict
 * @typedef {[before: number, after: number, noise: number | null, verdict: Verdict]} PackedChange
 * @typedef {[calls: number, meanNs: number, rank: number | null, rankMeanNs: number] | null} PackedSide
 * @typedef {[name: number, total: PackedChange, own: PackedChange]} FunctionRow
 * @typedef {[path: number, total: PackedChange, own: PackedChange, doubt: string | null, base: PackedSide,
 *   next: PackedSide, causes: [name: number, path: number | null, size: number][]]} ScopeRow
 *
 * @typedef {object} Comparison
 * @property {number[]} base places in `runs`
 * @property {number[]} new
 * @property {'sure' | 'inconclusive'} confidence
 * @property {string} reason
 * @property {string | null} unit
 * @property {string[]} notes
 * @property {string | null} caveat
 * @property {{change: PackedChange, doubt: string | null} | null} wall
 * @property {{change: PackedChange, doubt: string | null} | null} sampled
 * @property {ScopeRow[]} scopes
 * @property {FunctionRow[]} functions
 * @property {boolean} functions_in_doubt for the same reason as `sampled`
 * @property {number} functions_left_out
 * @property {{scopes: (number | null)[], functions: FunctionRow[]}} largest
 * @property {string} frames a digit for each of the data set's calls, which is its verdict
 *
 * @typedef {{speedup: number, efficiency: number}} Gain
 * @typedef {{x: number, runs: number, time_ns: number, ideal_speedup: number, strong: Gain, weak: Gain}}
 *   Point
 * @typedef {{scope: string | null, points: Point[]}} Curve
 * @typedef {{name: string, custom: boolean, curves: Curve[], notes: string[]}} Axis
 *
 * @typedef {object} DataSet
 * @property {boolean} grouped
 * @property {Comparison[]} comparisons
 * @property {string[]} unscaled
 * @property {string[]} thinned
 * @property {Axis[]} scaling
 * @property {Run[]} runs
 * @property {{full: string, short: string}[]} names
 * @property {{parent: number | null, name: string}[]} paths
 * @property {{parent: number | null, name: number, scope: boolean}[]} calls
 */

/**
 * @typedef {object} Spread
 * @property {number} min_ns
 * @property {number} mean_ns
 * @property {number} max_ns
 * @property {number} slowest a place in `members`
 * @property {number | null} imbalance
 * @property {number} saving_ns
 *
 * @typedef {{name: string, values: number[]}} Strip
 *
 * @typedef {object} BalanceRow
 * @property {number} scope
 * @property {string} name
 * @property {'durations' | 'visits' | 'samples'} basis
 * @property {Spread} time
 * @property {Spread | null} work
 * @property {number | null} waiting_share
 * @property {'time' | 'work'} judged_by
 * @property {boolean} imbalanced
 * @property {Record<'time_ns' | 'work_ns' | 'waiting_ns' | 'calls', (number | null)[]>} cells
 * @property {Strip[]} counters
 * @property {Strip[]} events
 * @property {(Strip & {file: string | null, line: number | null})[]} lines
 *
 * @typedef {object} Balance
 * @property {'ranks' | 'threads'} across
 * @property {{id: number, name: string, thread: number | null}[]} members
 * @property {string | null} caveat
 * @property {number} scope_count
 * @property {BalanceRow[]} scopes
 */

export {};
