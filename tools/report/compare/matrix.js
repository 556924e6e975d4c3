// Rows against many columns, shaded red above a reference and blue below it.

import { fill, h } from '../dom.js';
import { count } from '../format.js';
import { hideTip, legend, showTip } from '../widgets.js';

/** @import { Child } from '../dom.js' */
/**
 * @typedef {object} Cell
 * @property {number} excess the share by which it is above the reference; negative when below
 * @property {string} text shown when there is room
 * @property {() => Child[]} tip
 * @property {() => void} [choose]
 *
 * @typedef {{label: Child, cell: (column: number) => Cell | null}} Row
 */

const MOST_COLUMNS = 128;
const MOST_WITH_TEXT = 16;
const MOST_HEADINGS = 16;
const ROWS_AT_FIRST = 40;
const DEEPEST_AT = 0.6;
const DEEPEST_PERCENT = 55; // text on it keeps a contrast of 4.5:1 in both themes

/** @param {number} excess */
function shade(excess) {
  const depth = Math.min(Math.abs(excess) / DEEPEST_AT, 1) ** 0.75;
  return `color-mix(in srgb, var(${excess > 0 ? '--above' : '--below'}) ${Math.round(depth * DEEPEST_PERCENT)}%, var(--track))`;
}

/** @param {string} below @param {string} level @param {string} above */
export const shadeLegend = (below, level, above) =>
  legend([
    [shade(-0.5), below],
    [shade(0), level],
    [shade(0.5), above],
  ]);

/**
 * Neighbours that share a column show their highest, so that one slow rank cannot vanish.
 * @param {Row} row
 * @param {number[]} columns
 */
function highestCell(row, columns) {
  return columns
    .map(row.cell)
    .reduce((best, cell) => (cell && (!best || cell.excess > best.excess) ? cell : best), null);
}

/** @param {Cell | null} cell @param {boolean} withText */
function cellElement(cell, withText) {
  if (!cell) return h('td', { class: 'muted' }, withText && '–');
  return h(
    'td',
    {
      class: cell.choose && 'choice',
      style: { background: shade(cell.excess) },
      onclick: cell.choose,
      onpointermove: (event) => showTip(event, ...cell.tip()),
      onpointerleave: hideTip,
    },
    withText && cell.text,
  );
}

/** @param {string} corner @param {Child[]} headings one for each column @param {Row[]} rows */
export function matrix(corner, headings, rows) {
  const perColumn = Math.ceil(headings.length / MOST_COLUMNS);
  const places = headings.map((_, i) => i);
  const columns = places.filter((i) => i % perColumn === 0).map((i) => places.slice(i, i + perColumn));
  const withText = columns.length <= MOST_WITH_TEXT;
  const perHeading = Math.ceil(columns.length / MOST_HEADINGS);
  const body = h('tbody');

  /** @param {number} shown */
  const draw = (shown) =>
    fill(
      body,
      rows.slice(0, shown).map((row) =>
        h(
          'tr',
          null,
          h('th', { scope: 'row' }, row.label),
          columns.map((column) => cellElement(highestCell(row, column), withText)),
        ),
      ),
      shown < rows.length &&
        h(
          'tr',
          null,
          h(
            'th',
            null,
            h(
              'button',
              { class: 'more', onclick: () => draw(shown * 4) },
              `Show more (${count(shown)} of ${count(rows.length)})`,
            ),
          ),
        ),
    );

  draw(ROWS_AT_FIRST);
  const head = h(
    'tr',
    null,
    h('th', null, corner),
    columns.map(
      (column, i) =>
        i % perHeading === 0 &&
        h('th', { scope: 'col', colspan: Math.min(perHeading, columns.length - i) }, headings[column[0]]),
    ),
  );
  const style = { '--columns': String(columns.length) };
  return h(
    'div',
    { class: 'table' },
    h('table', { class: withText ? 'matrix' : 'matrix dense', style }, h('thead', null, head), body),
    perColumn > 1 && h('p', { class: 'muted' }, `Each column shows the highest of ${perColumn}.`),
  );
}
