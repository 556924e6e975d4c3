// The ranked tree as a grid. Only the rows in sight are elements, so it scrolls at any size.

import { fill, h } from '../dom.js';
import { counted, printable } from '../format.js';
import { view } from '../view.js';
import { empty } from '../widgets.js';
import { clippedName } from './parts.js';
import { toFunction, toScope, toScopeNear } from './selection.js';

/** @import { RankColumn } from './columns.js' */
/** @import { Line, Row } from './rows.js' */
/** @import { Selection } from './selection.js' */

const ROW_PX = 26;
const SPARE_ROWS = 12;
const INDENT_PX = 14;
const DEEPEST_INDENT = 24;
const FOLDED_NAMES = 30;
const NAME_PX = 150;

// Kept over redraws, which each click causes.
let scrolledPx = 0;
let revealedKey = '';

/** @param {Row} row @param {boolean} sampled whether the weight is samples */
function badges({ kind, scope, frames, inclusive }, sampled) {
  /** @param {string} text @param {string} title */
  const badge = (text, title, tone = '') =>
    h('span', { class: `badge ${tone}`, title: printable(title) }, text);
  if (kind === 'function')
    return [
      frames.at(-1)?.inlined && badge('inlined', 'The compiler put it inside its caller'),
      frames.at(-1)?.restored &&
        badge('restored', 'The samples do not hold it, but the binary proves that it was there'),
    ];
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

/** A bar is what gives way in a narrow window. @param {RankColumn} column */
const trackOf = ({ widthPx, barPx = 0 }) => `minmax(${widthPx}px, ${widthPx + barPx}px)`;

export class Grid {
  /** @type {Line[]} */
  lines = [];
  selectedKey = '';
  /** @type {Map<number, HTMLElement>} by place */
  #drawn = new Map();

  /**
   * @param {Selection} selection @param {RankColumn[]} columns @param {string} sortId
   * @param {(line: Line) => void} onToggle
   */
  constructor(selection, columns, sortId, onToggle) {
    this.selection = selection;
    this.columns = columns;
    this.onToggle = onToggle;
    this.sampled = selection.profile.model.series[selection.series]?.unit === 'samples';
    /** The width below which a figure would be cut off. */
    this.leastPx = columns.reduce((sum, { widthPx }) => sum + widthPx, NAME_PX);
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
        style: { '--columns': `minmax(${NAME_PX}px, 1fr) ${columns.map(trackOf).join(' ')}` },
        onscroll: () => this.#drawVisible(),
        onkeydown: (event) => this.#press(event),
      },
      h('div', { class: 'line head', role: 'row', 'aria-rowindex': 1 }, headings),
      this.body,
    );
  }

  /** @param {Line[]} lines */
  show(lines) {
    this.lines = lines;
    this.#drawn.clear();
    this.body.style.height = `${lines.length * ROW_PX}px`;
    this.element.setAttribute('aria-rowcount', String(lines.length + 1));
    this.element.removeAttribute('aria-activedescendant');
    fill(
      this.body,
      !lines.length && h('div', { role: 'row' }, h('div', { role: 'gridcell' }, empty('Nothing matches.'))),
    );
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
        'aria-rowindex': place + 2,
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
        fn
          ? clippedName(fn, row.name, matched ? 'mark' : 'span')
          : h(matched ? 'mark' : 'span', { class: 'clip', title: printable(row.name) }, row.name),
        badges(row, this.sampled),
      ),
      columns.map((column) => h('div', { class: 'number', role: 'gridcell' }, column.cell(row))),
    );
  }

  /** @param {Line | undefined} line */
  #select(line, change = view.step) {
    if (!line) return;
    const { scope, kind, frames } = line.row;
    const frame = frames.at(-1);
    change({
      ...toScopeNear(this.selection, scope),
      own: Number(kind !== 'scope' && scope.children.length > 0),
      ...(frame && toFunction(frame.fn.id, frame.nodes[0])),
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
    else if (event.key === 'Escape') view.go(toScope(0));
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
