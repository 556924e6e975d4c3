// The rows of the ranking: operations, their phases, and then functions, as far as they are open.

import { rankOrder } from '../widgets.js';
import { lineage, subtree } from './profile.js';
import { CallFrame, isNamed, stacksMatching } from './stacks.js';

/** @import { Scope } from './profile.js' */
/** @import { Weights } from './stacks.js' */
/**
 * @typedef {object} Row
 * @property {string} key
 * @property {string} name
 * @property {Scope} scope itself, or the one that it is in
 * @property {'scope' | 'own' | 'function'} kind
 * @property {CallFrame[]} frames a function, after the callers that are folded into its row
 * @property {import('./types.js').Figures} figures
 * @property {number} inclusive
 * @property {number} self
 * @property {boolean} expandable
 *
 * @typedef {{row: Row, depth: number, open: boolean, matched: boolean}} Line
 * @typedef {{scope: Scope, node: number}} Place
 */

/** Past this many lines a filter opens no more rows by itself. */
const AUTO_OPEN_LINES = 1500;

/**
 * Where the selected function is in the ranking: at the node that was chosen, or else where it weighs most.
 * @param {import('./selection.js').Selection} selection
 * @returns {Place | null}
 */
export function placeOfFunction({ profile, slice, series, scope: selected, own, fn, node }) {
  if (!fn) return null;
  if (node && slice.weights(series, selected, true).inclusive(node)) return { scope: selected, node };
  const { functions, tree } = profile;
  let [place, most] = [/** @type {Place | null} */ (null), 0];
  for (const scope of own ? [selected] : subtree(selected)) {
    const weights = slice.weights(series, scope, true);
    const [heaviest] =
      weights.total > most ? weights.rank((at) => (functions[tree.fn[at]] === fn ? at : null)) : [];
    if (heaviest?.total > most) [place, most] = [{ scope, node: heaviest.key }, heaviest.total];
  }
  return place;
}

export class RowTree {
  /**
   * @param {import('./selection.js').Selection} selection
   * @param {((name: string) => boolean) | null} matches
   * @param {Place | null} place of the selected function, which is never folded into another's row
   */
  constructor({ profile, slice, series }, matches, place) {
    this.root = profile.root;
    this.ends = profile.tree.end;
    this.place = place;
    this.slice = slice;
    this.matches = matches;
    this.inclusive = slice.inclusive(series);
    this.own = (/** @type {Scope} */ scope) => slice.weights(series, scope, true);
    /** @type {Map<Scope, Weights>} the own samples whose stacks hold a match */
    this.matchingStacks = new Map();
    /** @type {Set<Scope | null>} */
    this.aboveMatch = new Set();
    if (!matches) return;
    const flags = stacksMatching(profile, matches);
    for (const scope of subtree(profile.root).reverse()) {
      const stacks = this.own(scope).where(flags);
      this.matchingStacks.set(scope, stacks);
      if (stacks.nodes.length) this.aboveMatch.add(scope);
      if (this.aboveMatch.has(scope) || matches(scope.name)) this.aboveMatch.add(scope.above);
    }
  }

  /** @param {Scope} scope @returns {boolean} */
  #present(scope) {
    if (!scope.calls && !scope.children.length) return Boolean(this.inclusive.get(scope.id));
    return (
      !this.slice.narrowed ||
      (!this.slice.timed && !this.slice.call) ||
      Boolean(this.slice.figures(scope).calls || this.inclusive.get(scope.id)) ||
      scope.children.some((child) => this.#present(child))
    );
  }

  /** @param {Scope} scope @returns {Row} */
  scopeRow(scope) {
    return {
      key: String(scope.id),
      name: scope.name,
      scope,
      kind: 'scope',
      frames: [],
      figures: this.slice.figures(scope),
      inclusive: this.inclusive.get(scope.id) ?? 0,
      self: this.own(scope).total,
      expandable: scope.children.length > 0 || this.own(scope).nodes.length > 0,
    };
  }

