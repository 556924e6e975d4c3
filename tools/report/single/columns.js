// The ranking's columns, in the sets that can be chosen.

import { h } from '../dom.js';
import { bytes, count, duration } from '../format.js';
import { meter } from '../widgets.js';
import { MEANING } from './glossary.js';
import { unitsOf, waitBar } from './parts.js';

/** @import { Row } from './rows.js' */
/**
 * @typedef {object} RankColumn
 * @property {string} id
 * @property {string} label
 * @property {string} help
 * @property {number} widthPx
 * @property {number} [barPx] more width for a bar, where the window has room
 * @property {(row: Row) => import('../dom.js').Child} [text] the cell without its bar
 * @property {boolean} [ofSamples] functions have it too; these come last
 * @property {(row: Row) => number | string | null} sort
 * @property {(row: Row) => import('../dom.js').Child} cell
 */

const MOST_COUNTERS = 12;
const DIGIT_PX = 7.6;

/**
 * @param {string} id @param {string} label @param {string} help
 * @param {(row: Row) => number | null | undefined} figure
 * @param {(value: number | null | undefined) => string} format
 * @returns {RankColumn}
 */
function scopeColumn(id, label, help, figure, format = duration) {
  return {
    id,
    label,
    help,
    widthPx: Math.min(Math.max(68, 26 + label.length * 7), 150),
    sort: (row) => figure(row) ?? null,
    cell: (row) => (row.kind === 'scope' || typeof figure(row) === 'number') && format(figure(row)),
  };
}

/** @param {RankColumn} column @param {number} whole @param {string} colour @returns {RankColumn} */
const withBar = (column, whole, colour) => ({
  ...column,
  barPx: 54,
  text: column.cell,
  cell: (row) =>
    h(
      'span',
      { class: 'share' },
      column.sort(row) !== null && meter(Number(column.sort(row)) / whole, colour),
      h('span', null, column.cell(row)),
    ),
});

/** @param {import('./selection.js').Selection} selection @param {number} whole @returns {RankColumn[]} */
function sampleColumns({ profile, series, slice }, whole) {
  const { label, short } = unitsOf(profile, series, slice.estimates(series));
  const counted = label === 'Samples';
  const common = {
    widthPx: 68,
    ofSamples: true,
    help: counted ? MEANING.Samples : `${label} in it, or in what it calls.`,
  };
  return series < 0
    ? []
    : [
        withBar(
          {
            ...common,
            id: 'samples',
            widthPx: 80,
            label: label === 'Time' ? 'In stacks' : label,
            sort: (row) => row.inclusive,
            cell: (row) => short(row.inclusive),
          },
          whole,
          'var(--cpu)',
        ),
        {
          ...common,
          id: 'self',
          label: 'Self',
          help: MEANING.Self,
          sort: (row) => row.self,
          cell: (row) => short(row.self),
        },
      ];
}

/** @param {import('./selection.js').Selection} selection */
function counterColumns({ profile, slice }) {
  const { scopes, series } = profile.model;
  const names = [...new Set(scopes.flatMap((scope) => Object.keys(scope.counters ?? {})))].slice(
    0,
    MOST_COUNTERS,
  );
  /** @param {Record<string, number | null> | undefined} sums @param {string} name */
  const sumOf = (sums, name) => (sums && Object.hasOwn(sums, name) ? sums[name] : null);
  return [
    ...names.map((name) =>
      scopeColumn(
        `counter ${name}`,
        name,
        MEANING.Counters,
        (row) => sumOf(row.figures.counters, name),
        count,
      ),
    ),
    ...series.flatMap(({ name, counter, missing }, index) =>
      counter
        ? [
            scopeColumn(
              `event ${name}`,
              name,
              MEANING.Counters,
              (row) => sumOf(row.figures.events, name),
              missing ? () => 'missing' : unitsOf(profile, index, slice.estimates(index)).short,
            ),
          ]
        : [],
    ),
    ...(scopes.some((scope) => scope.ipc)
      ? [
          scopeColumn(
            'ipc',
            'IPC',
            'Instructions for each cycle.',
            (row) => row.figures.ipc,
            (ipc) => (ipc ? `≈${ipc.toFixed(2)}` : count(null)),
          ),
        ]
      : []),
  ];
}

