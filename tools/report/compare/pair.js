// The comparisons of the data set, unpacked for the views. Every verdict in them was decided in C.

/** @import { Comparison, DataSet, FunctionRow, PackedChange, PackedSide, Verdict } from './types.js' */
/**
 * `doubt` says why the verdict is inconclusive.
 * @typedef {{before: number, after: number, size: number, noise: number | null, verdict: Verdict,
 *   doubt: string | null, ofBytes: boolean}} Change
 */
/** @typedef {{name: string, short: string, path: number | null, size: number}} Cause */
/** @typedef {NonNullable<ReturnType<typeof unpackSide>>} ScopeSide */
/** @typedef {ReturnType<typeof unpackFunction>} FunctionChange */
/** @typedef {ReturnType<typeof unpack>} Pair */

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

/** @param {PackedChange} packed @param {string | null} [doubt] @param {string | null} [unit] @returns {Change} */
export function unpackChange([before, after, noise, verdict], doubt = null, unit = null) {
  return { before, after, size: after - before, noise, verdict, doubt, ofBytes: unit === 'bytes' };
}

/** @param {Comparison['wall']} whole @param {string | null} [unit] */
export const unpackWhole = (whole, unit) => whole && unpackChange(whole.change, whole.doubt, unit);

/** @param {PackedSide} side */
const unpackSide = (side) => side && { calls: side[0], meanNs: side[1], rank: side[2], rankMeanNs: side[3] };

/** @param {DataSet} data @param {Comparison} comparison @param {FunctionRow} row */
function unpackFunction({ names }, comparison, [name, total, own]) {
  const doubt = comparison.functions_in_doubt ? comparison.sampled?.doubt : null;
  const change = (/** @type {PackedChange} */ packed) =>
    unpackChange(packed, packed[3] === 'same' ? null : doubt, comparison.unit);
  return { name: names[name].full, short: names[name].short, total: change(total), own: change(own) };
}

/** Of two single runs, by their places; undefined when the page lacks it. @param {DataSet} data @param {number} base @param {number} next */
export const findComparison = ({ comparisons }, base, next) =>
  comparisons.find((each) => each.base[0] === base && each.new[0] === next);

/** @param {DataSet} data @param {Comparison} comparison */
export function unpack(data, comparison) {
  const scopes = comparison.scopes.map(([path, total, own, doubt, base, next, causes]) => ({
    path,
    name: pathName(data, path),
    total: unpackChange(total, doubt),
    own: unpackChange(own, doubt),
    base: unpackSide(base),
    next: unpackSide(next),
    causes: causes.map(([name, at, size]) => ({
      name: data.names[name].full,
      short: data.names[name].short,
      path: at,
      size,
    })),
  }));
  const [base, next] = [comparison.base, comparison.new].map((places) => places.map((i) => data.runs[i]));
  return {
    comparison,
    base,
    next,
    unit: comparison.unit,
    hasRanks: [...base, ...next].some((run) => (run.ranks ?? 0) > 1),
    wall: unpackWhole(comparison.wall),
    sampled: unpackWhole(comparison.sampled, comparison.unit),
    scopes,
    functions: comparison.functions.map((row) => unpackFunction(data, comparison, row)),
    largestScopes: comparison.largest.scopes.flatMap((path) => scopes.find((row) => row.path === path) ?? []),
    largestFunctions: comparison.largest.functions.map((row) => unpackFunction(data, comparison, row)),
  };
}
