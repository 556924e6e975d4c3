// The small parts that every view is made of.

import { fill, h } from './dom.js';
import { count } from './format.js';
import { view } from './view.js';

/** @typedef {import('./dom.js').Child} Child */

/** @param {Child} title @param {Child} howToRead one line @param {Child[]} body */
export function card(title, howToRead, ...body) {
  const heading = h('header', null, h('h2', null, title), howToRead && h('p', { class: 'muted' }, howToRead));
  return h('section', { class: 'card' }, heading, ...body);
}

/** @param {string} label @param {Child} value @param {Child} [note] */
export function tile(label, value, note) {
  return h(
    'div',
    { class: 'tile' },
    h('div', { class: 'label' }, label),
    h('div', { class: 'value' }, value),
    h('div', { class: 'muted' }, note),
  );
}

/** @param {Child[]} text */
export const notice = (...text) => h('p', { class: 'notice', role: 'note' }, ...text);

/** @param {Child[]} text */
export const empty = (...text) => h('p', { class: 'empty' }, ...text);

/** @param {number} share from 0 to 1 @param {string} [colour] */
export function meter(share, colour = 'var(--accent)') {
  return splitBar([[colour, share]], 1);
}

/**
 * Parts of a whole, side by side.
 * @param {[colour: string, amount: number, ...unknown[]][]} parts
 * @param {number} whole
 */
export function splitBar(parts, whole) {
  return h(
    'span',
    { class: 'meter' },
    parts.map(
      ([background, amount]) =>
        amount > 0 &&
        whole > 0 &&
        h('i', { style: { background, width: `${Math.min(amount / whole, 1) * 100}%` } }),
    ),
  );
}

/** @param {[colour: string, text: Child][]} entries */
export function legend(entries) {
  return h(
    'div',
    { class: 'legend' },
    entries.map(([background, text]) => h('span', null, h('i', { style: { background } }), text)),
  );
}

/** Names and values; a pair with no value is left out. @param {[name: string, value: Child][]} pairs */
export function facts(pairs) {
  return h(
    'dl',
    { class: 'facts' },
    pairs.map(([name, value]) => (value || value === 0) && [h('dt', null, name), h('dd', null, value)]),
  );
}

/**
 * A link to the current view with some changes.
 * @param {import('./view.js').Changes} changes
 * @param {Child[]} text
 */
export function link(changes, ...text) {
  const element = h('a', { href: view.href(changes), 'data-focus': JSON.stringify(changes) }, ...text);
  element.addEventListener('click', (event) => {
    // The view may have been noted since the link was made.
    element.href = view.href(changes);
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault(); // the browser would drop the focus
    view.go(changes);
  });
  return element;
}

/**
 * A choice of on or off, kept in the view under `key`.
 * @param {string} key @param {string} text @param {string} title
 */
export function toggle(key, text, title) {
  const on = Boolean(view.get(key));
  return h(
    'button',
    {
      class: 'switch',
      role: 'switch',
      title,
      'aria-checked': String(on),
      'data-focus': key,
      onclick: () => view.go({ [key]: on ? '' : 1 }),
    },
    text,
  );
}

/**
 * One of a few choices. The caller redraws it.
 * @param {string} label @param {[value: string, text: string][]} choices @param {string} current
 * @param {(value: string) => void} onChange
 */
export function segmented(label, choices, current, onChange) {
  return h(
    'div',
    { class: 'segmented', role: 'group', 'aria-label': label },
    choices.map(([value, text], index) =>
      h(
        'button',
        {
          'aria-pressed': String(value === current),
          'data-focus': `${label} ${index}`,
          onclick: () => onChange(value),
        },
        text,
      ),
    ),
  );
}

/** One of many choices. @type {(...options: Parameters<typeof segmented>) => HTMLElement} */
export function dropdown(label, choices, current, onChange) {
  return h(
    'select',
    { 'aria-label': label, 'data-focus': label, onchange: (event) => onChange(event.target.value) },
    choices.map(([value, text]) => h('option', { value, selected: value === current }, text)),
  );
}

/**
 * The "/" key goes to a view's first one.
 * @param {string} placeholder
 * @param {string} value
 * @param {(text: string) => void} onInput
 */