/** Margins are those of the whole capture, so a narrowed selection has no figures here. */
const heapColumns = () =>
  /** @type {const} */ ([
    ['allocated', 'Allocated'],
    ['live', 'Live'],
    ['peak', 'At the peak'],
  ]).map(([id, label]) => {
    const estimate = (/** @type {Row} */ row) => row.figures.heap?.[id];
    return {
      ...scopeColumn(id, label, `${MEANING[label]} ${MEANING.Margins}`, (row) => estimate(row)?.bytes),
      widthPx: 110,
      cell: (/** @type {Row} */ row) => {
        const { bytes: size, margin } = estimate(row) ?? { bytes: null, margin: 0 };
        const share = size ? margin / size : 0;
        if (size === null) return row.kind === 'scope' && bytes(null);
        return share >= 0.95
          ? `≈${bytes(size)}?`
          : `${bytes(size)}${share < 0.005 ? '' : ` ±${Math.round(100 * share)}%`}`;
      },
    };
  });

/**
 * The first set is the default.
 * @param {import('./selection.js').Selection} selection @param {number} wholeNs @param {number} wholeWeight
 * @returns {Map<string, RankColumn[]>}
 */
export function columnSets(selection, wholeNs, wholeWeight) {
  const { profile } = selection;
  const samples = sampleColumns(selection, wholeWeight);
  if (!profile.model.scopes.some((scope) => scope.total_ns !== null)) return new Map([['Summary', samples]]);

  const time = withBar(
    scopeColumn('time', 'Time', MEANING.Time, (row) => row.figures.total_ns),
    wholeNs,
    'var(--series-0)',
  );
  const own = scopeColumn('own', 'Own', MEANING.Own, (row) => row.figures.own_ns);
  const calls = scopeColumn('calls', 'Calls', MEANING.Calls, (row) => row.figures.calls, count);
  const active = scopeColumn('active', 'Active', MEANING.Active, (row) => row.figures.active_ns);
  const spread = /** @type {const} */ (['min', 'p50', 'p95', 'p99', 'max']).map((name) =>
    scopeColumn(name, name, MEANING.Percentiles, (row) => row.figures[`${name}_ns`]),
  );
  const states = /** @type {const} */ ([
    ['running', 'Running'],
    ['runnable', 'Runnable'],
    ['blocked', 'Blocked'],
  ]).map(([id, label]) => scopeColumn(id, label, MEANING[label], (row) => row.figures.waits?.[`${id}_ns`]));
  const split = {
    ...states[2],
    id: 'split',
    label: 'Waits',
    widthPx: 60,
    barPx: 16,
    help: 'Running, runnable and blocked, as shares of the active time.',
    cell: (/** @type {Row} */ row) => waitBar(row.figures.waits),
  };
  const hasWaits = profile.blocked >= 0;
  const counters = counterColumns(selection);

  const sets = new Map([
    ['Summary', [time, ...(hasWaits ? [split] : [own]), calls, spread[1], spread[3], ...samples]],
    ['Times', [time, own, active, ...spread]],
  ]);
  if (hasWaits) sets.set('Waits', [time, split, active, ...states]);
  if (profile.model.heap) sets.set('Heap', [time, calls, ...heapColumns()]);
  if (counters.length) sets.set('Counters', [time, calls, ...counters]);
  return sets;
}

/** Makes a column wide enough for its longest figure. @param {RankColumn} column @param {Row[]} rows */
export function widened(column, rows) {
  const lengths = rows
    .map(column.text ?? column.cell)
    .map((cell) => (typeof cell === 'string' ? cell.length : 0));
  return { ...column, widthPx: Math.max(column.widthPx, 14 + Math.max(0, ...lengths) * DIGIT_PX) };
}
