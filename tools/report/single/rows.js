// The rows of the ranking: operations, their phases, and then functions, as far as they are open.

import { rankOrder } from '../widgets.js';
import { subtree } from './profile.js';
import { CallFrame, stacksMatching } from './stacks.js';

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
 */

/** Past this many lines a filter opens no more rows by itself. */
const AUTO_OPEN_LINES = 1500;

export class RowTree {
  /**
   * @param {import('./selection.js').Selection} selection
   * @param {((name: string) => boolean) | null} matches
   */
  constructor({ profile, slice, series }, matches) {
    this.root = profile.root;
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
      !this.slice.timed ||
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
    const { own_ns: ownNs, own_waits: waits } = this.slice.figures(scope);
    const { total, nodes } = this.own(scope);
    const activeNs =
      waits && waits.running_ns !== null
        ? waits.running_ns + (waits.runnable_ns ?? 0) + waits.blocked_ns
        : null;
    return {
      key: `${scope.id}o`,
      name: '(own)',
      scope,
      kind: 'own',
      frames: [],
      inclusive: total,
      self: total,
      figures: { total_ns: ownNs, own_ns: ownNs, active_ns: activeNs, waits },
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
    while (!last.self && last.children().length === 1 && !this.matches?.(last.fn.name))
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
    return kind !== 'own' && Boolean(this.matches?.(frames.at(-1)?.fn.name ?? name));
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
