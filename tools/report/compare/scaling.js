// Speed-up and efficiency against ranks, threads or a figure given with --meta.

import { h, svg } from '../dom.js';
import { counted, duration, percent } from '../format.js';
import { view } from '../view.js';
import { card, empty, legend, notice, segmented, table, tipped } from '../widgets.js';

/** @import { Column } from '../widgets.js' */
/** @import { Axis, Curve, Point } from './types.js' */
/**
 * @typedef {{label: string, value: (point: Point) => number, format: (value:
 *   number) => string, grows: boolean}} Measure
 */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [600, 320, 56, 20, 12, 42];
const TICK_ROOM = 36;
const [TOUCHING_PX, DASH_PX] = [3, 9];
const LOWEST_SPEEDUP = 0.25; // on a log scale; a lower point is drawn hollow, on the floor
const LOGARITHMIC_FROM = 8; // times the smallest x
const KINDS = {
  strong: 'One problem, shared out: ideally the time falls in step.',
  weak: 'The problem grows in step: ideally the time stays the same.',
};

const plain = (/** @type {number} */ value) => value.toLocaleString('en-US', { maximumSignificantDigits: 7 });
const times = (/** @type {number} */ value) => `${plain(Number(value.toPrecision(3)))}×`;
const curveName = (/** @type {Curve} */ curve) => curve.scope ?? 'Wall time';
const curveColour = (/** @type {number} */ index) => `var(--series-${index})`;
const axisName = (/** @type {Axis} */ axis) =>
  axis.custom ? axis.name : axis.name === 'ranks' ? 'Ranks' : 'Threads';

/** Round steps from 0 to at least `highest`. @param {number} highest */
function ticksUpTo(highest) {
  const power = 10 ** Math.floor(Math.log10(highest / 5));
  const step = power * ([1, 2, 2.5, 5].find((factor) => highest / (power * factor) <= 6) ?? 10);
  return Array.from({ length: Math.ceil(highest / step - 1e-6) + 1 }, (_, i) => i * step);
}

/** Powers of two that enclose the values. @param {number} lowest @param {number} highest */
function doublingTicks(lowest, highest) {
  const step = Math.ceil(Math.log2(highest / lowest) / 7);
  const [from, to] = [Math.floor(Math.log2(lowest) / step), Math.ceil(Math.log2(highest) / step)];
  return Array.from({ length: to - from + 1 }, (_, i) => 2 ** ((from + i) * step));
}

/**
 * From values to pixels.
 * @param {number[]} values in order
 * @param {number} startPx
 * @param {number} endPx
 * @param {boolean} logarithmic
 */
function scale(values, startPx, endPx, logarithmic) {
  const along = logarithmic ? Math.log : Number;
  const [start, end] = [along(values[0]), along(values[values.length - 1])];
  return (/** @type {number} */ value) =>
    startPx + ((along(value) - start) / (end - start)) * (endPx - startPx);
}

/**
 * The measured values, as far as their labels fit.
 * @param {number[]} values
 * @param {(value: number) => number} place
 */
function spacedTicks(values, place) {
  let last = -Infinity;
  return values.filter((value) => place(value) - last >= TICK_ROOM && (last = place(value)));
}

/**
 * For each curve, those that run along it, with itself. They take turns to draw their common line.
 * @param {Curve[]} curves
 * @param {(point: Point) => number} top
 */
function companions(curves, top) {
  const touches = (/** @type {Curve} */ a, /** @type {Curve} */ b) => {
    const gaps = a.points.flatMap((point) =>
      b.points.filter(({ x }) => x === point.x).map((other) => Math.abs(top(point) - top(other))),
    );
    return gaps.filter((gap) => gap <= TOUCHING_PX).length > 1;
  };
  return curves.map((curve) => curves.filter((other) => other === curve || touches(curve, other)));
}

