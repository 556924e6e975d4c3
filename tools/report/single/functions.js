// The call graph view: the functions of a selection, and the callers and callees of one.

import { fill, h } from '../dom.js';
import { matcher, percent } from '../format.js';
import { view } from '../view.js';
import { card, empty, facts, link, meter, notice, searchBox, segmented, table } from '../widgets.js';
import { wholeGraph } from './graph.js';
import {
  barList,
  caveats,
  clippedName,
  functionActions,
  noSamples,
  scopeName,
  shareBar,
  unitsOf,
  weightOf,
  whereIs,
} from './parts.js';
import { inSeries, toFunction, toWeight } from './selection.js';
import { isNamed } from './stacks.js';

/** @import { Fn } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @typedef {{key: Fn, self: number, total: number}} Rank */

const MOST_NEIGHBOURS = 40;

/** @param {Selection} selection @param {Rank[]} ranks @param {Fn} chosen */
export function functionList({ profile, series, slice, weights }, ranks, chosen) {
  const { label, short } = unitsOf(profile, series, slice.estimates(series));
  const whole = weights().total;
  const holder = h('div', { class: 'list' });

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
              { class: fn === chosen && 'chosen' },
              clippedName(fn, fn.id ? link(toFunction(fn.id), fn.short) : fn.short),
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
      ranks.filter((rank) => isNamed(rank.key, matches)),
    );
    fill(holder, element);
  }

  list(view.get('find'));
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
function neighbours(selection, fn) {
  const { profile, series, slice, weights } = selection;
  const { functions, tree } = profile;
  const fnOf = (/** @type {number} */ node) => (node ? functions[tree.fn[node]] : null);
  const own = weightOf(selection, fn);
  const { short } = unitsOf(profile, series, slice.estimates(series));
  /** @param {Rank[]} ranks @param {string} none */
  const listed = (ranks, none) =>
    ranks.length
      ? [
          barList(
            ranks
              .slice(0, MOST_NEIGHBOURS)
              .map(({ key, total }) => [
                clippedName(
                  key,
                  key.id ? link({ tab: 'calls', ...toFunction(key.id) }, key.short) : key.short,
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

/** Links to a function's totals in the other series. @param {Selection} selection @param {Fn} fn */
export function otherWeights(selection, fn) {
  const { profile, slice } = selection;
  const links = profile.model.series.flatMap(({ name, unit }, series) => {
    const total = series === selection.series ? 0 : weightOf(inSeries(selection, series), fn).total;
    const { long } = unitsOf(profile, series, slice.estimates(series));
    const text = `${long(total)}${['samples', 'count'].includes(unit) ? '' : ` ${name}`}`;
    return total ? link({ ...toWeight(profile, series), zoom: '' }, text) : [];
  });
  return links.length > 0 && links.map((each, place) => [place > 0 && ', ', each]);
}

/** Why a function has no weight in a selection. @param {Selection} selection @param {Fn} fn */
export function whyAbsent({ profile: { folded, functions, tree, model }, series }, fn) {
  return folded && !tree.fn.includes(functions.indexOf(fn))
    ? 'The “Own code” or “Fold inlined” switch charges this function to its caller.'
    : `It is in no “${model.series[series]?.name}” stack of this selection.`;
}

/** @param {Selection} selection @param {Fn} fn @param {{self: number, total: number}} own */
function functionCard(selection, fn, own) {
  const { profile, scope, series, slice, weights } = selection;
  const figure = (/** @type {number} */ value) =>
    `${unitsOf(profile, series, slice.estimates(series)).long(value)}, ${percent(value / weights().total)}`;
  return card(
    fn.short,
    slice.narrowed ? 'In the selection' : `In ${scope.above ? scopeName(selection) : 'the whole profile'}`,
    facts([
      ['Full name', fn.name !== fn.short && fn.name],
      ['Where', whereIs(fn)],
      ['Self', figure(own.self)],
      ['Total', figure(own.total)],
      ['Also', otherWeights(selection, fn)],
      ['Same code as', fn.aliases.replaceAll('\n', ', ')],
    ]),
    !own.total && notice(whyAbsent(selection, fn)),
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
  const fn = selection.fn ?? ranks[0]?.key;
  if (!fn) return noSamples(selection);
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
        { class: `side ${whole ? 'whole' : ''}`, tabindex: 0, 'data-focus': 'details' },
        h('div', { class: 'row' }, modes),
        whole ? graph() : near(),
      ),
    ),
  ];
}