export function searchBox(placeholder, value, onInput) {
  return h('input', {
    type: 'search',
    placeholder,
    value,
    'aria-label': placeholder,
    'data-focus': placeholder,
    spellcheck: 'false',
    oninput: (event) => onInput(event.target.value),
  });
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string | null} [sort] numbers sort largest first, text from A
 * @property {boolean} [numeric]
 * @property {string} [help]
 */

/**
 * Largest number or first text first; what was not measured, last.
 * @param {number | string | null} a
 * @param {number | string | null} b
 */
export function rankOrder(a, b) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return typeof a === 'number' ? Number(b) - a : Number(a > String(b)) - Number(a < String(b));
}

const TABLE_PAGE = 100;

/**
 * The order that a table's key in the view asks for: a column's label, after a "-" when it is reversed.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {string} order
 */
function inOrder(columns, rows, order) {
  const column = columns.find(({ label }) => order === label || order === `-${label}`);
  const sort = column?.sort;
  if (!sort) return { column, sorted: rows };
  const reversed = order !== column.label;
  const numeric = typeof rows.map(sort).find((key) => key !== null) === 'number';
  return {
    column,
    direction: numeric === reversed ? 'ascending' : 'descending',
    sorted: [...rows].sort((a, b) => rankOrder(sort(a), sort(b)) * (reversed ? -1 : 1)),
  };
}

/**
 * A sortable table that shows more rows on request. Its order and length are in the view, under its name.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows @param {string} [name]
 */
export function table(columns, rows, name = columns[0].label) {
  const [orderKey, lengthKey] = ['order', 'rows'].map((key) => `${name.toLowerCase()}-${key}`);
  const body = h('tbody');

  /** @param {import('./view.js').Changes} changes */
  function draw(changes) {
    if (Object.keys(changes).length) view.note(changes);
    const { column, direction, sorted } = inOrder(columns, rows, view.get(orderKey));
    const shown = Math.max(Number(view.get(lengthKey)) || 0, TABLE_PAGE);
    const showMore = () => {
      draw({ [lengthKey]: shown * 4 });
      (body.rows[shown].querySelector('a') ?? element).focus({ preventScroll: true });
    };
    headings.forEach((heading, place) => {
      heading.ariaSort = (columns[place] === column && direction) || null;
    });
    fill(
      body,
      sorted.slice(0, shown).map((row) =>
        h(
          'tr',
          null,
          columns.map(({ numeric, cell }) => h('td', { class: numeric && 'number' }, cell(row))),
        ),
      ),
      shown < rows.length &&
        h(
          'tr',
          null,
          h(
            'td',
            { colspan: columns.length },
            h('button', { onclick: showMore }, `Show more (${count(shown)} of ${count(rows.length)} rows)`),
          ),
        ),
    );
  }

  const headings = columns.map(({ label, numeric, help, sort }) => {
    const resort = () => draw({ [orderKey]: view.get(orderKey) === label ? `-${label}` : label });
    return h(
      label ? 'th' : 'td',
      { class: numeric && 'number', title: help, scope: label ? 'col' : null },
      sort && label ? h('button', { onclick: resort }, label) : label,
    );
  });
  const element = h(
    'div',
    { class: 'table', tabindex: 0, 'data-focus': orderKey, 'data-scroll': `${view.get('tab')} ${name}` },
    h('table', null, h('thead', null, h('tr', null, headings)), body),
  );
  draw({});
  return element;
}

const tip = h('div', { class: 'tip', role: 'tooltip' });

/**
 * Shows a tooltip beside the pointer, a line for each child.
 * @param {{clientX: number, clientY: number}} at
 * @param {Child[]} lines
 */
export function showTip({ clientX, clientY }, ...lines) {
  fill(
    tip,
    lines.map((line) => line && h('div', null, line)),
  );
  document.body.append(tip);
  const left = Math.min(clientX + 14, innerWidth - tip.offsetWidth - 8);
  const top = clientY + 18 + tip.offsetHeight < innerHeight ? clientY + 18 : clientY - tip.offsetHeight - 10;
  tip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export const hideTip = () => tip.remove();

/** Props that give an element a tooltip. @param {() => Child[]} lines @returns {import('./dom.js').Props} */
export const tipped = (lines) => ({
  onpointermove: (event) => showTip(event, ...lines()),
  onpointerleave: hideTip,
});
