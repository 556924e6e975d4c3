// The call graph view: the functions of a selection, and the callers and callees of one.

import { fill, h } from '../dom.js';
import { matcher, percent, printable } from '../format.js';
import { view } from '../view.js';
import { card, empty, facts, link, meter, searchBox, segmented, table } from '../widgets.js';
import { barList } from './details.js';
import { wholeGraph } from './graph.js';
import { caveats, functionActions, noSamples, shareBar, unitsOf, whereIs } from './parts.js';
import { pathName } from './profile.js';

/** @import { Fn } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @typedef {{key: Fn, self: number, total: number}} Rank */

const MOST_NEIGHBOURS = 40;

/** Kept over redraws, which each choice of a function causes. */
const listScroll = { key: '', topPx: 0 };

/** @param {Selection} selection @param {Fn} otherwise */
export const chosenFunction = ({ profile }, otherwise) =>
  profile.functionsById.get(Number(view.get('fn'))) ?? otherwise;

/** @param {Selection} selection @param {Rank[]} ranks @param {Fn} chosen */
export function functionList({ profile, scope, series, weights }, ranks, chosen) {
  const { label, short } = unitsOf(profile, series);
  const whole = weights().total;
  const holder = h('div', { class: 'list' });
  const key = `${view.get('tab')} ${scope.id} ${series}`;

  /** @param {string} query */
  function list(query) {
    const matches = matcher(query);
    const element = table(
      [
        {
          label: 'Function',
          sort: (rank) => rank.key.short,
          cell: ({ key: fn }) =>
            h(
              'span',
              { class: `clip ${fn === chosen ? 'chosen' : ''}`, title: printable(fn.name) },
              fn.id ? link({ fn: fn.id }, fn.short) : fn.short,
            ),
        },
        {
          label: 'Self',
          numeric: true,
          sort: (rank) => rank.self,
          cell: ({ self }) => h('span', { title: short(self) }, shareBar(self / whole)),
        },
        {
          label: 'Total',
          numeric: true,
          sort: (rank) => rank.total,
          cell: ({ total }) => h('span', { title: short(total) }, percent(total / whole)),
        },
      ],
      ranks.filter((rank) => matches(rank.key.name)),
    );
    element.addEventListener('scroll', () => Object.assign(listScroll, { key, topPx: element.scrollTop }));
    fill(holder, element);
    return element;
  }

  const first = list(view.get('find'));
  if (listScroll.key === key) queueMicrotask(() => first.scrollTo(0, listScroll.topPx));
  return card(
    'Functions',
    `${label}: the share in each, and with its callees.`,
    searchBox('Find a function', view.get('find'), (query) => {
      view.note({ find: query });
      list(query);
    }),
    holder,
  );
}

/** @param {Selection} selection @param {Fn} fn */
function neighbours({ profile, series, weights }, fn) {
  const { functions, tree } = profile;
  const fnOf = (/** @type {number} */ node) => (node ? functions[tree.fn[node]] : null);
  const own = weights().rank((node) => (fnOf(node) === fn ? fn : null))[0] ?? { self: 0, total: 0 };
  const { short } = unitsOf(profile, series);
  /** @param {Rank[]} ranks @param {string} none */
  const listed = (ranks, none) =>
    ranks.length
      ? [
          barList(
            ranks
              .slice(0, MOST_NEIGHBOURS)
              .map(({ key, total }) => [
                h(
                  'span',
                  { title: printable(key.name) },
                  key.id ? link({ tab: 'calls', fn: key.id }, key.short) : key.short,
                ),
                [short(total), h('span', { class: 'muted percent' }, percent(total / own.total))],
                meter(total / own.total, 'var(--cpu)'),
              ]),
          ),
          ranks.reduce((sum, { total }) => sum + total, 0) > own.total &&
            h('p', { class: 'muted small' }, 'It is recursive, so one stack can count for several of these.'),
          ranks.length > MOST_NEIGHBOURS &&
            h('p', { class: 'muted small' }, `The heaviest ${MOST_NEIGHBOURS} of ${ranks.length}.`),
        ]
      : h('p', { class: 'muted' }, none);
  return {
    own,
    callers: card(
      'Callers',
      'Who calls it, by share of its total.',
      listed(
        weights().rank((node) => (fnOf(node) === fn ? fnOf(tree.parent[node]) : null)),
        'None.',
      ),
    ),
    callees: card(
      'Callees',
      'What it calls, by share of its total.',
      listed(
        weights().rank((node) => (fnOf(tree.parent[node]) === fn ? fnOf(node) : null)),
        'None.',
      ),
    ),
  };
}

/** @param {Selection} selection @param {Fn} fn @param {{self: number, total: number}} own */
function functionCard(selection, fn, own) {
  const { profile, scope, series, slice, weights } = selection;
  const figure = (/** @type {number} */ value) =>
    `${unitsOf(profile, series).long(value)}, ${percent(value / weights().total)}`;
  return card(
    fn.short,
    `In ${scope.above ? pathName(scope) : slice.narrowed ? 'the selection' : 'the whole profile'}`,
    facts([
      ['Full name', fn.name !== fn.short && fn.name],
      ['Where', whereIs(fn)],
      ['Self', figure(own.self)],
      ['Total', figure(own.total)],
      ['Same code as', fn.aliases.replaceAll('\n', ', ')],
    ]),
    h('div', { class: 'row links' }, functionActions(selection, fn)),
  );
}

/** @param {Selection} selection @param {Fn} fn */
export function functionPanel(selection, fn) {
  const { own, callers, callees } = neighbours(selection, fn);
  return [functionCard(selection, fn, own), callers, callees];
}

/** @param {Selection} selection */
export function callGraphView(selection) {
  const ranks = selection.weights().functions();
  if (!ranks.length) return noSamples(selection);
  const fn = chosenFunction(selection, ranks[0].key);
  const whole = view.get('graph') === 'whole';
  const modes = segmented(
    'Call graph',
    [
      ['', 'Callers and callees'],
      ['whole', 'Whole graph'],
    ],
    whole ? 'whole' : '',
    (graph) => view.go({ graph }),
  );
  const near = () => {
    const [summary, ...around] = functionPanel(selection, fn);
    return [summary, h('div', { class: 'pairs' }, around)];
  };
  const graph = () =>
    card(
      'Whole graph',
      'The heaviest functions, callers above callees. A stronger colour is more self weight, a thicker arrow more through that call; a dashed one skips functions.',
      wholeGraph(selection, ranks, fn) ??
        empty('The whole graph needs Graphviz (the dot command) where ‘dfprof report’ runs.'),
    );
  return [
    caveats(selection),
    h(
      'div',
      { class: 'split left fills' },
      functionList(selection, ranks, fn),
      h(
        'div',
        { class: `side ${whole ? 'whole' : ''}` },
        h('div', { class: 'row' }, modes),
        whole ? graph() : near(),
      ),
    ),
  ];
}
