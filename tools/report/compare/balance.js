// Load balance across a job's ranks, or the threads of one process.

import { h } from '../dom.js';
import { basename, count, duration, percent } from '../format.js';
import { view } from '../view.js';
import { card, link, meter, notice, segmented, table } from '../widgets.js';
import { signedPercent } from './figures.js';
import { matrix, shadeLegend } from './matrix.js';

/** @import { Child } from '../dom.js' */
/** @import { Column } from '../widgets.js' */
/** @import { Row } from './matrix.js' */
/** @import { Balance, BalanceRow, Spread } from './types.js' */

const WORDS = {
  ranks: { member: 'rank', waiting: 'In MPI', working: 'Without MPI', share: 'Share in MPI' },
  threads: { member: 'thread', waiting: 'Spinning', working: 'Without spinning', share: 'Share spinning' },
};
const MEMBERS_IN_A_CARD = 8;
const BASES = { durations: 'Time', visits: 'Time entered', samples: 'Sampled time' };

/** The overview, narrowed to one rank or thread. @param {Balance['members'][number]} member */
const toMember = ({ id, thread }) => ({ tab: '', call: 0, thread, rank: thread ? '' : String(id) });

/** @param {Balance['members'][number]} member */
const memberLink = (member, text = member.name) => link(toMember(member), text);

/** @param {Balance} balance */
const headings = ({ across, members }) =>
  members.map((member) =>
    memberLink(member, `${members.length > 8 ? '' : WORDS[across].member} ${member.id}`.trim()),
  );

/** @param {Balance} balance */
const anyWaiting = (balance) => balance.scopes.some((row) => row.waiting_share);

/**
 * One figure for each member, against their mean.
 * @param {Balance} balance
 * @param {string} name
 * @param {(number | null)[]} values
 * @param {(value: number) => string} format
 * @param {Child} [label]
 * @returns {Row}
 */
function againstMean({ members }, name, values, format, label = h('span', { title: name }, name)) {
  const known = values.flatMap((value) => value ?? []);
  const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
  return {
    label,
    cell(member) {
      const value = values[member];
      if (value === null) return null;
      const excess = mean > 0 ? value / mean - 1 : 0;
      const tip = () => [
        `${name}, ${members[member].name}`,
        `${format(value)}: ${signedPercent(excess)} against the mean of ${format(mean)}`,
      ];
      return { excess, text: format(value), tip, choose: () => view.go(toMember(members[member])) };
    },
  };
}

/**
 * @param {Balance} balance
 * @param {string} label
 * @param {string} help
 * @param {(row: BalanceRow) => Spread | null} of
 * @param {string} judgedBy
 * @returns {Column<BalanceRow>[]}
 */
function imbalanceColumns({ members }, label, help, of, judgedBy) {
  return [
    {
      label,
      help,
      numeric: true,
      sort: (row) => of(row)?.imbalance ?? null,
      cell: (row) =>
        h(
          'span',
          { class: row.imbalanced && row.judged_by === judgedBy && 'badge bad' },
          percent(of(row)?.imbalance),
        ),
    },
    {
      label: judgedBy === 'time' ? 'Slowest' : 'Busiest',
      cell: (row) => (of(row)?.max_ns && memberLink(members[of(row)?.slowest ?? 0])) || '–',
    },
  ];
}

/** @param {BalanceRow} row */
const savingNs = (row) => row[row.judged_by]?.saving_ns ?? null;

/** @param {BalanceRow} row */
const scopeLink = (row) => link({ scope: row.scope, call: 0, zoom: '' }, row.name);

/** @param {Balance} balance */
function spreadTable(balance) {
  const { share } = WORDS[balance.across];
  /**
   * @param {string} label
   * @param {(row: BalanceRow) => number | null} read
   * @param {string} [help]
   * @returns {Column<BalanceRow>}
   */
  const timeColumn = (label, read, help) => ({
    label,
    help,
    numeric: true,
    sort: read,
    cell: (row) => duration(read(row)),
  });
  /** @type {Column<BalanceRow>[]} */
  const waitingColumns = [
    {
      label: share,
      help: 'The share of its samples that only wait',
      numeric: true,
      sort: (row) => row.waiting_share,
      cell: (row) => percent(row.waiting_share),
    },
    ...imbalanceColumns(
      balance,
      'Work imbalance',
      'Max over mean, less one, of the samples that do not wait',
      (row) => row.work,
      'work',
    ),
  ];
  return table(
    [
      {
        label: 'Scope',
        sort: (row) => row.name,
        cell: (row) => [
          scopeLink(row),
          ' ',
          row.basis === 'samples' && h('span', { class: 'badge' }, 'sampled'),
        ],
      },
      timeColumn('Min', (row) => row.time.min_ns),
      timeColumn('Mean', (row) => row.time.mean_ns),
      timeColumn('Max', (row) => row.time.max_ns),
      ...imbalanceColumns(balance, 'Time imbalance', 'Max over mean, less one', (row) => row.time, 'time'),
      ...(anyWaiting(balance) ? waitingColumns : []),
      timeColumn(
        'Would save',
        savingNs,
        'Max less mean; where waiting hides that, of the samples that do not wait',
      ),
    ],
    balance.scopes,
  );
}