/** @param {Axis} axis @param {Measure} measure */
function chart(axis, { label, value, format, grows }) {
  const points = axis.curves.flatMap((curve) => curve.points).sort((a, b) => a.x - b.x);
  const [first, last] = [points[0], points[points.length - 1]];
  const idealAt = (/** @type {Point} */ point) => (grows ? point.x / first.x : 1);
  const heights = [idealAt(last), ...points.map(value)];
  const wide = last.x >= LOGARITHMIC_FROM * first.x;
  const levels =
    wide && grows
      ? doublingTicks(Math.max(Math.min(...heights), LOWEST_SPEEDUP), Math.max(...heights))
      : ticksUpTo(Math.max(...heights));
  const x = scale([first.x, last.x], LEFT, WIDTH - RIGHT, wide);
  const y = scale(levels, HEIGHT - BOTTOM, TOP, wide && grows);
  const top = (/** @type {number} */ height) => y(Math.max(height, levels[0]));
  const line = (/** @type {Point[]} */ along, /** @type {Measure['value']} */ height) =>
    along.map((point) => `${x(point.x)},${top(height(point))}`).join(' ');

  const groups = companions(axis.curves, (point) => top(value(point)));

  /** @param {Curve} curve @param {number} index */
  const drawCurve = (curve, index) => {
    const [turn, turns] = [groups[index].indexOf(curve), groups[index].length];
    return svg(
      'g',
      { class: 'curve', style: { color: curveColour(index) } },
      svg('polyline', {
        points: line(curve.points, value),
        'stroke-width': curve.scope === null || turns > 1 ? 3 : 1.5,
        'stroke-dasharray': turns > 1 && `${DASH_PX} ${DASH_PX * (turns - 1)}`,
        'stroke-dashoffset': -DASH_PX * turn,
      }),
      curve.points.map((point) =>
        svg('circle', {
          cx: x(point.x),
          cy: top(value(point)),
          r: 4 + 2 * turn,
          class: value(point) < levels[0] && 'off-scale',
          ...tipped(() => [
            curveName(curve),
            `${axisName(axis)} ${plain(point.x)}: ${duration(point.time_ns)}, from ${counted(point.runs, 'run')}`,
            `${label} ${format(value(point))}`,
          ]),
        }),
      ),
    );
  };

  return svg(
    'svg',
    {
      class: 'scaling',
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: 'img',
      'aria-label': `${label} against ${axisName(axis)}`,
    },
    levels.map((level) => [
      svg('line', { x1: LEFT, x2: WIDTH - RIGHT, y1: y(level), y2: y(level) }),
      svg('text', { x: LEFT - 8, y: y(level) + 4, 'text-anchor': 'end' }, format(level).replace('.0%', '%')),
    ]),
    spacedTicks(
      points.map((point) => point.x),
      x,
    ).map((at) => svg('text', { x: x(at), y: HEIGHT - BOTTOM + 18, 'text-anchor': 'middle' }, plain(at))),
    svg(
      'text',
      { x: (WIDTH + LEFT - RIGHT) / 2, y: HEIGHT - 4, 'text-anchor': 'middle' },
      `${axisName(axis)}${wide ? ' (log scale)' : ''}`,
    ),
    svg('polyline', { class: 'ideal', points: line([first, last], idealAt) }),
    axis.curves.map(drawCurve).reverse(),
  );
}

/** @param {Axis} axis @param {Measure[]} measures */
function figures(axis, measures) {
  const rows = axis.curves.flatMap((curve) => curve.points.map((point) => ({ curve, point })));
  /** @type {Column<typeof rows[number]>[]} */
  const columns = [
    { label: 'Scope', sort: ({ curve }) => curveName(curve), cell: ({ curve }) => curveName(curve) },
    {
      label: axisName(axis),
      numeric: true,
      sort: ({ point }) => point.x,
      cell: ({ point }) => plain(point.x),
    },
    { label: 'Runs', numeric: true, cell: ({ point }) => point.runs },
    {
      label: 'Median time',
      numeric: true,
      sort: ({ point }) => point.time_ns,
      cell: ({ point }) => duration(point.time_ns),
    },
  ];
  for (const { label, value, format } of measures)
    columns.push({
      label,
      numeric: true,
      sort: ({ point }) => value(point),
      cell: ({ point }) => format(value(point)),
    });
  return table(columns, rows);
}

/** @param {Axis[]} axes @param {string[]} leftOut sentences about the runs that are not whole */
export function scalingView(axes, leftOut) {
  const warnings = leftOut.map((sentence) => notice(sentence));
  if (!axes.length)
    return [
      warnings,
      empty(
        'Scaling needs whole runs that differ in ranks, in busy threads, or in a number given with --meta KEY=NUMBER.',
      ),
    ];
  const axis = axes[Number(view.get('axis'))] ?? axes[0];
  const kind = view.get('scaling') === 'weak' ? 'weak' : 'strong';
  /** @type {Measure[]} */
  const measures = [
    { label: 'Speed-up', value: (point) => point[kind].speedup, format: times, grows: true },
    { label: 'Efficiency', value: (point) => point[kind].efficiency, format: percent, grows: false },
  ];
  const lowest = Math.min(...axis.curves.map((curve) => curve.points[0].x));
  const label = (/** @type {Curve} */ curve) =>
    curveName(curve) + (curve.points[0].x > lowest ? ` (from ${plain(curve.points[0].x)})` : '');
  const key = () => legend(axis.curves.map((curve, i) => [curveColour(i), label(curve)]));
  return [
    warnings,
    axis.notes.map((note) => notice(note)),
    h(
      'div',
      { class: 'row' },
      segmented(
        'Axis',
        axes.map((each, i) => [String(i), axisName(each)]),
        String(axes.indexOf(axis)),
        (value) => view.go({ axis: Number(value) }),
      ),
      segmented(
        'Scaling',
        [
          ['strong', 'Strong'],
          ['weak', 'Weak'],
        ],
        kind,
        (value) => view.go({ scaling: value }),
      ),
      h('span', { class: 'muted' }, KINDS[kind]),
    ),
    h(
      'div',
      { class: 'halves' },
      measures.map((measure) =>
        card(
          measure.label,
          `Relative to ${axisName(axis)} = ${plain(lowest)}. Equal curves share a striped line. The grey dashed line is the ideal${measure.grows ? '; a hollow point is off the scale' : ''}.`,
          chart(axis, measure),
          key(),
        ),
      ),
    ),
    card('Figures', 'The whole run and its longest scopes.', figures(axis, measures)),
  ];
}
