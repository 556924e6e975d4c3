// A flame graph with zoom and search, over any tree. Only what can be seen is ever asked for.

import { BAR_INK, nameHash, scrollingCanvas, themeValue, writeFitted } from './canvas.js';
import { fill, h } from './dom.js';
import { matcher, percent } from './format.js';
import { view } from './view.js';
import { hideTip, searchBox, showTip } from './widgets.js';

/** @typedef {import('./dom.js').Child} Child */

/**
 * @template N
 * @typedef {object} FlameNode
 * @property {number | string} key tells it from its siblings, in the URL too
 * @property {string} name
 * @property {number} value its children's included
 * @property {() => N[]} children
 */

/**
 * @template N
 * @typedef {object} FlameOptions
 * @property {N} root
 * @property {(node: N) => Child[]} describe the lines under its name in the tooltip
 * @property {(node: N) => string} [colour] a light one: the text on it is dark
 * @property {(matches: (name: string) => boolean) => number} [matchedValue] when quicker than a walk of the
 *   tree
 * @property {(node: N) => string} [searchName] when it is longer than the name that is drawn
 * @property {(node: N) => Child} [actions] links for the frame in focus
 * @property {Child} [controls] for the toolbar
 */

/**
 * @template N
 * @typedef {{node: N, parent: Box<N> | null, depth: number, left: number, width: number}} Box in shares of
 *   the width
 */

const ROW_PX = 20;
const NARROWEST_PX = 0.5;
const ROWS_AHEAD = 60;
const MATCH_COLOUR = '#ff7ad9';

/** @param {{name: string}} node */
export function warmColour({ name }) {
  const hash = nameHash(name);
  return `hsl(${14 + hash * 34} ${84 + ((hash * 97) % 1) * 10}% ${68 + ((hash * 31) % 1) * 9}%)`;
}

/** The rows of boxes under a zoomed one, laid out as they scroll into view. @template {FlameNode<N>} N */
class Layout {
  /** @param {N} root @param {string[]} zoomKeys @param {number} widthPx */
  constructor(root, zoomKeys, widthPx) {
    this.widthPx = widthPx;
    /** @type {Box<N>} */
    this.zoomed = { node: root, parent: null, depth: 0, left: 0, width: 1 };
    this.rows = [[this.zoomed]];
    for (const key of zoomKeys) {
      const node = this.zoomed.node.children().find((child) => String(child.key) === key);
      if (!node) break;
      this.zoomed = { node, parent: this.zoomed, depth: this.rows.length, left: 0, width: 1 };
      this.rows.push([this.zoomed]);
    }
  }

  /** @param {number} depth */
  row(depth) {
    while (this.rows.length <= depth && this.rows[this.rows.length - 1].length) {
      this.rows.push(this.rows[this.rows.length - 1].flatMap((box) => this.boxesUnder(box)));
    }
    return this.rows[depth] ?? [];
  }

  /** @param {Box<N>} parent @returns {Box<N>[]} */
  boxesUnder(parent) {
    const whole = this.zoomed.node.value;
    const visible = parent.node
      .children()
      .filter((node) => (node.value / whole) * this.widthPx >= NARROWEST_PX);
    let right = parent.left;
    return visible
      .sort((a, b) => b.value - a.value)
      .map((node) => {
        const box = { node, parent, depth: parent.depth + 1, left: right, width: node.value / whole };
        right += box.width;
        return box;
      });
  }

  /** Where an arrow key leads. @param {Box<N>} box @param {string} key */
  neighbour(box, key) {
    const row = this.row(box.depth);
    if (key === 'ArrowUp') return box.parent;
    if (key === 'ArrowDown') return this.row(box.depth + 1).find((child) => child.parent === box);
    return row[row.indexOf(box) + (key === 'ArrowLeft' ? -1 : 1)];
  }
}

/**
 * Nested matches count once.
 * @template {FlameNode<N>} N
 * @param {N} root
 * @param {(name: string) => boolean} matches
 */
function walkMatches(root, matches) {
  let sum = 0;
  const waiting = [...root.children()];
  for (let node; (node = waiting.pop()); ) {
    if (matches(node.name)) sum += node.value;
    else node.children().forEach((child) => waiting.push(child));
  }
  return sum;
}

/** @template {FlameNode<N>} N @param {Box<N>} box */
function zoomKeysOf(box) {
  const keys = [];
  for (let at = box; at.parent; at = at.parent)
    keys.push(encodeURIComponent(at.node.key).replaceAll('.', '%2E'));
  return keys.reverse().join('.');
}

function zoomKeysInView() {
  try {
    return view.get('zoom').split('.').map(decodeURIComponent);
  } catch {
    return []; // a mistyped link
  }
}