/** @param {Balance} balance */
function scopesByMember(balance) {
  const { member, waiting, working } = WORDS[balance.across];
  /** @type {[keyof BalanceRow['cells'], string][]} */
  const figures = [
    ['time_ns', 'Time'],
    ['work_ns', working],
    ['waiting_ns', waiting],
  ];
  const [figure] = figures.find(([key]) => key === view.get('figure') && anyWaiting(balance)) ?? figures[0];
  return card(
    `Scopes by ${member}`,
    `Each row is shaded against its own mean. Click a ${member} to narrow the page to it.`,
    h(
      'div',
      { class: 'row' },
      anyWaiting(balance) && segmented('Figure', figures, figure, (value) => view.go({ figure: value })),
      shadeLegend('below the mean', 'at it', 'above it'),
    ),
    matrix(
      'Scope',
      headings(balance),
      balance.scopes.map((row) =>
        againstMean(balance, row.name, row.cells[figure], duration, scopeLink(row)),
      ),
    ),
  );
}

/**
 * A scope's times, counters and hottest lines for each member.
 * @param {Balance} balance
 * @param {BalanceRow} row
 */
function memberBreakdown(balance, row) {
  const { member, waiting, working } = WORDS[balance.across];
  /** @type {[string, (number | null)[], (value: number) => string][]} */
  const figures = [[BASES[row.basis], row.cells.time_ns, duration]];
  if (row.waiting_share)
    figures.push([working, row.cells.work_ns, duration], [waiting, row.cells.waiting_ns, duration]);
  if (row.basis === 'durations') figures.push(['Calls', row.cells.calls, count]);
  for (const { name, values } of [...row.counters, ...row.events]) figures.push([name, values, count]);
  for (const { name, file, line, values } of row.lines)
    figures.push([file && line ? `${basename(file)}:${line} ${name}` : name, values, count]);
  const rows = figures.map(([name, values, format]) =>
    againstMean(
      balance,
      name,
      values.map((value, i) => (row.cells.time_ns[i] === null ? null : value)),
      format,
    ),
  );
  return card(
    `${row.name} by ${member}`,
    row.lines.length > 0 && 'The last rows are the samples on its hottest lines, outside its phases.',
    matrix('Figure', headings(balance), rows),
  );
}

/**
 * For a scope's details: the members with most of it.
 * @param {Balance | null} balance
 * @param {number} scope
 */
export function balanceCard(balance, scope) {
  const row = balance?.scopes.find((each) => each.scope === scope);
  if (!balance || !row) return null;
  const byWork = row.judged_by === 'work';
  const { imbalance, max_ns: maxNs } = row[row.judged_by] ?? row.time;
  const members = row.cells[byWork ? 'work_ns' : 'time_ns']
    .flatMap((ns, i) => (ns === null ? [] : { ns, member: balance.members[i] }))
    .sort((a, b) => b.ns - a.ns);
  return card(
    `By ${WORDS[balance.across].member}`,
    `${byWork ? WORDS[balance.across].working : BASES[row.basis]}; imbalance ${percent(imbalance)}`,
    balance.caveat && notice(balance.caveat),
    h(
      'ul',
      { class: 'moved' },
      members
        .slice(0, MEMBERS_IN_A_CARD)
        .map(({ member, ns }) =>
          h(
            'li',
            { class: 'row' },
            h('span', { class: 'clip grow' }, memberLink(member)),
            h('span', { class: 'number' }, duration(ns)),
            meter(ns / maxNs),
          ),
        ),
    ),
    link({ tab: 'balance' }, `All ${count(members.length)}, with counters and lines`),
  );
}

/**
 * @param {Balance} balance
 * @param {number} scope the one to break down, if it has a row
 * @param {boolean} narrowed by the page's filters
 */
export function balanceView(balance, scope, narrowed) {
  const { across, members, scopes, scope_count: all } = balance;
  const part = scopes.length < all ? ` The first ${count(scopes.length)} of ${count(all)} scopes.` : '';
  return [
    balance.caveat && notice(balance.caveat),
    narrowed && notice('Load balance covers the whole run, whatever time, rank, thread or call is selected.'),
    card(
      `Load balance across ${count(members.length)} ${across}`,
      `By the time that balancing would save. Choose a scope to break it down, below.${part}`,
      h('div', { class: 'runs' }, spreadTable(balance)),
    ),
    scopesByMember(balance),
    memberBreakdown(balance, scopes.find((row) => row.scope === scope) ?? scopes[0]),
  ];
}
