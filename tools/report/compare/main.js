// The page for several runs.

import { h } from '../dom.js';
import { count, counted } from '../format.js';
import { mountShell } from '../shell.js';
import { view } from '../view.js';
import { dropdown } from '../widgets.js';
import { functionChanges, pairNotes, pairTiles, scopeChanges, whatMoved } from './changes.js';
import { differenceGraph } from './difference.js';
import { findComparison, unpack } from './pair.js';
import { runsTable, scopeMatrix } from './runs.js';
import { scalingView } from './scaling.js';

/** @import { Child } from '../dom.js' */
/** @import { Pair } from './pair.js' */
/** @import { DataSet } from './types.js' */

/** @type {[string, string][]} */
const GLOSSARY = [
  [
    'Base, new',
    'The two runs or groups of runs being compared. Figures are absolute, so one change does not seem to move all the others.',
  ],
  ['Same', 'A change under 2 %, or inside the noise.'],
  [
    'Noise',
    'Two single runs cannot show how runs vary, so at least 5 % is assumed; uneven calls and few samples widen it. ' +
      'With several runs a side it is measured.',
  ],
  [
    'Inconclusive (?)',
    'Noise could hide a change, or a busy machine could account for it. The reason says how many runs would settle it.',
  ],
  ['Own', "A scope's time outside its phases, or a function's samples outside its callees."],
  ['Ranks', "A scope's figures are those of its slowest rank. Samples are means over the ranks."],
  [
    'Busy threads',
    'How many threads typically had samples in the same twentieth of a second, over all ranks.',
  ],
  [
    'Speed-up',
    "Strong: the first point's time over this one's. Weak: that, times the growth along the axis.",
  ],
  ['Efficiency', 'Speed-up over the ideal.'],
];

/** The first run against the last, until the reader chooses. @param {DataSet} data */
function chosenComparison(data) {
  const place = (/** @type {string} */ side, /** @type {number} */ otherwise) =>
    data.runs[Number(view.get(side)) - 1] ? Number(view.get(side)) - 1 : otherwise;
  const last = data.runs.length - 1;
  return (
    findComparison(data, place('base', 0), place('new', last)) ??
    findComparison(data, 0, last) ??
    data.comparisons[0]
  );
}

/** Choosing the run that the other side has swaps the sides. @param {DataSet} data */
function runPickers(data) {
  const {
    base: [base],
    new: [next],
  } = chosenComparison(data);
  const canSwap = Boolean(findComparison(data, next, base));
  const choose = (/** @type {number} */ from, /** @type {number} */ to) =>
    view.go({ base: from + 1, new: to + 1 });
  /** @param {(place: number) => boolean} allowed @returns {[string, string][]} */
  const choices = (allowed) =>
    data.runs.flatMap((run, i) => (allowed(i) ? [[String(i), `#${i + 1} ${run.name}`]] : []));
  return [
    h('span', { class: 'muted' }, 'Base'),
    dropdown(
      'Base run',
      choices((i) => canSwap || i === base),
      String(base),
      (value) => choose(Number(value), Number(value) === next ? base : next),
    ),
    canSwap &&
      h(
        'button',
        {
          class: 'icon',
          title: 'Swap',
          'aria-label': 'Swap',
          'data-focus': 'Swap',
          onclick: () => choose(next, base),
        },
        '⇄',
      ),
    h('span', { class: 'muted' }, 'New'),
    dropdown(
      'New run',
      choices((i) => canSwap || i !== base),
      String(next),
      (value) => choose(Number(value) === base ? next : base, Number(value)),
    ),
  ];
}

/** @param {DataSet} data */
function title({ grouped, runs, comparisons: [first] }) {
  return grouped
    ? `${counted(first.base.length, 'base run')} against ${count(first.new.length)} new`
    : counted(runs.length, 'run');
}

/** @param {DataSet} data */
export function main(data) {
  /** @param {string} id @param {string} label @param {(pair: Pair) => Child} draw */
  const pairTab = (id, label, draw) => ({
    id,
    label,
    render() {
      const pair = unpack(data, chosenComparison(data));
      return /** @type {Child} */ ([
        pairNotes(pair),
        draw(pair),
        data.thinned.length > 0 && h('p', { class: 'muted' }, data.thinned.join(' ')),
      ]);
    },
  });
  mountShell({
    title: title(data),
    facts: [data.runs.map((run) => run.name).join(', ')],
    tabs: [
      pairTab('overview', 'Overview', (pair) => [
        pairTiles(pair),
        runsTable(data, pair),
        whatMoved(pair),
        scopeMatrix(data, pair),
      ]),
      pairTab('scopes', 'Scopes', scopeChanges),
      pairTab('functions', 'Functions', functionChanges),
      pairTab('flame', 'Flame graph', (pair) => differenceGraph(data, pair)),
      { id: 'scaling', label: 'Scaling', render: () => scalingView(data.scaling, data.unscaled) },
    ],
    selection: () => view.get('tab') !== 'scaling' && !data.grouped && runPickers(data),
    glossary: GLOSSARY,
  });
}
