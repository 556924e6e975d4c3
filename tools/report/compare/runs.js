// All the runs at once: a table of them, and every scope in every run against the base.

import { h } from '../dom.js';
import { count, duration } from '../format.js';
import { view } from '../view.js';
import { card, link, meter, table } from '../widgets.js';
import { changeLines, formatFor, inVerdict, relative, signedPercent } from './figures.js';
import { matrix, shadeLegend } from './matrix.js';
import { compareScope, compareWall, pathName } from './pair.js';

/** @import { Column } from '../widgets.js' */
/** @import { Cell } from './matrix.js' */
/** @import { Pair } from './pair.js' */
/** @import { DataSet, Run } from './types.js' */

const MOST_META_COLUMNS = 6;
const TELLING_KEYS = ['command', 'host'];

/** Runs are numbered from 1. @param {DataSet} data @param {Run} run */
export const runNumber = (data, run) => data.runs.indexOf(run) + 1;

/**
 * The user's own keys, and the collector's where they tell runs apart.
 * @param {DataSet} data
 * @returns {Column<Run>[]}
 */
function metaColumns({ runs }) {
  const custom = new Set(
    runs.flatMap((run) => run.meta.filter((entry) => entry.custom).map((entry) => entry.key)),
  );
  /** @param {string} key @param {boolean} isCustom @returns {(run: Run) => string | null} */
  const reader = (key, isCustom) => (run) =>
    run.meta.find((entry) => entry.key === key && entry.custom === isCustom)?.value ?? null;
  const telling = TELLING_KEYS.filter((key) => new Set(runs.map(reader(key, false))).size > 1);
  return [
    ...[...custom].slice(0, MOST_META_COLUMNS).map((key) => ({ key, read: reader(key, true) })),
    ...telling.map((key) => ({ key, read: reader(key, false) })),
  ].map(({ key, read }) => {
    const numeric = runs.every((run) => Number.isFinite(Number(read(run))));
    return {
      label: key,
      numeric,
      sort: (run) => (numeric && read(run) !== null ? Number(read(run)) : read(run)),
      cell: (run) => h('div', { class: 'clip meta', title: read(run) }, read(run) ?? '–'),
    };
  });
}

/**
 * Left out when no run has the figure.
 * @param {DataSet} data
 * @param {string} label
 * @param {(run: Run) => number | null} read
 * @param {(run: Run) => string} text
 * @returns {Column<Run>[]}
 */
function figureColumn({ runs }, label, read, text = (run) => count(read(run))) {
  return runs.some((run) => read(run) !== null) ? [{ label, numeric: true, sort: read, cell: text }] : [];
}

/** @param {Run} run */
const started = ({ start_unix_ns: ns }) =>
  ns === null ? '–' : `${new Date(ns / 1e6).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

/** @param {DataSet} data @param {Pair} pair */
export function runsTable(data, { base, next }) {
  const longestNs = Math.max(...data.runs.map((run) => run.wall_ns ?? 0));
  /** @param {Run} run */
  const againstBase = (run) => {
    const change = run !== base && compareWall(data, base, run);
    return change && inVerdict(change, signedPercent(relative(change)));
  };
  /** @param {Run} run @param {string} side @param {Run} chosen */
  const choice = (run, side, chosen) =>
    run === chosen
      ? h('span', { class: 'badge chosen' }, side)
      : link({ [side]: runNumber(data, run) }, side);
  /** @type {Column<Run>[]} */
  const columns = [
    { label: '#', numeric: true, cell: (run) => runNumber(data, run) },
    {
      label: 'Run',
      sort: (run) => run.name,
      cell: (run) => [
        run.name,
        ' ',
        run.flaws.length > 0 && h('span', { class: 'badge warn', title: run.flaws.join(' ') }, 'flawed'),
      ],
    },
    {
      label: 'Use as',
      cell: (run) => h('span', { class: 'sides' }, choice(run, 'base', base), choice(run, 'new', next)),
    },
    ...figureColumn(
      data,
      'Wall time',
      (run) => run.wall_ns,
      (run) => duration(run.wall_ns),
    ),
    ...(longestNs
      ? [
          { label: '', cell: (/** @type {Run} */ run) => meter((run.wall_ns ?? 0) / longestNs) },
          { label: 'Against base', numeric: true, cell: againstBase },
        ]
      : []),
    ...figureColumn(
      data,
      'Sampled',
      (run) => (run.unit ? run.sampled[0] : null),
      (run) => formatFor(run.unit)(run.unit ? run.sampled[0] : null),
    ),
    ...figureColumn(data, 'Ranks', (run) => run.ranks),
    ...figureColumn(data, 'Busy threads', (run) => run.threads),
    ...metaColumns(data),
    ...figureColumn(data, 'Started', (run) => run.start_unix_ns, started),
  ];
  return card('Runs', 'Choose any two to compare.', h('div', { class: 'runs' }, table(columns, data.runs)));
}

/** @param {DataSet} data @param {Run} base @param {Run} run @param {number} path @returns {Cell | null} */
function scopeCell(data, base, run, path) {
  const change = compareScope(data, base, run, path)?.total;
  const title = `${pathName(data, path)} in ${run.name}`;
  if (!change) return null;
  if (run === base)
    return {
      excess: 0,
      text: duration(change.before),
      tip: () => [title, `${duration(change.before)}, the base`],
    };
  return {
    excess: change.verdict === 'same' ? 0 : (relative(change) ?? Math.sign(change.size)),
    text: relative(change) === null ? change.verdict : signedPercent(relative(change)),
    tip: () => [title, ...changeLines(change, duration)],
    choose: () => view.go({ new: runNumber(data, run) }),
  };
}

/** Each scope follows its parent, and siblings go by their longest time. @param {DataSet} data */
function pathsInOrder({ paths, runs }) {
  const longestNs = paths.map((_, path) => Math.max(...runs.map((run) => run.scopes[path]?.total_ns ?? 0)));
  /** @type {Map<number | null, number[]>} */
  const children = new Map([
    [null, []],
    ...paths.map((_, path) => /** @type {[number, number[]]} */ ([path, []])),
  ]);
  paths
    .map((_, path) => path)
    .sort((a, b) => longestNs[a] - longestNs[b])
    .forEach((path) => children.get(paths[path].parent)?.push(path));
  const order = [];
  for (let waiting = children.get(null) ?? [], path; (path = waiting.pop()) !== undefined; ) {
    order.push(path);
    waiting.push(...(children.get(path) ?? []));
  }
  return order;
}

/** @param {DataSet} data @param {Pair} pair */
export function scopeMatrix(data, { base }) {
  const rows = pathsInOrder(data).map((path) => {
    const name = pathName(data, path);
    return {
      label: h('span', { title: name }, name),
      cell: (/** @type {number} */ column) => scopeCell(data, base, data.runs[column], path),
    };
  });
  return (
    rows.length > 0 &&
    card(
      'Every scope in every run',
      `Exact time against run ${runNumber(data, base)}. Click a cell to compare that run.`,
      shadeLegend('faster', 'inside the noise', 'slower'),
      matrix(
        'Scope',
        data.runs.map((_, i) => `#${i + 1}`),
        rows,
      ),
    )
  );
}
