// Places the boxes of a flame graph, a row at a time as they scroll into view.

import { counted } from './format.js';

/**
 * @template N
 * @typedef {object} FlameNode
 * @property {number | string} key tells it from its siblings, in the URL too
 * @property {string} name
 * @property {number} value its children's included
 * @property {() => N[]} children
 */

/**
 * Its left and width are shares of the graph's width.
 * @template {FlameNode<N>} N
 * @typedef {{node: N | Crowd<N>, parent: Box<N> | null, depth: number, left: number, width: number}} Box
 */

const NARROWEST_PX = 1;
/** A crowd that is still too fine when it fills the graph is cut into crowds of at least this many. */
const CROWD_PART = 100;

/** Siblings that are each too narrow to draw, in one box. @template {FlameNode<N>} N */
export class Crowd {
  /** @param {N[]} siblings the largest first @param {number} from @param {number} to */
  constructor(siblings, from, to) {
    this.members = siblings.slice(from, to);
    this.key = `~${from}-${to}`;
    this.name = counted(this.members.length, 'small frame');
    this.value = this.members.reduce((sum, { value }) => sum + value, 0);
  }
}

/** The largest first. @template {FlameNode<N>} N @param {N | Crowd<N>} node @returns {N[]} */
const childrenOf = (node) =>
  node instanceof Crowd
    ? node.members
    : node
        .children()
        .filter(({ value }) => value > 0)
        .sort((a, b) => b.value - a.value);

/** @template {FlameNode<N>} N @param {N | Crowd<N>} node @param {string} key from zoomPath */
function childWithKey(node, key) {
  const children = childrenOf(node);
  const [from, to] = (key.match(/^~(\d+)-(\d+)$/) ?? []).slice(1).map(Number);
  if (from < to && to <= children.length) return new Crowd(children, from, to);
  return children.find((child) => encoded(child.key) === key);
}

/** @param {number | string} key */
const encoded = (key) => encodeURIComponent(key).replaceAll('.', '%2E');

/** The way from the root to a box, for the URL. @template {FlameNode<N>} N @param {Box<N>} box */
export function zoomPath(box) {
  const keys = [];
  for (let at = box; at.parent; at = at.parent) keys.push(encoded(at.node.key));
  return keys.reverse().join('.');
}

/** @template {FlameNode<N>} N */
export class Layout {
  /** @param {N} root @param {string} zoom a zoomPath, followed as far as it leads @param {number} widthPx */
  constructor(root, zoom, widthPx) {
    /** @type {Box<N>} */
    this.zoomed = { node: root, parent: null, depth: 0, left: 0, width: 1 };
    this.rows = [[this.zoomed]];
    for (const key of zoom ? zoom.split('.') : []) {
      const node = childWithKey(this.zoomed.node, key);
      if (!node) break;
      this.zoomed = { node, parent: this.zoomed, depth: this.rows.length, left: 0, width: 1 };
      this.rows.push([this.zoomed]);
    }
    /** The least value that is drawn. */
    this.least = (this.zoomed.node.value * NARROWEST_PX) / widthPx;
  }

  /** @param {number} depth */
  row(depth) {
    while (this.rows.length <= depth && this.rows[this.rows.length - 1].length) {
      this.rows.push(this.rows[this.rows.length - 1].flatMap((box) => this.#boxesUnder(box)));
    }
    return this.rows[depth] ?? [];
  }

  /** The children that are wide enough, and then the rest in crowds. @param {Box<N>} parent */
  #nodesUnder(parent) {
    const inCrowd = parent.node instanceof Crowd;
    if (inCrowd && parent !== this.zoomed) return [];
    const children = childrenOf(parent.node);
    /** @type {(N | Crowd<N>)[]} */
    const nodes = children.filter(({ value }) => value >= this.least);
    const size = inCrowd ? Math.max(CROWD_PART, Math.ceil(children.length / CROWD_PART)) : children.length;
    for (let from = nodes.length; from < children.length; from += size)
      nodes.push(new Crowd(children, from, Math.min(from + size, children.length)));
    return nodes.filter(({ value }) => value >= this.least / 2);
  }

  /** @param {Box<N>} parent @returns {Box<N>[]} */
  #boxesUnder(parent) {
    let right = parent.left;
    return this.#nodesUnder(parent).map((node) => {
      const width = node.value / this.zoomed.node.value;
      right += width;
      return { node, parent, depth: parent.depth + 1, left: right - width, width };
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
