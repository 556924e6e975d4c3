// The shapes of dfp_runs_json(), and of the model's "balance", which dfprof-ranks(7) explains.

/**
 * @typedef {[value: number, standardError: number]} Sampled
 *
 * @typedef {object} RunScope
 * @property {number} calls
 * @property {number | null} rank
 * @property {number} total_ns
 * @property {number} own_ns
 * @property {number[] | null} stretches
 * @property {number[] | null} own_stretches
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
 * @property {Record<string, string | null>} settings
 * @property {string[]} flaws
 * @property {Sampled} sampled
 * @property {(RunScope | null)[]} scopes by the data set's paths
 * @property {Sampled[]} totals by its functions
 * @property {Sampled[]} owns by its functions
 * @property {Sampled[]} causes by its causes
 * @property {Sampled[]} calls by its calls
 *
 * @typedef {object} Method
 * @property {number} smallest_change
 * @property {number} drift
 * @property {number} pause_ns
 * @property {number} pause_share
 * @property {number} calls_limit_ns
 * @property {number} calls_limit_share
 * @property {number} sample_errors
 * @property {number} trim
 * @property {number} cause_share
 * @property {number} max_causes
 * @property {number} largest_changes
 * @property {number[]} t_values by degrees of freedom
 *
 * @typedef {{speedup: number, efficiency: number}} Gain
 * @typedef {{x: number, runs: number, time_ns: number, ideal_speedup: number, strong: Gain, weak: Gain}}
 *   Point
 * @typedef {{scope: string | null, points: Point[]}} Curve
 * @typedef {{name: string, custom: boolean, curves: Curve[]}} Axis
 *
 * @typedef {object} DataSet
 * @property {Method} method
 * @property {string[]} thinned
 * @property {Axis[]} scaling
 * @property {Run[]} runs
 * @property {{full: string, short: string}[]} names
 * @property {{parent: number | null, name: string}[]} paths
 * @property {number[]} functions places in `names`
 * @property {{path: number, name: number}[]} causes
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
 * @property {{id: number, name: string}[]} members
 * @property {number} scope_count
 * @property {BalanceRow[]} scopes
 */

export {};
