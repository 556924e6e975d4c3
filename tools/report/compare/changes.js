// What changed between the two chosen runs.

import { fill, h } from '../dom.js';
import { count, duration, matcher } from '../format.js';
import { view } from '../view.js';
import { card, empty, meter, notice, searchBox, table, tile } from '../widgets.js';
import {
  formatFor,
  fromTo,
  inVerdict,
  noisePercent,
  onBothSides,
  relative,
  signed,
  signedPercent,
  verdictBadge,
} from './figures.js';
import { largestChanges } from './pair.js';

/** @import { Child } from '../dom.js' */
/** @import { Column } from '../widgets.js' */
/** @import { Format } from './figures.js' */
/** @import { Change } from './noise.js' */
/** @import { Cause, FunctionChange, Pair } from './pair.js' */
/** @import { DataSet, RunScope } from './types.js' */
/** @typedef {Pair['scopes'][number]} ScopeRow */

/** @param {Pair} pair */
const hasRanks = ({ base, next }) => Math.max(base.ranks ?? 0, next.ranks ?? 0) > 1;

/** @param {Pair} pair */
export const pairNotes = (pair) => pair.notes.map((note) => notice(note));

/** @param {Pair} pair */
export const noFunctions = ({ base, next }) =>
  empty(
    base.unit || next.unit
      ? 'The samples of these two runs cannot be compared.'
      : 'These runs have no samples.',
  );

/** @param {string} label @param {Change | null} change @param {Format} format */
function changeTile(label, change, format) {
  return (
    change &&
    tile(
      label,
      [`${format(change.before)} → ${format(change.after)}`],
      [verdictBadge(change), ` ${signedPercent(relative(change))}, noise ${noisePercent(change)}`],
    )
  );
}

/** @param {string} label @param {Change[]} changes */
function tallyTile(label, changes) {
  const having = (/** @type {string} */ verdict) =>
    count(changes.filter((change) => change.verdict === verdict).length);
  return (
    changes.length > 0 &&
    tile(
      label,
      `${having('slower')} slower, ${having('faster')} faster`,
      `${having('same')} the same, ${having('new')} new, ${having('gone')} gone`,
    )
  );
}

/** @param {Pair} pair */
export function pairTiles(pair) {
  return h(
    'div',
    { class: 'tiles' },
    changeTile('Wall time', pair.wall, duration),
    changeTile(
      `Sampled ${pair.base.series}${hasRanks(pair) ? ', per rank' : ''}`,
      pair.sampled,
      formatFor(pair.unit),
    ),
    tallyTile(
      'Scopes',
      pair.scopes.map((row) => row.total),
    ),
    tallyTile(
      'Functions, by own samples',
      pair.functions.map((row) => row.own),
    ),
  );
}

/** @param {Cause[]} causes */
const causeLines = (causes) =>
  causes.map(({ name, short, size }) =>
    h(
      'div',
      { class: 'cause muted clip', title: name },
      `${signed(size, duration)} in `,
      h('span', { class: 'mono' }, short),
    ),
  );

/**
 * @template {{name: string, short?: string, own: Change}} Row
 * @param {DataSet} data @param {string} title @param {Row[]} rows @param {Format} format
 * @param {(row: Row) => Child} [explain]
 */
function movedCard(data, title, rows, format, explain) {
  const moved = [1, -1].flatMap((direction) => largestChanges(data, rows, direction));
  const largest = Math.max(...moved.map(({ own }) => Math.abs(own.size)));
  const lines = moved.map((row) =>
    h(
      'li',
      null,
      h(
        'div',
        { class: 'row' },
        h('strong', { class: 'grow clip', title: row.name }, row.short ?? row.name),
        h(
          'span',
          { class: 'muted number' },
          onBothSides(row.own) ? signedPercent(relative(row.own)) : row.own.verdict,
        ),
        h('span', { class: 'number amount' }, inVerdict(row.own, signed(row.own.size, format))),
        meter(Math.abs(row.own.size) / largest, row.own.size > 0 ? 'var(--bad)' : 'var(--good)'),
      ),
      explain?.(row),
    ),
  );
  return (
    rows.length > 0 &&
    card(
      title,
      'The largest changes in own time, each way.',
      moved.length ? h('ul', { class: 'moved' }, lines) : empty('Nothing moved by more than the noise.'),
    )
  );
}

/** @param {DataSet} data @param {Pair} pair */
export function whatMoved(data, pair) {
  return h(
    'div',
    { class: 'halves' },
    movedCard(data, 'Scopes that moved', pair.scopes, duration, (row) =>
      causeLines(row.causes.filter(({ path }) => path === row.path)),
    ),
    movedCard(data, 'Functions that moved', pair.functions, formatFor(pair.unit)),
  );
}