/** @template {FlameNode<N>} N @param {FlameOptions<N>} options */
export function flameGraph({
  root,
  describe,
  colour = warmColour,
  searchName = (node) => node.name,
  matchedValue,
  actions,
  controls,
}) {
  let layout = new Layout(root, zoomKeysInView(), innerWidth);
  let focus = layout.zoomed;
  /** @type {((name: string) => boolean) | null} */
  let matches = null;
  const ink = themeValue('--ink');
  const matched = h('span', { class: 'muted matched', role: 'status' });
  const status = h('footer', { class: 'row status', 'aria-live': 'polite' });
  const reset = h('button', { onclick: () => zoomTo(layout.rows[0][0]) }, 'Reset zoom');

  /** @param {CanvasRenderingContext2D} pen @param {Box<N>} box @param {number} y @param {number} widthPx */
  function paintBox(pen, box, y, widthPx) {
    const x = box.left * widthPx;
    const width = box.width * widthPx - (box.width * widthPx > 3 ? 1 : 0);
    const found = box.parent && matches?.(searchName(box.node));
    pen.globalAlpha = !found && (matches || box.depth < layout.zoomed.depth) ? 0.55 : 1;
    pen.fillStyle = found ? MATCH_COLOUR : colour(box.node);
    pen.beginPath();
    pen.roundRect(x, y, width, ROW_PX - 1, width > 6 ? 2.5 : 0);
    pen.fill();
    pen.globalAlpha = 1;
    if (box === focus && element.matches(':focus-visible')) {
      pen.strokeStyle = ink;
      pen.lineWidth = 2;
      pen.stroke();
    }
    pen.fillStyle = BAR_INK;
    writeFitted(pen, box.node.name, x + 5, y + ROW_PX / 2, width - 8);
  }

  const { element, canvas, draw } = scrollingCanvas('Flame graph', ({ pen, width, height, top }) => {
    const last = Math.ceil((top + height) / ROW_PX);
    for (let depth = Math.floor(top / ROW_PX); depth < last; depth++) {
      for (const box of layout.row(depth)) paintBox(pen, box, depth * ROW_PX - top, width);
    }
    layout.row(last + ROWS_AHEAD);
    return layout.rows.length * ROW_PX;
  });

  /** @param {Box<N>} box */
  function focusOn(box) {
    focus = box;
    const y = box.depth * ROW_PX;
    element.scrollTop = Math.min(y, Math.max(element.scrollTop, y + 4 * ROW_PX - element.clientHeight));
    reset.disabled = !layout.zoomed.parent;
    fill(
      status,
      h('strong', null, box.node.name),
      h('span', { class: 'muted grow' }, describe(box.node)[0]),
      actions?.(box.node),
    );
    draw();
  }

  /** @param {Box<N>} box */
  function zoomTo(box) {
    view.note({ zoom: zoomKeysOf(box) });
    layout = new Layout(root, zoomKeysInView(), innerWidth);
    hideTip();
    focusOn(layout.zoomed);
  }

  /** @param {string} query */
  function search(query) {
    view.note({ search: query });
    matches = query ? matcher(query) : null;
    const value = matches && (matchedValue ? matchedValue(matches) : walkMatches(root, matches));
    fill(matched, value !== null && (value ? `${percent(value / root.value)} matches` : 'No match'));
    draw();
  }

  /** @param {MouseEvent} event */
  function boxAt({ offsetX, offsetY }) {
    const x = offsetX / element.clientWidth;
    return layout
      .row(Math.floor((offsetY + element.scrollTop) / ROW_PX))
      .find((box) => x >= box.left && x < box.left + box.width);
  }

  canvas.addEventListener('pointermove', (event) => {
    const box = boxAt(event);
    canvas.style.cursor = box ? 'pointer' : '';
    if (box) showTip(event, box.node.name, ...describe(box.node));
    else hideTip();
  });
  canvas.addEventListener('pointerleave', hideTip);
  canvas.addEventListener('click', (event) => zoomTo(boxAt(event) ?? layout.zoomed));
  element.addEventListener('keydown', (event) => {
    if (event.key === 'Enter') zoomTo(focus);
    else if (event.key === 'Escape') zoomTo(layout.rows[0][0]);
    else if (event.key.startsWith('Arrow')) focusOn(layout.neighbour(focus, event.key) ?? focus);
    else return;
    event.preventDefault();
  });
  element.addEventListener('focus', draw);

  focusOn(focus);
  search(view.get('search'));
  const toolbar = h(
    'div',
    { class: 'row' },
    searchBox('Search frames', view.get('search'), search),
    matched,
    h('span', { class: 'grow' }),
    controls,
    reset,
  );
  return h('div', { class: 'flame stack' }, toolbar, element, status);
}
