// The whole call graph. Graphviz placed the boxes and curves; their weights are those of the selection.

import { h, onResize, svg } from '../dom.js';
import { percent } from '../format.js';
import { view } from '../view.js';
import { notice, tipped } from '../widgets.js';
import { unitsOf, whereIs } from './parts.js';
import { lineage } from './profile.js';
import { toFunction } from './selection.js';

/** @import { Fn } from './profile.js' */
/** @import { Selection } from './selection.js' */

const POINTS_AN_INCH = 72;
const MARGIN = 8;
const WORTH_A_BOX = 0.05;
const LABEL_END = 11;
const SMALLEST_SCALE = 0.8;

/** Both ends tell names apart. @param {string} name */
const label = (name) =>
  name.length > 2 * LABEL_END + 1 ? `${name.slice(0, LABEL_END)}…${name.slice(-LABEL_END)}` : name;

/**
 * The weight from each drawn function to the next one down a stack, and whether any of it skips others.
 * @param {Selection} selection
 * @param {Set<Fn>} drawn
 */
function edgeWeights({ profile: { functions, tree }, weights }, drawn) {
  const nearest = new Uint32Array(tree.fn.length);
  const indirect = new Set();
  const ranks = weights().rank((node) => {
    const caller = nearest[tree.parent[node]];
    nearest[node] = drawn.has(functions[tree.fn[node]]) ? node : caller;
    if (!caller || nearest[node] !== node) return null;
    const key = `${functions[tree.fn[caller]].id} ${functions[tree.fn[node]].id}`;
    if (caller !== tree.parent[node]) indirect.add(key);
    return key;
  });
  return new Map(ranks.map(({ key, total }) => [key, { total, indirect: indirect.has(key) }]));
}

/**
 * The layout is of all the frames, in the default weight. A box that none of its curves leads to in this
 * selection gets a straight arrow from its heaviest caller.
 * @param {import('./types.js').GraphLayout} layout @param {Map<string, unknown>} through the heaviest first
 */
function straightEdges({ objects = [], edges = [] }, through) {
  const used = edges.filter(({ tail, head }) => through.has(`${objects[tail].name} ${objects[head].name}`));
  const reached = new Set(used.map(({ head }) => head));
  return [...through.keys()].flatMap((key) => {
    const [tail, head] = key.split(' ').map((id) => objects.findIndex(({ name }) => name === id));
    if (tail === head || reached.has(head)) return [];
    reached.add(head);
    const [from, to] = [tail, head].map((place) => objects[place].pos.split(',').map(Number));
    const rim = ((Math.sign(from[1] - to[1]) * Number(objects[head].height)) / 2) * POINTS_AN_INCH;
    const [start, end] = [`${from[0]},${from[1] - rim}`, `${to[0]},${to[1] + rim}`];
    return { tail, head, pos: `${start} ${start} ${start} ${end}` };
  });
}

/** Left, top, width and height. @param {number[][]} points */
function frameAround(points) {
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = points.length ? points.map((each) => each[axis]) : [0];
    return [Math.min(...values) - MARGIN, Math.max(...values) + MARGIN];
  });
  return [left, top, right - left, bottom - top];
}

/**
 * Null when Graphviz made no layout.
 * @param {Selection} selection
 * @param {import('./functions.js').Rank[]} ranks
 * @param {Fn} chosen
 */
