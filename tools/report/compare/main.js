// The page for several runs.

import { h } from '../dom.js';
import { counted } from '../format.js';
import { mountShell } from '../shell.js';
import { view } from '../view.js';
import { dropdown } from '../widgets.js';
import { functionChanges, pairNotes, pairTiles, scopeChanges, whatMoved } from './changes.js';
import { differenceGraph } from './difference.js';
import { comparePair } from './pair.js';
import { runNumber, runsTable, scopeMatrix } from './runs.js';
import { scalingView } from './scaling.js';

/** @import { Child } from '../dom.js' */
/** @import { Pair } from './pair.js' */
/** @import { DataSet } from './types.js' */

/** @type {[string, string][]} */
const GLOSSARY = [
  [
    'Base, new',
    'The two runs being compared. Figures are absolute, so one change does not seem to move all the others.',
  ],
  ['Same', 'A change under 2 %, or inside the noise.'],
  [
    'Noise',
    'Two single runs cannot show how runs vary, so at least 5 % is assumed; uneven calls and few samples widen it. ' +
      'dfprof diff measures it from repeated runs.',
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
function chosenRuns({ runs }) {
  return [
    runs[Number(view.get('base')) - 1] ?? runs[0],
    runs[Number(view.get('new')) - 1] ?? runs[runs.length - 1],
  ];
}

/** @param {DataSet} data */
function runPickers(data) {
  const [base, next] = chosenRuns(data).map((run) => String(runNumber(data, run)));
  /** @type {[string, string][]} */
  const choices = data.runs.map((run, i) => [String(i + 1), `#${i + 1} ${run.name}`]);
  return [
    h('span', { class: 'muted' }, 'Base'),
    dropdown('Base run', choices, base, (value) => view.go({ base: value })),
    h(
      'button',
      {
        class: 'icon',
        title: 'Swap',
        'aria-label': 'Swap',
        'data-focus': 'Swap',
        onclick: () => view.go({ base: next, new: base }),
      },
      '⇄',
    ),
    h('span', { class: 'muted' }, 'New'),
    dropdown('New run', choices, next, (value) => view.go({ new: value })),
  ];
}

/** @param {DataSet} data */
export function main(data) {
  /** @param {string} id @param {string} label @param {(pair: Pair) => Child} draw */
  const pairTab = (id, label, draw) => ({
    id,
    label,
    render() {
      const [base, next] = chosenRuns(data);
      const pair = comparePair(data, base, next);
      return /** @type {Child} */ ([
        pairNotes(pair),
        draw(pair),
        data.thinned.length > 0 && h('p', { class: 'muted' }, data.thinned.join(' ')),
      ]);
    },
  });
  mountShell({
    title: counted(data.runs.length, 'run'),
    facts: [data.runs.map((run) => run.name).join(', ')],
    tabs: [
      pairTab('overview', 'Overview', (pair) => [
        pairTiles(pair),
        runsTable(data, pair),
        whatMoved(data, pair),
        scopeMatrix(data, pair),
      ]),
      pairTab('scopes', 'Scopes', scopeChanges),
      pairTab('functions', 'Functions', functionChanges),
      pairTab('flame', 'Flame graph', (pair) => differenceGraph(data, pair)),
      { id: 'scaling', label: 'Scaling', render: () => scalingView(data.scaling) },
    ],
    selection: () => view.get('tab') !== 'scaling' && runPickers(data),
    glossary: GLOSSARY,
  });
}