  /** @param {Scope} scope @returns {Row} */
  #ownRow(scope) {
    const { total, nodes } = this.own(scope);
    return {
      key: `${scope.id}o`,
      name: '(own)',
      scope,
      kind: 'own',
      frames: [],
      inclusive: total,
      self: total,
      figures: this.slice.figures(scope, true),
      expandable: nodes.length > 0,
    };
  }

  /**
   * A chain of only children with no samples of their own is one row.
   * @param {Scope} scope
   * @param {CallFrame} first
   * @returns {Row}
   */
  #functionRow(scope, first) {
    const frames = [first];
    let last = first;
    const standsOut = (/** @type {CallFrame} */ { fn, nodes }) =>
      (this.matches && isNamed(fn, this.matches)) ||
      (scope === this.place?.scope && nodes.includes(this.place.node));
    while (!last.self && last.children().length === 1 && !standsOut(last))
      frames.push((last = last.children()[0]));
    return {
      key: `${scope.id}f${first.nodes[0] ?? ''}`,
      name: last.name,
      scope,
      kind: 'function',
      frames,
      figures: {},
      inclusive: last.value,
      self: last.self,
      expandable: last.children().length > 0,
    };
  }

  /** @param {Row} row @returns {Row[]} */
  #children({ scope, kind, frames }) {
    if (kind === 'scope' && scope.children.length) {
      const phases = scope.children
        .filter((child) => this.#present(child))
        .map((child) => this.scopeRow(child));
      const own = this.#ownRow(scope);
      return own.expandable || own.figures.total_ns ? [...phases, own] : phases;
    }
    return (frames.at(-1)?.children() ?? CallFrame.roots(this.own(scope))).map((frame) =>
      this.#functionRow(scope, frame),
    );
  }

  /** @param {Row} row */
  #matched({ kind, name, frames }) {
    const fn = frames.at(-1)?.fn;
    if (!this.matches || kind === 'own') return false;
    return fn ? isNamed(fn, this.matches) : this.matches(name);
  }

  /**
   * The keys of the rows from the top down to the selected one.
   * @param {import('./selection.js').Selection} selection
   */
  pathTo({ scope: selected, own }) {
    const { scope, node } = this.place ?? { scope: selected, node: 0 };
    const keys = lineage(scope).map(({ id }) => String(id));
    const inOwn = scope.children.length > 0 && (own || node > 0);
    if (inOwn) keys.push(this.#ownRow(scope).key);
    /** @type {Row | undefined} */
    let row = inOwn ? this.#ownRow(scope) : this.scopeRow(scope);
    while (node && row && !row.frames.at(-1)?.nodes.includes(node)) {
      row = this.#children(row).find(({ frames }) =>
        frames[0].nodes.some((at) => at <= node && node < this.ends[at]),
      );
      if (row) keys.push(row.key);
    }
    return keys;
  }

  /** Whether a match lies under the row. @param {Row} row */
  #leadsToMatch(row) {
    const stacks = this.matchingStacks.get(row.scope);
    if (row.kind === 'scope') return this.aboveMatch.has(row.scope);
    if (row.kind === 'own') return Boolean(stacks?.nodes.length);
    return !this.#matched(row) && row.frames[0].nodes.some((node) => stacks?.inclusive(node));
  }

  /**
   * @param {(row: Row) => number | string | null} sortKey
   * @param {(row: Row, onPathToMatch: boolean) => boolean} isOpen
   */
  lines(sortKey, isOpen) {
    /** @type {Line[]} */
    const lines = [];
    /** @type {{row: Row, depth: number}[]} */
    const waiting = [];
    /** @param {Row} parent @param {number} depth @param {boolean} filtered */
    const queueChildren = (parent, depth, filtered) =>
      this.#children(parent)
        .filter((row) => !filtered || this.#matched(row) || this.#leadsToMatch(row))
        .sort((a, b) => rankOrder(sortKey(a), sortKey(b)) || b.inclusive - a.inclusive)
        .reverse()
        .forEach((row) => waiting.push({ row, depth }));

    queueChildren(this.scopeRow(this.root), 0, Boolean(this.matches));
    for (let next; (next = waiting.pop()); ) {
      const { row, depth } = next;
      const onPath = this.#leadsToMatch(row);
      const open = row.expandable && isOpen(row, onPath && lines.length < AUTO_OPEN_LINES);
      lines.push({ row, depth, open, matched: this.#matched(row) });
      if (open) queueChildren(row, depth + 1, onPath);
    }
    return lines;
  }
}
