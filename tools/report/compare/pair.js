// Any two runs of the data set, set against each other as `dfprof diff` would.

import { judgeSamples, judgeTime } from './noise.js';

/** @import { Change } from './noise.js' */
/** @import { DataSet, Run, RunScope } from './types.js' */
/** @typedef {{name: string, short: string, path: number, size: number, error: number}} Cause */
/**
 * @typedef {{path: number, base: RunScope | null, next: RunScope | null, total: Change, own: Change}}
 *   ScopeChange
 */
/** @typedef {{name: string, short: string, total: Change, own: Change}} FunctionChange */
/** @typedef {ReturnType<typeof comparePair>} Pair */

const PATH_NAMES_SHOWN = 16;

/** "query/parse", without the middle of a very deep one. @param {DataSet} data @param {number} path */
export function pathName({ paths }, path) {
  const names = [];
  let at = paths[path];
  for (; at.parent !== null; at = paths[at.parent]) {
    if (names.length < PATH_NAMES_SHOWN) names.push(names.length < PATH_NAMES_SHOWN - 1 ? at.name : '…');
  }
  return [at.name, ...names.reverse()].join('/');
}

/** @param {DataSet} data @param {Run} base @param {Run} next */
export function compareWall({ method }, base, next) {
  if (base.wall_ns === null || next.wall_ns === null) return null;
  return judgeTime(method, base.wall_ns, { ns: base.wall_ns }, { ns: next.wall_ns });
}

/**
 * Null when neither run has the scope, or one never ended it.
 * @param {DataSet} data
 * @param {Run} baseRun
 * @param {Run} nextRun
 * @param {number} path
 * @returns {ScopeChange | null}
 */
export function compareScope({ method }, baseRun, nextRun, path) {
  const [base, next] = [baseRun.scopes[path], nextRun.scopes[path]];
  if (base?.calls === 0 || next?.calls === 0 || !(base || next)) return null;
  /** @param {'total_ns' | 'own_ns'} time @param {'stretches' | 'own_stretches'} stretches */
  const compare = (time, stretches) => {
    const [before, after] = [base, next].map((scope) => ({
      ns: scope?.[time] ?? 0,
      calls: scope?.calls,
      stretches: scope?.[stretches],
    }));
    const change = judgeTime(method, baseRun.wall_ns, before, after);
    if (!base || !next) change.verdict = next ? 'new' : 'gone';
    return change;
  };
  return {
    path,
    base,
    next,
    total: compare('total_ns', 'stretches'),
    own: compare('own_ns', 'own_stretches'),
  };
}

/**
 * For each path, the functions in it or below it that changed most, each way.
 * @param {DataSet} data
 * @param {Run} base
 * @param {Run} next
 */
function candidatesByPath(data, base, next) {
  /** @type {Cause[][]} */
  const lists = data.paths.map(() => []);
  data.causes
    .map(({ path, name }, i) => ({
      name: data.names[name].full,
      short: data.names[name].short,
      path,
      size: next.causes[i][0] - base.causes[i][0],
      error: Math.hypot(base.causes[i][1], next.causes[i][1]),
    }))
    .sort((a, b) => Math.abs(b.size) - Math.abs(a.size))
    .filter((cause) => cause.size)
    .forEach((cause) => {
      const hasRoom = (/** @type {number} */ path) =>
        lists[path].filter(({ size }) => size * cause.size > 0).length < data.method.max_causes;
      for (
        let /** @type {number | null} */ at = cause.path;
        at !== null && hasRoom(at);
        at = data.paths[at].parent
      )
        lists[at].push(cause);
    });
  return lists;
}

/** @param {DataSet} data @param {ScopeChange} row @param {Cause[]} candidates */
function chooseCauses({ method }, { total, own }, candidates) {
  const { size, verdict } = total.verdict === 'same' ? own : total;
  if (verdict === 'same') return [];
  return candidates.filter((cause) => {
    const share = cause.size / size;
    return share >= method.cause_share && (share >= 0.5 || Math.abs(cause.size) > cause.error);
  });
}

/** @param {DataSet} data @param {Run} base @param {Run} next @returns {FunctionChange[]} */
function compareFunctions(data, base, next) {
  return data.functions
    .map((name, i) => ({
      name: data.names[name].full,
      short: data.names[name].short,
      total: judgeSamples(data.method, base.totals[i], next.totals[i]),
      own: judgeSamples(data.method, base.owns[i], next.owns[i]),
    }))
    .filter(({ total }) => total.before || total.after);
}

/** @param {Run} base @param {Run} next */
function notesOn(base, next) {
  const notes = [...new Set([...base.flaws, ...next.flaws])];
  const weight = (/** @type {Run} */ run) =>
    `${run.name} has ${run.unit ? `'${run.series}' in ${run.unit}` : 'no samples'}`;
  if (base.unit !== next.unit)
    notes.push(`Functions are not compared: ${weight(base)}, and ${weight(next)}.`);
  else if (base.series !== next.series)
    notes.push(`The samples may measure different things: ${weight(base)}, and ${weight(next)}.`);
  for (const [setting, before] of Object.entries(base.settings)) {
    const after = next.settings[setting];
    if (before !== null && after !== null && before !== after)
      notes.push(`The ${setting} differs: ${before}, and then ${after}.`);
  }
  return notes;
}

/** @param {{total: Change, own: Change}} a @param {{total: Change, own: Change}} b */
const byChange = (a, b) =>
  Math.abs(b.total.size) - Math.abs(a.total.size) || Math.abs(b.own.size) - Math.abs(a.own.size);

/** @param {DataSet} data @param {Run} base @param {Run} next */
export function comparePair(data, base, next) {
  const unit = base.unit === next.unit ? base.unit : null;
  const candidates = unit === 'nanoseconds' ? candidatesByPath(data, base, next) : [];
  const scopes = data.paths
    .flatMap((_, path) => compareScope(data, base, next, path) ?? [])
    .map((row) => ({
      ...row,
      name: pathName(data, row.path),
      causes: chooseCauses(data, row, candidates[row.path] ?? []),
    }));
  return {
    base,
    next,
    unit,
    wall: compareWall(data, base, next),
    sampled: unit ? judgeSamples(data.method, base.sampled, next.sampled) : null,
    scopes: scopes.sort(byChange),
    functions: unit ? compareFunctions(data, base, next).sort(byChange) : [],
    notes: notesOn(base, next),
  };
}

/**
 * The largest changes in own time: growth for +1, and shrinkage for -1.
 * @template {{own: Change}} Row
 * @param {DataSet} data @param {Row[]} rows @param {number} direction
 */
export function largestChanges({ method }, rows, direction) {
  return rows
    .filter(({ own }) => own.verdict !== 'same' && own.size * direction > 0)
    .sort((a, b) => (b.own.size - a.own.size) * direction)
    .slice(0, method.largest_changes);
}
