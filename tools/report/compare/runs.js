// All the runs at once: a table of them, and every scope in every run against the base.

import { h } from '../dom.js';
import { count, duration } from '../format.js';
import { view } from '../view.js';
import { card, link, meter, table } from '../widgets.js';
import { changeLines, formatFor, inVerdict, relative, signedPercent, verdictText } from './figures.js';
import { matrix, shadeLegend } from './matrix.js';
import { findComparison, pathName, unpackChange, unpackWhole } from './pair.js';

/** @import { Column } from '../widgets.js' */
/** @import { Cell } from './matrix.js' */
/** @import { Change, Pair } from './pair.js' */
/** @import { DataSet, Run } from './types.js' */

const MOST_META_COLUMNS = 6;
const TELLING_KEYS = ['command', 'host'];

/** Runs are numbered from 1. @param {DataSet} data @param {Run} run */
export const runNumber = (data, run) => data.runs.indexOf(run) + 1;

/** @param {DataSet} data @param {Run} base @param {Run} run */
const againstRun = (data, base, run) =>
  data.grouped ? undefined : findComparison(data, data.runs.indexOf(base), data.runs.indexOf(run));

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
    const change = unpackWhole(againstRun(data, base[0], run)?.wall ?? null);
    return change && inVerdict(change, signedPercent(relative(change)));
  };
  /** @param {Run} run @param {string} side @param {Run[]} chosen @param {Run[]} other */
  const choice = (run, side, chosen, other) => {
    if (chosen.includes(run)) return h('span', { class: 'badge side' }, side);
    const sides = [run, other.includes(run) ? chosen[0] : other[0]];
    const [from, to] = side === 'base' ? sides : sides.reverse();
    return againstRun(data, from, to)
      ? link({ base: runNumber(data, from), new: runNumber(data, to) }, side)
      : h('span');
  };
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
      label: data.grouped ? 'Side' : 'Use as',
      cell: (run) =>
        h('span', { class: 'sides' }, choice(run, 'base', base, next), choice(run, 'new', next, base)),
    },
    ...figureColumn(
      data,
      'Wall time',
      (run) => run.wall_ns,
      (run) => duration(run.wall_ns),
    ),
    ...(longestNs
      ? [{ label: 'Of the longest', cell: (/** @type {Run} */ run) => meter((run.wall_ns ?? 0) / longestNs) }]
      : []),
    ...(longestNs && !data.grouped ? [{ label: 'Against base', numeric: true, cell: againstBase }] : []),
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
  return card(
    'Runs',
    data.grouped ? 'Each figure above is the median over a side.' : 'Choose two to compare.',
    h('div', { class: 'runs' }, table(columns, data.runs)),
  );
}

/**
 * A run's own time. In a group it is shaded against the base's median, which is no verdict.
 * @param {Run} run @param {number} path @param {string} title @param {number} [medianNs]
 * @returns {Cell | null}
 */
function timeCell(run, path, title, medianNs) {
  const scope = run.scopes[path];
  if (!scope?.calls) return null;
  const text = duration(scope.total_ns);
  return { excess: medianNs ? scope.total_ns / medianNs - 1 : 0, text, tip: () => [title, text] };
}

/** @param {Change} change @param {string} title @param {() => void} choose @returns {Cell} */
function changeCell(change, title, choose) {
  const share = relative(change);
  return {
    excess: change.verdict === 'same' || change.doubt ? 0 : (share ?? Math.sign(change.size)),
    text: share === null ? verdictText(change) : signedPercent(share) + (change.doubt ? '?' : ''),
    tip: () => [title, ...changeLines(change, duration)],
    choose,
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
export function scopeMatrix(data, { base: [base], scopes }) {
  const medians = new Map(data.grouped ? scopes.map(({ path, total }) => [path, total.before]) : []);
  const changes = data.runs.map((run) => {
    const rows = againstRun(data, base, run)?.scopes;
    return rows && new Map(rows.map(([path, total, , doubt]) => [path, unpackChange(total, doubt)]));
  });
  const rows = pathsInOrder(data).map((path) => {
    const name = pathName(data, path);
    return {
      label: h('span', { title: name }, name),
      cell(/** @type {number} */ column) {
        const [run, change] = [data.runs[column], changes[column]?.get(path)];
        const title = `${name} in ${run.name}`;
        if (!changes[column]) return timeCell(run, path, title, medians.get(path));
        return change ? changeCell(change, title, () => view.go({ new: column + 1 })) : null;
      },
    };
  });
  return (
    rows.length > 0 &&
    card(
      'Every scope in every run',
      data.grouped
        ? "Exact time, shaded against the base's median."
        : `Exact time against run ${runNumber(data, base)}. Click a cell to compare that run.`,
      data.grouped
        ? shadeLegend('below it', 'at it', 'above it')
        : shadeLegend('faster', 'the same, or inconclusive (?)', 'slower'),
      matrix(
        'Scope',
        data.runs.map((_, i) => `#${i + 1}`),
        rows,
      ),
    )
  );
}
