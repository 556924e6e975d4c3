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
  verdictWord,
} from './figures.js';

/** @import { Child } from '../dom.js' */
/** @import { Column } from '../widgets.js' */
/** @import { Format } from './figures.js' */
/** @import { Cause, Change, FunctionChange, Pair, ScopeSide } from './pair.js' */
/** @typedef {Pair['scopes'][number]} ScopeRow */

/** @param {Pair} pair */
const onSlowestRank = ({ hasRanks }) => (hasRanks ? ', on the slowest rank' : '');

/** @param {Pair} pair */
const asRankMean = ({ hasRanks }) => (hasRanks ? ', mean over the ranks' : '');

/** @param {Pair} pair */
export const pairNotes = ({ comparison: { notes, caveat, confidence, reason } }) => [
  notes.map((note) => notice(note)),
  confidence !== 'sure' && !notes.includes(reason) && notice(h('strong', null, 'Inconclusive. '), reason),
  caveat && notice(caveat, ' To measure the noise, record five a side and use report BASE... --vs NEW...'),
];

/** @param {Pair} pair */
export const noFunctions = ({ base, next }) =>
  empty(
    [...base, ...next].some((run) => run.unit)
      ? 'The samples of these runs cannot be compared.'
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
    count(changes.filter(({ doubt, verdict: each }) => (doubt ? 'inconclusive' : each) === verdict).length);
  return (
    changes.length > 0 &&
    tile(
      label,
      ['slower', 'faster']
        .map((verdict) => `${having(verdict)} ${verdictWord(verdict, changes[0].ofBytes)}`)
        .join(', '),
      `${having('same')} the same, ${having('new')} new, ${having('gone')} gone` +
        (changes.some(({ doubt }) => doubt) ? `, ${having('inconclusive')} inconclusive` : ''),
    )
  );
}

/** @param {Pair} pair */
export function pairTiles(pair) {
  return h(
    'div',
    { class: 'tiles' },
    changeTile(`Wall time${onSlowestRank(pair)}`, pair.wall, duration),
    changeTile(`Sampled ${pair.base[0].series}${asRankMean(pair)}`, pair.sampled, formatFor(pair.unit)),
    tallyTile(
      `Scopes${onSlowestRank(pair)}`,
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
 * @param {string} title @param {Row[]} moved @param {Format} format
 * @param {(row: Row) => Child} [explain]
 */
function movedCard(title, moved, format, explain) {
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
        meter(
          Math.abs(row.own.size) / largest,
          row.own.doubt ? 'var(--warn)' : row.own.size > 0 ? 'var(--bad)' : 'var(--good)',
        ),
      ),
      explain?.(row),
    ),
  );
  return card(
    title,
    `The largest changes in own ${moved[0]?.own.ofBytes ? 'bytes' : 'time'}, each way.`,
    moved.length ? h('ul', { class: 'moved' }, lines) : empty('Nothing moved by more than the noise.'),
  );
}

/** @param {Pair} pair */
export function whatMoved(pair) {
  return h(
    'div',
    { class: 'halves' },
    pair.scopes.length > 0 &&
      movedCard(`Scopes that moved${onSlowestRank(pair)}`, pair.largestScopes, duration, (row) =>
        causeLines(row.causes.filter(({ path }) => path === row.path)),
      ),
    pair.functions.length > 0 &&
      movedCard(`Functions that moved${asRankMean(pair)}`, pair.largestFunctions, formatFor(pair.unit)),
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

/** @param {string} label @param {(scope: ScopeSide) => string} text @returns {Column<ScopeRow>} */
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
      cell: (row) => [
        h('div', null, row.name),
        causeLines(row.causes),
        row.total.doubt && h('div', { class: 'cause muted' }, row.total.doubt),
      ],
    },
    ...changeColumns((/** @type {ScopeRow} */ row) => row.total, duration),
    {
      label: 'Own',
      numeric: true,
      help: 'The change outside its phases',
      sort: (row) => row.own.size,
      cell: (row) => inVerdict(row.own, signed(row.own.size, duration)),
    },
    sidesColumn('Mean call', (scope) => duration(scope.meanNs)),
    sidesColumn('Calls', (scope) => count(scope.calls)),
    ...(pair.hasRanks
      ? [
          sidesColumn('Slowest rank', (scope) => count(scope.rank)),
          sidesColumn('Mean over the ranks', (scope) => duration(scope.rankMeanNs)),
        ]
      : []),
  ];
  return card(
    'Scopes',
    `Exact time${onSlowestRank(pair)}. Under a changed scope are the sampled functions that explain it.`,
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
  const leftOut = pair.comparison.functions_left_out;
  return card(
    'Functions',
    `Own samples${asRankMean(pair)}, matched by name. Changes come before noise.${leftOut ? ` The page leaves out ${count(leftOut)} more.` : ''}`,
    searchableTable('functions', columns, pair.functions),
  );
}
