// The ranked tree as a grid. Only the rows in sight are elements, so it scrolls at any size.

import { fill, h, onResize } from '../dom.js';
import { counted, matcher, printable } from '../format.js';
import { view } from '../view.js';
import { dropdown, empty, notice, searchBox, segmented } from '../widgets.js';
import { columnSets, widened } from './columns.js';
import { caveats, whereIs } from './parts.js';
import { hasMarkers, lineage } from './profile.js';
import { RowTree } from './rows.js';

/** @import { RankColumn } from './columns.js' */
/** @import { Line, Row } from './rows.js' */
/** @import { Selection } from './selection.js' */

const ROW_PX = 26;
const SPARE_ROWS = 12;
const INDENT_PX = 14;
const DEEPEST_INDENT = 24;
const FOLDED_NAMES = 30;
const NAME_PX = 190;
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

// Kept over redraws, which each click causes.
let scrolledPx = 0;
let revealedKey = '';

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

/** @param {Row} row @param {boolean} sampled whether the weight is samples */
function badges({ kind, scope, frames, inclusive }, sampled) {
  /** @param {string} text @param {string} title */
  const badge = (text, title, tone = '') =>
    h('span', { class: `badge ${tone}`, title: printable(title) }, text);
  if (kind === 'function')
    return frames.at(-1)?.inlined && badge('inlined', 'The compiler put it inside its caller');
  return (
    kind === 'scope' && [
      scope.clock === 'lifecycle' &&
        badge('lifecycle', 'Detached: its time runs from begin to end, on no one thread'),
      Boolean(scope.unclosed) &&
        badge('unclosed', `${counted(scope.unclosed ?? 0, 'call')} never ended`, 'warn'),
      Boolean(scope.crossed) &&
        badge('crossed', `${counted(scope.crossed ?? 0, 'call')} overlapped another operation`, 'warn'),
      scope.lost_events &&
        badge('lost markers', 'Some of its tags, counters, results or enters are missing', 'warn'),
      sampled &&
        !inclusive &&
        badge('No native samples', 'That does not mean idle: it may have been short, or waiting'),
    ]
  );
}

/** The callers that share a function's row. @param {Row} row */
function foldedCallers({ frames }) {
  const names = frames.slice(0, -1).map(({ name }) => name);
  return (
    names.length > 0 &&
    h(
      'span',
      { class: 'callers', title: printable(names.slice(-FOLDED_NAMES).join(' › ')) },
      h('span', null, names[0]),
      names.length > 1 ? ' › … ›' : ' ›',
    )
  );
}

class Grid {
  /** @type {Line[]} */
  lines = [];
  /** @type {Map<number, HTMLElement>} by place */
  #drawn = new Map();

  /**
   * @param {Selection} selection @param {RankColumn[]} columns @param {string} sortId
   * @param {(line: Line) => void} onToggle
   */
  constructor(selection, columns, sortId, onToggle) {
    this.columns = columns;
    this.onToggle = onToggle;
    this.sampled = selection.profile.model.series[selection.series]?.unit === 'samples';
    const row = view.get('row');
    this.selectedKey = parseInt(row, 10) === selection.scope.id ? row : String(selection.scope.id);
    this.body = h('div', { class: 'body', role: 'rowgroup' });
    const headings = [{ id: 'name', label: 'Name', help: '' }, ...columns].map(({ id, label, help }) =>
      h(
        'div',
        {
          role: 'columnheader',
          title: help,
          'aria-sort': id === sortId && (id === 'name' ? 'ascending' : 'descending'),
        },
        h('button', { tabindex: -1, onclick: () => view.go({ sort: id }) }, label),
      ),
    );
    this.element = h(
      'div',
      {
        class: 'ranking',
        role: 'treegrid',
        tabindex: 0,
        'aria-label': 'Ranking',
        'data-focus': 'ranking',
        style: {
          '--columns': `minmax(0, 1fr) ${columns.map(({ widthPx }) => `${widthPx}px`).join(' ')}`,
          '--least': `${columns.reduce((sum, { widthPx }) => sum + widthPx, NAME_PX)}px`,
        },
        onscroll: () => this.#drawVisible(),
        onkeydown: (event) => this.#press(event),
      },
      h('div', { class: 'line head', role: 'row' }, headings),
      this.body,
    );
  }

  /** @param {Line[]} lines */
  show(lines) {
    this.lines = lines;
    this.#drawn.clear();
    this.body.style.height = `${lines.length * ROW_PX}px`;
    this.element.setAttribute('aria-rowcount', String(lines.length));
    fill(this.body, !lines.length && empty('Nothing matches.'));
    if (this.element.isConnected) this.#drawVisible();
  }

  /** Once it has a size: scrolls to where it was, and then as little as shows the selected row. */
  restore() {
    const y = this.lines.findIndex(({ row }) => row.key === this.selectedKey) * ROW_PX;
    const moved = this.selectedKey !== revealedKey && y >= 0;
    this.element.scrollTop = moved
      ? Math.min(y, Math.max(scrolledPx, y + 2.5 * ROW_PX - this.element.clientHeight))
      : scrolledPx;
    revealedKey = this.selectedKey;
    this.#drawVisible();
  }

