// The differential flame graph: the call trees of two runs as one, coloured by what changed.

import { h } from '../dom.js';
import { flameGraph } from '../flame.js';
import { view } from '../view.js';
import { card, legend, segmented } from '../widgets.js';
import { noFunctions } from './changes.js';
import { changeLines, formatFor, verdictWord } from './figures.js';
import { unpackChange } from './pair.js';

/** @import { Change, Pair } from './pair.js' */
/** @import { DataSet, Run, Verdict } from './types.js' */
/** @typedef {{key: number, name: string, value: number, change: Change, children: () => Frame[]}} Frame */

/**
 * With both runs in the width, frames that are new and frames that are gone can be seen together.
 * @type {Record<string, (change: Change) => number>}
 */
const WIDTHS = {
  '': ({ before, after }) => (before + after) / 2,
  base: ({ before }) => before,
  new: ({ after }) => after,
};

/** By the digit that stands for each. @type {Verdict[]} */
const VERDICTS = ['same', 'slower', 'faster', 'new', 'gone'];

/** Means add up from callees to callers, which medians do not. @param {Run[]} runs @param {number} key */
const meanWeight = (runs, key) => runs.reduce((sum, run) => sum + run.calls[key][0], 0) / runs.length;

/** @param {number} excess from -1 to 1 */
const tint = (excess) =>
  excess ? `hsl(${excess > 0 ? 4 : 214} 90% ${90 - 24 * Math.sqrt(Math.abs(excess))}%)` : 'hsl(228 14% 86%)';

/** @param {Frame} frame */
function colour({ change: { before, after, size, verdict } }) {
  return tint(verdict === 'same' ? 0 : size / Math.max(before, after));
}

/** @param {DataSet} data @param {Pair} pair @param {(change: Change) => number} width */
function buildTree(data, { base, next, comparison }, width) {
  /** @type {Frame[][]} */
  const children = data.calls.map(() => []);
  const frames = data.calls.map(({ parent, name, scope }, key) => {
    const verdict = VERDICTS[Number(comparison.frames[key])];
    const change = unpackChange(
      [meanWeight(base, key), meanWeight(next, key), null, verdict],
      null,
      comparison.unit,
    );
    const label = parent === null ? 'all' : scope ? `▸ ${data.names[name].full}` : data.names[name].short;
    const frame = { key, name: label, value: width(change), change, children: () => children[key] };
    if (parent !== null && frame.value > 0) children[parent].push(frame);
    return frame;
  });
  return frames.at(0);
}

/** @param {DataSet} data @param {Pair} pair */
export function differenceGraph(data, pair) {
  const width = Object.hasOwn(WIDTHS, view.get('width')) ? view.get('width') : '';
  const root = pair.unit && buildTree(data, pair, WIDTHS[width]);
  if (!root) return noFunctions(pair);
  const controls = [
    legend([
      [tint(-0.6), verdictWord('faster', pair.unit === 'bytes')],
      [tint(0), 'inside the noise'],
      [tint(0.6), verdictWord('slower', pair.unit === 'bytes')],
    ]),
    h('span', { class: 'muted' }, 'Width'),
    segmented(
      'Width',
      [
        ['', 'Both'],
        ['base', 'Base'],
        ['new', 'New'],
      ],
      width,
      (value) => view.go({ width: value }),
    ),
  ];
  const graph = card(
    'Differential flame graph',
    `Samples, with callees, in absolute terms${pair.hasRanks ? ', as the mean over the ranks' : ''}. ▸ marks a scope. Click a frame to zoom.`,
    flameGraph({
      root,
      colour,
      controls,
      describe: (frame) => changeLines(frame.change, formatFor(pair.unit)),
    }),
  );
  graph.classList.add('fills');
  return graph;
}
