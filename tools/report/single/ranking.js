// The ranking: which rows are open, their order and filter, and the controls for those.

import { fill, h, onResize } from '../dom.js';
import { counted, matcher } from '../format.js';
import { view } from '../view.js';
import { dropdown, notice, searchBox, segmented } from '../widgets.js';
import { columnSets, widened } from './columns.js';
import { Grid } from './grid.js';
import { caveats } from './parts.js';
import { hasMarkers } from './profile.js';
import { placeOfFunction, RowTree } from './rows.js';

/** @import { RankColumn } from './columns.js' */
/** @import { Row } from './rows.js' */
/** @import { Selection } from './selection.js' */

const FIRST_ROWS = 16;
const FEW_ROWS = 3;
const LEAST_OPEN_SHARE = 0.1;

/** @type {Pick<RankColumn, 'id' | 'label' | 'sort'>[]} */
const OTHER_ORDERS = [
  { id: 'name', label: 'Name', sort: (row) => row.name },
  {
    id: 'start',
    label: 'Start',
    sort: ({ figures }) => (typeof figures.start_ns === 'number' ? -figures.start_ns : null),
  },
];

/**
 * The keys of the rows that are open unless the user has closed them: as many as fit the first screen, phases
 * before functions, and the heaviest first.
 * @param {Selection} selection @param {RowTree} tree
 */
function openAtFirst({ profile }, tree) {
  const room = hasMarkers(profile) ? FIRST_ROWS : 2 * FIRST_ROWS;
  const least = (tree.inclusive.get(0) ?? 0) * LEAST_OPEN_SHARE;
  const keys = new Set();
  const tried = new Set();
  const list = () =>
    tree.lines(
      (row) => row.figures.total_ns ?? null,
      (row) => keys.has(row.key),
    );
  const hasPhases = (/** @type {Row} */ row) => row.kind === 'scope' && row.scope.children.length > 0;
  const recurs = (/** @type {Row} */ { frames }) =>
    frames
      .at(-1)
      ?.children()
      .some(({ fn }) => fn === frames.at(-1)?.fn);

  for (let lines = list(); lines.length < room && tried.size < 2 * room; ) {
    const closed = lines.map(({ row }) => row).filter((row) => row.expandable && !tried.has(row.key));
    const next =
      closed.find(hasPhases) ??
      closed
        .filter((row) => row.inclusive > least && !recurs(row))
        .sort((a, b) => b.inclusive - a.inclusive)[0];
    if (!next) break;
    tried.add(next.key);
    keys.add(next.key);
    const longer = list();
    if (longer.length <= room || lines.length <= FEW_ROWS) lines = longer;
    else keys.delete(next.key);
  }
  return keys;
}

/** @param {string} list a key of the view */
const keysIn = (list) => new Set(view.get(list).split('.').filter(Boolean));

/** @param {string[]} keys @param {boolean} open */
function noteOpen(keys, open) {
  const [from, to] = open ? ['closed', 'open'] : ['open', 'closed'];
  view.note({
    [from]: [...keysIn(from)].filter((key) => !keys.includes(key)).join('.'),
    [to]: [...new Set([...keysIn(to), ...keys])].join('.'),
  });
}

/**
 * The time that the bars are shares of: that of the outermost rows that have any.
 * @param {Selection['slice']} slice
 * @param {Row['scope']} scope
 * @returns {number}
 */
const wholeNs = (slice, scope) =>
  slice.figures(scope).total_ns ?? scope.children.reduce((sum, child) => sum + wholeNs(slice, child), 0);

/** @param {Selection} selection */
function howToRead({ profile, slice }) {
  if (!profile.model.scopes.length)
    return 'Each function is under its caller. Self leaves out what it calls.';
  if (slice.range) return 'Calls that touch the range count whole; samples are those inside it.';
  if (slice.thread) return 'Calls begun on this thread, and its samples.';
  if (slice.rank !== null) return 'Calls begun on this rank, and its samples.';
  return 'Times are exact; samples are a statistic. Rows open to phases, then functions. Other views follow the selection.';
}

/** @param {Selection} selection */
export function ranking(selection) {
  const { profile, slice } = selection;
  const place = placeOfFunction(selection);
  const unfiltered = new RowTree(selection, null, place);
  const sets = columnSets(selection, wholeNs(slice, profile.root), unfiltered.inclusive.get(0) ?? 0);
  const setName = sets.has(view.get('columns')) ? view.get('columns') : 'Summary';
  const allColumns = new Map(
    [...[...sets.values()].flat(), ...OTHER_ORDERS].map((column) => [column.id, column]),
  );
  // As in the terminal: a program's lifetime says little of its cost, for a shell outlives all that it runs.
  const firstOrder = (!hasMarkers(profile) && allColumns.get('samples')) || [...allColumns.values()][0];
  const order = allColumns.get(view.get('sort')) ?? firstOrder;
  const firstOpen = openAtFirst(selection, unfiltered);
  const shown = h('span', { class: 'muted grow clip', role: 'status' });
  let tree = unfiltered;

  function list() {
    const [opened, closed] = [keysIn('open'), keysIn('closed')];
    grid.show(
      tree.lines(
        order.sort,
        ({ key }, onPath) =>
          !closed.has(key) && (opened.has(key) || (tree.matches ? onPath : firstOpen.has(key))),
      ),
    );
    fill(
      shown,
      tree.matches && `${counted(grid.lines.filter(({ matched }) => matched).length, 'matching row')}`,
    );
  }

  /** Opens the rows above the last of these, and gives its key. @param {string[]} path */
  function reveal(path) {
    const closed = keysIn('closed');
    const hiding = path.slice(0, -1).filter((key) => !firstOpen.has(key) || closed.has(key));
    if (hiding.length) noteOpen(hiding, true);
    return path.at(-1) ?? '';
  }

  /** @param {string} query */
  function filter(query) {
    tree = query ? new RowTree(selection, matcher(query), place) : unfiltered;
    grid.selectedKey = reveal(tree.pathTo(selection));
    list();
  }

  const scopeRows = [...profile.scopes.values()].map((scope) => unfiltered.scopeRow(scope));
  const columns = (sets.get(setName) ?? []).map((column) => widened(column, scopeRows));
  const grid = new Grid(selection, columns, order.id, ({ row, open }) => {
    if (row.expandable) noteOpen([row.key], !open);
    list();
  });
  filter(view.get('filter'));
  onResize(grid.element, () => grid.restore());

  return h(
    'section',
    { class: 'card ranked', style: { '--least': `${grid.leastPx}px` } },
    h(
      'div',
      { class: 'row' },
      searchBox('Filter scopes and functions', view.get('filter'), (query) => {
        view.note({ filter: query, closed: '' });
        filter(query);
      }),
      shown,
      sets.size > 1 &&
        segmented(
          'Columns',
          [...sets.keys()].map((name) => [name, name]),
          setName,
          (name) => view.go({ columns: name }),
        ),
      dropdown(
        'Sort',
        [...allColumns.values()]
          .filter(({ id }) => id !== 'split')
          .map(({ id, label }) => [id, `By ${label.toLowerCase()}`]),
        order.id === 'split' ? 'blocked' : order.id,
        (sort) => view.go({ sort }),
      ),
    ),
    caveats(selection),
    !slice.timed && !slice.call && notice(profile.detail.thinned.calls),
    grid.element,
    h('p', { class: 'muted small clip' }, howToRead(selection)),
  );
}