  #drawVisible() {
    scrolledPx = this.element.scrollTop;
    const first = Math.max(Math.floor(scrolledPx / ROW_PX) - SPARE_ROWS, 0);
    const end = Math.min(
      Math.ceil((scrolledPx + this.element.clientHeight) / ROW_PX) + SPARE_ROWS,
      this.lines.length,
    );
    for (const [place, element] of this.#drawn) {
      if ((place < first || place >= end) && this.#drawn.delete(place)) element.remove();
    }
    for (let place = end - 1; place >= first; place--) {
      if (!this.#drawn.has(place))
        this.#drawn.set(
          place,
          this.body.insertBefore(this.#lineElement(place), this.#drawn.get(place + 1) ?? null),
        );
    }
  }

  /** @param {number} place */
  #lineElement(place) {
    const line = this.lines[place];
    const { row, depth, open, matched } = line;
    const fn = row.frames.at(-1)?.fn;
    const selected = row.key === this.selectedKey;
    if (selected) this.element.setAttribute('aria-activedescendant', `row-${row.key}`);
    // A function has no times, so its name takes their columns.
    const columns = fn ? this.columns.filter(({ ofSamples }) => ofSamples) : this.columns;
    const indent = `${Math.min(depth, fn ? DEEPEST_INDENT : DEEPEST_INDENT / 2) * INDENT_PX}px`;
    const span = 1 + this.columns.length - columns.length;
    const toggle = h('span', {
      class: 'toggle',
      onclick: (event) => {
        if (row.expandable) event.stopPropagation();
        this.onToggle(line);
      },
    });
    return h(
      'div',
      {
        id: `row-${row.key}`,
        class: `line ${row.kind} ${row.scope.kind}`,
        role: 'row',
        style: { top: `${place * ROW_PX}px` },
        'aria-level': depth + 1,
        'aria-rowindex': place + 1,
        'aria-selected': String(selected),
        'aria-expanded': row.expandable && String(open),
        onclick: () => (selected ? this.onToggle(line) : this.#select(line, view.go)),
      },
      h(
        'div',
        {
          class: 'name',
          role: 'gridcell',
          'aria-colspan': span,
          style: { 'padding-left': indent, 'grid-column': `span ${span}` },
        },
        toggle,
        foldedCallers(row),
        h(
          matched ? 'mark' : 'span',
          { class: 'clip', title: printable(fn ? `${fn.name} · ${whereIs(fn)}` : row.name) },
          row.name,
        ),
        badges(row, this.sampled),
      ),
      columns.map((column) => h('div', { class: 'number', role: 'gridcell' }, column.cell(row))),
    );
  }

  /** @param {Line | undefined} line */
  #select(line, change = view.step) {
    if (!line) return;
    const { row } = line;
    change({
      scope: row.scope.id,
      row: row.kind === 'scope' ? '' : row.key,
      fn: row.frames.at(-1)?.fn.id ?? 0,
      zoom: '',
    });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { lines } = this;
    const place = lines.findIndex(({ row }) => row.key === this.selectedKey);
    const line = lines[place];
    const page = Math.floor(this.element.clientHeight / ROW_PX) - 2;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (step) this.#select(lines[Math.max(Math.min(place + step, lines.length - 1), 0)]);
    else if (event.key === 'Escape') view.go({ scope: 0, row: '', zoom: '' });
    else if (!line) return;
    else if (event.key === 'Enter' || event.key === (line.open ? 'ArrowLeft' : 'ArrowRight'))
      this.onToggle(line);
    else if (event.key === 'ArrowRight') this.#select(lines[place + 1]);
    else if (event.key === 'ArrowLeft')
      this.#select(lines.findLast(({ depth }, other) => other < place && depth < line.depth));
    else return;
    event.preventDefault();
  }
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
  return 'Times are exact; samples are a statistic. Rows open to phases, then functions. Other views follow the selection.';
}

/** @param {Selection} selection */
export function ranking(selection) {
  const { profile, slice } = selection;
  const unfiltered = new RowTree(selection, null);
  const sets = columnSets(selection, wholeNs(slice, profile.root), unfiltered.inclusive.get(0) ?? 0);
  const setName = sets.has(view.get('columns')) ? view.get('columns') : 'Summary';
  const allColumns = new Map(
    [...[...sets.values()].flat(), ...OTHER_ORDERS].map((column) => [column.id, column]),
  );
  const order = allColumns.get(view.get('sort')) ?? [...allColumns.values()][0];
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

  /** @param {string} query */
  function filter(query) {
    tree = query ? new RowTree(selection, matcher(query)) : unfiltered;
    list();
  }

  const scopeRows = [...profile.scopes.values()].map((scope) => unfiltered.scopeRow(scope));
  const columns = (sets.get(setName) ?? []).map((column) => widened(column, scopeRows));
  const grid = new Grid(selection, columns, order.id, ({ row, open }) => {
    if (row.expandable) noteOpen([row.key], !open);
    list();
  });
  const hiding = lineage(selection.scope)
    .slice(0, -1)
    .map(({ id }) => String(id))
    .filter((key) => !firstOpen.has(key) || keysIn('closed').has(key));
  if (hiding.length) noteOpen(hiding, true);
  filter(view.get('filter'));
  onResize(grid.element, () => grid.restore());

  return h(
    'section',
    { class: 'card ranked' },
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
