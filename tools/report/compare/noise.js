// Whether the change between two single runs is more than noise. It repeats that part of
// lib/analysis/noise.c, with the constants that the data set carries; tests/render/test_compare_page.py holds the
// two together.

/** @import { Method, Sampled } from './types.js' */
/** @typedef {'same' | 'slower' | 'faster' | 'new' | 'gone'} Verdict */
/** @typedef {{before: number, after: number, size: number, noise: number, verdict: Verdict}} Change */
/** @typedef {{ns: number, calls?: number, stretches?: number[] | null}} Timed */

/** @template T @param {T[]} items @param {(item: T) => number} term */
const sum = (items, term) => items.reduce((total, item) => total + term(item), 0);

/**
 * @param {Method} method
 * @param {number} before
 * @param {number} after
 * @param {number} noise
 * @returns {Change}
 */
function judge(method, before, after, noise) {
  const size = after - before;
  const same = Math.abs(size) < method.smallest_change * before || Math.abs(size) <= noise;
  return { before, after, size, noise, verdict: same ? 'same' : size > 0 ? 'slower' : 'faster' };
}

/**
 * Like stretches against each other, by the log of their ratio.
 * @param {number[]} base
 * @param {number[]} next
 */
function pairStretches(base, next) {
  const weights = base.map((share, i) => Math.min(share, next[i]));
  const whole = sum(weights, (weight) => weight);
  return weights
    .map((weight, i) => ({ log: weight ? Math.log(next[i] / base[i]) : 0, weight: weight / whole }))
    .sort((a, b) => a.log - b.log);
}

/** As a share of the new time. @param {Method} method @param {Timed} base @param {Timed} next */
function noiseOfCalls(method, base, next) {
  if (!base.stretches || !next.stretches) return 0;
  const ratios = pairStretches(base.stretches, next.stretches);
  const parts = Math.min(base.calls ?? 0, next.calls ?? 0, ratios.length);
  const count = Math.round(parts / (sum(ratios, ({ weight }) => weight ** 2) * ratios.length));
  if (!(count >= 2)) return 0;
  const trim = count * method.trim >= 1 ? method.trim : 0;
  let [below, typical, low, high] = [0, 0, Infinity, -Infinity];
  for (const { log, weight } of ratios) {
    const kept = Math.min(below + weight, 1 - trim) - Math.max(below, trim);
    below += weight;
    if (kept > 0.01) [low, high] = [Math.min(low, log), Math.max(high, log)];
    typical += (Math.max(kept, 0) * log) / (1 - 2 * trim);
  }
  const pulledIn = (/** @type {number} */ log) => Math.min(Math.max(log, low), high);
  const mean = sum(ratios, ({ log, weight }) => weight * pulledIn(log));
  const variance = sum(ratios, ({ log, weight }) => weight * (pulledIn(log) - mean) ** 2);
  const error = Math.sqrt(variance / (count - 1)) / (1 - 2 * trim);
  const t = method.t_values[Math.round(count * (1 - 2 * trim)) - 1];
  return Math.abs(Math.expm1(typical)) - Math.exp(typical) * Math.expm1(-t * error);
}

/** @param {Method} method @param {number | null} baseWallNs @param {Timed} base @param {Timed} next */
export function judgeTime(method, baseWallNs, base, next) {
  const pauseNs = Math.min(method.pause_ns, (baseWallNs ?? Infinity) * method.pause_share);
  const limitNs = Math.max(method.calls_limit_share * base.ns, method.calls_limit_ns);
  const noise = Math.max(
    method.drift * base.ns,
    pauseNs,
    Math.min(next.ns * noiseOfCalls(method, base, next), limitNs),
  );
  return judge(method, base.ns, next.ns, noise);
}

/** @param {Method} method @param {Sampled} base @param {Sampled} next */
export function judgeSamples(method, [before, baseError], [after, nextError]) {
  const noise = Math.max(method.drift * before, method.sample_errors * Math.hypot(baseError, nextError));
  const change = judge(method, before, after, noise);
  if (change.verdict === 'slower' && !before) change.verdict = 'new';
  if (change.verdict === 'faster' && !after) change.verdict = 'gone';
  return change;
}