/** @template Row @param {(row: Row) => Change} of @param {Format} format @returns {Column<Row>[]} */
function changeColumns(of, format) {
  return [
    {
      label: 'Base',
      numeric: true,
      sort: (row) => of(row).before,
      cell: (row) => format(of(row).verdict === 'new' ? null : of(row).before),
    },
    {
      label: 'New',
      numeric: true,
      sort: (row) => of(row).after,
      cell: (row) => format(of(row).verdict === 'gone' ? null : of(row).after),
    },
    {
      label: 'Change',
      numeric: true,
      sort: (row) => of(row).size,
      cell: (row) => inVerdict(of(row), signed(of(row).size, format)),
    },
    {
      label: '%',
      numeric: true,
      sort: (row) => relative(of(row)),
      cell: (row) => inVerdict(of(row), signedPercent(relative(of(row)))),
    },
    {
      label: 'Noise',
      numeric: true,
      help: 'A change up to this size counts as the same',
      cell: (row) => h('span', { class: 'muted' }, noisePercent(of(row))),
    },
    { label: 'Verdict', sort: (row) => of(row).verdict, cell: (row) => verdictBadge(of(row)) },
  ];
}

/**
 * @template {{name: string}} Row
 * @param {string} subject
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
function searchableTable(subject, columns, rows) {
  const place = h('div', { class: 'changes' });
  const search = (/** @type {string} */ query) => {
    const matches = matcher(query);
    const found = rows.filter(({ name }) => matches(name));
    view.note({ [subject]: query });
    fill(place, found.length ? table(columns, found) : empty('No match'));
  };
  search(view.get(subject));
  return [searchBox(`Filter ${subject}`, view.get(subject), search), place];
}

/** @param {string} label @param {(scope: RunScope) => string} text @returns {Column<ScopeRow>} */
const sidesColumn = (label, text) => ({
  label,
  numeric: true,
  cell: ({ base, next }) => fromTo(base && text(base), next && text(next)),
});

/** @param {Pair} pair */
export function scopeChanges(pair) {
  if (!pair.scopes.length) return empty('These runs have no scopes that ended.');
  /** @type {Column<ScopeRow>[]} */
  const columns = [
    {
      label: 'Scope',
      sort: (row) => row.name,
      cell: (row) => [h('div', null, row.name), causeLines(row.causes)],
    },
    ...changeColumns((/** @type {ScopeRow} */ row) => row.total, duration),
    {
      label: 'Own',
      numeric: true,
      help: 'The change outside its phases',
      sort: (row) => row.own.size,
      cell: (row) => inVerdict(row.own, signed(row.own.size, duration)),
    },
    sidesColumn('Mean', (scope) => duration(scope.total_ns / scope.calls)),
    sidesColumn('Calls', (scope) => count(scope.calls)),
    ...(hasRanks(pair) ? [sidesColumn('Slowest rank', (scope) => count(scope.rank))] : []),
  ];
  return card(
    'Scopes',
    `Exact time${hasRanks(pair) ? ", on each one's slowest rank" : ''}. Under a changed scope are the sampled functions that explain it.`,
    searchableTable('scopes', columns, pair.scopes),
  );
}

/** @param {Pair} pair */
export function functionChanges(pair) {
  if (!pair.functions.length) return noFunctions(pair);
  const format = formatFor(pair.unit);
  /** @type {Column<FunctionChange>[]} */
  const columns = [
    {
      label: 'Function',
      sort: (row) => row.name,
      cell: (row) => h('span', { class: 'mono', title: row.name }, row.short),
    },
    ...changeColumns((/** @type {FunctionChange} */ row) => row.own, format),
    {
      label: 'With callees',
      numeric: true,
      sort: (row) => row.total.size,
      cell: ({ total }) => `${format(total.before)} → ${format(total.after)}`,
    },
    { label: 'Their verdict', sort: (row) => row.total.verdict, cell: (row) => verdictBadge(row.total) },
  ];
  const rows = [...pair.functions].sort(
    (a, b) =>
      Number(a.own.verdict === 'same') - Number(b.own.verdict === 'same') ||
      Math.abs(b.own.size) - Math.abs(a.own.size),
  );
  return card(
    'Functions',
    `Own samples${hasRanks(pair) ? ', per rank' : ''}, matched by name. Changes come before noise.`,
    searchableTable('functions', columns, rows),
  );
}
