// A flame graph with zoom and search, over any tree. Only what can be seen is ever asked for.

import { BAR_INK, dimmedColours, nameHash, scrollingCanvas, themeValue, writeFitted } from './canvas.js';
import { fill, h, onResize } from './dom.js';
import { Crowd, Layout, zoomPath } from './flame_layout.js';
import { matcher, percent } from './format.js';
import { view } from './view.js';
import { hideTip, searchBox, showTip } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { Box, FlameNode } from './flame_layout.js' */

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
 * @property {(node: N) => boolean} [isSelected] such frames are outlined
 * @property {(node: N) => import('./view.js').Changes} [select] what else changes with a zoom to it
 * @property {Child} [controls] for the toolbar
 */

const ROW_PX = 20;
const ROWS_AHEAD = 60;
const MATCH_COLOUR = '#ff7ad9';

/** @param {{name: string}} node */
export function warmColour({ name }) {
  const hash = nameHash(name);
  return `hsl(${14 + hash * 34} ${84 + ((hash * 97) % 1) * 10}% ${68 + ((hash * 31) % 1) * 9}%)`;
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

/** @template {FlameNode<N>} N @param {FlameOptions<N>} options */
export function flameGraph({
  root,
  describe,
  colour = warmColour,
  searchName = (node) => node.name,
  matchedValue,
  actions,
  isSelected,
  select,
  controls,
}) {
  const layout = new Layout(root, view.get('zoom'), innerWidth);
  let focus = layout.zoomed;
  /** @type {((name: string) => boolean) | null} */
  let matches = null;
  const ink = themeValue('--ink');
  const dimmed = dimmedColours();
  const matched = h('span', { class: 'muted matched', role: 'status' });
  const status = h('div', { class: 'row status', 'aria-live': 'polite' });
  const reset = h(
    'button',
    { disabled: !layout.zoomed.parent, onclick: () => zoomTo(layout.rows[0][0]) },
    'Reset zoom',
  );

  /** The lines under a box's name. @param {Box<N>} box */
  const linesOf = ({ node }) =>
    node instanceof Crowd
      ? [`${percent(node.value / root.value)} together`, 'Each is too narrow to draw here. Click to zoom.']
      : describe(node);

  /** @param {N | Crowd<N>} node @returns {boolean} */
  const isMatch = (node) =>
    node instanceof Crowd
      ? node.members.some(isMatch)
      : Boolean(matches?.(node.name) || matches?.(searchName(node)));

  /** @param {CanvasRenderingContext2D} pen @param {Box<N>} box @param {number} y @param {number} widthPx */
  function paintBox(pen, box, y, widthPx) {
    const x = box.left * widthPx;
    const width = box.width * widthPx - (box.width * widthPx > 3 ? 1 : 0);
    const { node } = box;
    const found = matches && box.parent && isMatch(node);
    const dim = !found && (matches || box.depth < layout.zoomed.depth);
    const focused = box === focus && element.matches(':focus-visible');
    pen.fillStyle = found ? MATCH_COLOUR : dim || node instanceof Crowd ? dimmed.fill : colour(node);
    pen.beginPath();
    pen.roundRect(x, y, width, ROW_PX - 1, width > 6 ? 2.5 : 0);
    pen.fill();
    if (focused || (!(node instanceof Crowd) && isSelected?.(node))) {
      pen.strokeStyle = ink;
      pen.lineWidth = focused ? 2 : 1;
      pen.stroke();
    }
    pen.fillStyle = !found && (dim || node instanceof Crowd) ? dimmed.ink : BAR_INK;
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
    fill(
      status,
      h('strong', null, box.node.name),
      h('span', { class: 'muted grow' }, linesOf(box)[0]),
      !(box.node instanceof Crowd) && actions?.(box.node),
    );
    draw();
  }

  /** @param {Box<N>} box */
  function zoomTo(box) {
    view.go({ ...(!(box.node instanceof Crowd) && select?.(box.node)), zoom: zoomPath(box) });
  }

  /** @param {string} query */
  function search(query) {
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
    if (box) showTip(event, box.node.name, ...linesOf(box));
    else hideTip();
  });
  canvas.addEventListener('pointerleave', hideTip);
  canvas.addEventListener('click', (event) => {
    const box = boxAt(event);
    if (box) zoomTo(box);
  });
  element.addEventListener('keydown', (event) => {
    if (event.key === 'Enter') zoomTo(focus);
    else if (event.key === 'Escape') zoomTo(layout.rows[0][0]);
    else if (event.key.startsWith('Arrow')) focusOn(layout.neighbour(focus, event.key) ?? focus);
    else return;
    event.preventDefault();
  });
  element.addEventListener('focus', draw);

  focusOn(focus);
  onResize(element, () => focusOn(focus)); // it cannot scroll until it has a size
  search(view.get('search'));
  const toolbar = h(
    'div',
    { class: 'row' },
    searchBox('Search frames', view.get('search'), (query) => {
      view.note({ search: query });
      search(query);
    }),
    matched,
    h('span', { class: 'grow' }),
    controls,
    reset,
  );
  return h('div', { class: 'flame stack' }, toolbar, element, status);
}