export function wholeGraph(selection, ranks, chosen) {
  const { profile, scope, series, weights } = selection;
  const layout = [profile.root, ...lineage(scope)]
    .map(({ id }) => profile.detail.graphs.find(({ name }) => Number(name) === id))
    .findLast(Boolean);
  if (!layout) return null;
  const { objects = [], edges = [] } = layout;
  const height = Number(layout.bb.split(',')[3]);
  const point = (/** @type {string} */ text) =>
    text.split(',').map((value, axis) => (axis ? height - Number(value) : Number(value)));
  const byId = new Map(ranks.map((rank) => [rank.key.id, rank]));
  const placed = objects.map(({ name }) => byId.get(Number(name)));
  const through = edgeWeights(selection, new Set(placed.flatMap((rank) => rank?.key ?? [])));
  const whole = weights().total;
  const { long } = unitsOf(profile, series, selection.slice.estimates(series));

  const curves = [...edges, ...straightEdges(layout, through)].map(({ tail, head, pos }) => {
    const edge = through.get(`${objects[tail].name} ${objects[head].name}`);
    if (!edge || !pos) return null;
    const [start, ...rest] = pos.split(' ').map(point);
    return svg('path', {
      d: `M${start}C${rest.join(' ')}`,
      'stroke-width': 1 + (4 * edge.total) / whole,
      'stroke-dasharray': edge.indirect && '5 3',
      'marker-end': 'url(#arrow)',
      class: [tail, head].some((end) => placed[end]?.key === chosen) && 'chosen',
      ...tipped(() => [
        `${placed[tail]?.key.short} → ${placed[head]?.key.short}`,
        `${long(edge.total)}, ${percent(edge.total / whole)}`,
      ]),
    });
  });
  const boxAt = (/** @type {number} */ place) => {
    const [x, y] = point(objects[place].pos);
    const [width, height] = [objects[place].width, objects[place].height].map(
      (inches) => Number(inches) * POINTS_AN_INCH,
    );
    return { x: x - width / 2, y: y - height / 2, width, height, rx: 7 };
  };
  const corners = placed.flatMap((rank, place) => {
    const { x, y, width, height } = boxAt(place);
    return rank
      ? [
          [x, y],
          [x + width, y + height],
        ]
      : [];
  });
  const bends = edges.flatMap(
    ({ tail, head, pos }) => (placed[tail] && placed[head] && pos?.split(' ').map(point)) || [],
  );
  const [left, top, width, tall] = frameAround([...corners, ...bends]);
  const missing = ranks.filter(
    (rank) => rank.key.id && rank.self >= whole * WORTH_A_BOX && !placed.includes(rank),
  );
  const boxes = placed.map((rank, place) => {
    if (!rank) return null;
    const { key: fn, self, total } = rank;
    const [x, y] = point(objects[place].pos);
    const box = boxAt(place);
    return svg(
      'a',
      {
        href: view.href(toFunction(fn.id)),
        onclick: (event) => {
          event.preventDefault(); // the browser would drop the focus
          view.go(toFunction(fn.id));
        },
        class: fn === chosen && 'chosen',
        'data-focus': `function ${fn.id}`,
        ...tipped(() => [fn.name, `Self ${long(self)}, total ${long(total)}`, whereIs(fn)]),
      },
      svg('rect', box),
      svg('rect', {
        ...box,
        class: 'heat',
        'fill-opacity': 0.6 * Math.sqrt(Math.max(self / ranks[0].self, 0) || 0),
      }),
      svg('text', { x, y: y - 3 }, label(fn.short)),
      svg(
        'text',
        { x, y: y + 12, class: 'figures' },
        `${percent(self / whole)} self · ${percent(total / whole)}`,
      ),
    );
  });
  const arrow = svg(
    'marker',
    {
      id: 'arrow',
      viewBox: '0 0 10 10',
      refX: 9,
      refY: 5,
      markerWidth: 10,
      markerHeight: 10,
      markerUnits: 'userSpaceOnUse',
      orient: 'auto',
    },
    svg('polygon', { points: '0,0 10,5 0,10' }),
  );
  const element = h(
    'div',
    { class: 'graph' },
    svg(
      'svg',
      {
        viewBox: [left, top, width, tall].join(' '),
        role: 'group',
        'aria-label': 'Call graph',
        style: { 'max-width': `${width}px`, 'min-width': `${width * SMALLEST_SCALE}px` },
      },
      arrow,
      curves,
      boxes,
    ),
  );
  onResize(element, () =>
    element.querySelector('a.chosen')?.scrollIntoView({ block: 'center', inline: 'center' }),
  );
  return [
    missing.length > 0 &&
      notice(
        `The graph was laid out for a wider selection, and has no box for ${missing.map(({ key }) => key.short).join(', ')}.`,
      ),
    element,
  ];
}
