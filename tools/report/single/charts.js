// A scope's durations as a histogram and as a trend.

import { h } from '../dom.js';
import { count, counted, duration, instant } from '../format.js';
import { legend, tipped } from '../widgets.js';

/**
 * @typedef {{heights: [colour: string, share: number][], tip: () => import('../dom.js').Child[]}} Bar the
 *   first is drawn behind
 * @param {string} label
 * @param {string} top the value of a full bar
 * @param {Bar[]} bars
 * @param {string[]} ticks spread evenly
 */
function barChart(label, top, bars, ticks) {
  return h(
    'div',
    { class: 'chart', role: 'img', 'aria-label': label },
    h('span', { class: 'top' }, top),
    h(
      'div',
      { class: 'plot' },
      bars.map(({ heights, tip }) =>
        h(
          'div',
          tipped(tip),
          heights.map(
            ([background, share]) =>
              share > 0 && h('i', { style: { background, height: `${share * 100}%` } }),
          ),
        ),
      ),
    ),
    h(
      'div',
      { class: 'ticks' },
      ticks.map((tick) => h('span', null, tick)),
    ),
  );
}

/** @param {import('./types.js').HistogramBar[]} bars @param {import('./types.js').Figures} figures */
export function histogram(bars, { p50_ns: p50, p95_ns: p95 }) {
  if (!bars.length) return null;
  const most = Math.max(...bars.map((bar) => bar.count));
  const [shortest, longest] = [bars[0].min_ns, bars[bars.length - 1].max_ns];
  return [
    barChart(
      `Calls by duration: half took at most ${duration(p50)}`,
      counted(most, 'call'),
      bars.map((bar) => ({
        heights: [
          [
            bar.min_ns >= (p95 ?? Infinity) && bars.length > 1 ? 'var(--series-3)' : 'var(--series-0)',
            bar.count / most,
          ],
        ],
        tip: () => [counted(bar.count, 'call'), `${duration(bar.min_ns)} to ${duration(bar.max_ns)}`],
      })),
      [shortest, Math.sqrt(Math.max(shortest, 1) * longest), longest].map(duration),
    ),
    legend([
      ['var(--series-0)', 'Calls by duration, on a log scale'],
      ['var(--series-3)', 'Over p95'],
    ]),
  ];
}

/** @param {import('./types.js').TrendStep[]} steps */
export function trend(steps) {
  if (steps.length < 2) return null;
  const longest = Math.max(...steps.map((step) => step.max_ns ?? 0));
  const stepNs = steps[1].start_ns - steps[0].start_ns;
  const time = (/** @type {number} */ ns) => instant(ns, stepNs);
  return [
    barChart(
      'Durations in the order of the calls',
      duration(longest),
      steps.map((step) => ({
        heights: [
          ['var(--faint)', (step.max_ns ?? 0) / longest],
          ['var(--series-0)', (step.mean_ns ?? 0) / longest],
        ],
        tip: () => [
          `From ${time(step.start_ns)}`,
          `Calls ${count(step.calls)}, mean ${duration(step.mean_ns)}, slowest ${duration(step.max_ns)}`,
        ],
      })),
      [0, 0.5, 1].map((share) => time(steps[0].start_ns + share * stepNs * steps.length)),
    ),
    legend([
      ['var(--series-0)', 'Mean duration as the run went on'],
      ['var(--faint)', 'Slowest'],
    ]),
  ];
}
