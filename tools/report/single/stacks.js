// Weights on the stack tree, and the trees and rankings that they give.

import { lowerBound } from './packed.js';

/** @import { Fn, Profile } from './profile.js' */

/** @type {Fn} */
const NO_STACK = {
  id: 0,
  name: '[no stack caught]',
  short: '[no stack caught]',
  module: '',
  file: '',
  line: 0,
  flags: 2,
  aliases: '',
  own: false,
};

/** By node, for Weights.of. All NaN between calls. */
let scratch = new Float64Array();

/** The weight of some samples, by the node where each one's stack ends. */
export class Weights {
  /**
   * @param {Profile} profile
   * @param {ArrayLike<number>} nodes ascending @param {ArrayLike<number>} weights
   */
  constructor(profile, nodes, weights) {
    this.profile = profile;
    this.nodes = new Uint32Array(nodes);
    this.sums = new Float64Array(nodes.length + 1);
    for (let i = 0; i < nodes.length; i++) this.sums[i + 1] = this.sums[i] + weights[i];
    this.total = this.sums[nodes.length];
  }

  /**
   * The sum of some weights, whose nodes may come in any order, and more than once.
   * @param {Profile} profile @param {(add: (node: number, weight: number) => void) => void} each
   */
  static of(profile, each) {
    if (scratch.length < profile.tree.fn.length) scratch = new Float64Array(profile.tree.fn.length).fill(NaN);
    /** @type {number[]} */
    const touched = [];
    each((node, weight) => {
      if (Number.isNaN(scratch[node])) {
        touched.push(node);
        scratch[node] = weight;
      } else scratch[node] += weight;
    });
    const nodes = new Uint32Array(touched).sort();
    const weights = new Float64Array(nodes.length);
    for (let i = 0; i < nodes.length; i++) {
      weights[i] = scratch[nodes[i]];
      scratch[nodes[i]] = NaN;
    }
    return new Weights(profile, nodes, weights);
  }

  /** @param {number} node */
  self(node) {
    const i = lowerBound(this.nodes, node);
    return this.nodes[i] === node ? this.sums[i + 1] - this.sums[i] : 0;
  }

  /** @param {number} node */
  inclusive(node) {
    return (
      this.sums[lowerBound(this.nodes, this.profile.tree.end[node])] - this.sums[lowerBound(this.nodes, node)]
    );
  }

  /** @param {(node: number, weight: number) => void} visit */
  forEach(visit) {
    for (let i = 0; i < this.nodes.length; i++) visit(this.nodes[i], this.sums[i + 1] - this.sums[i]);
  }

  /** @param {Uint8Array} flags by node */
  where(flags) {
    return Weights.of(this.profile, (add) =>
      this.forEach((node, weight) => flags[node] && add(node, weight)),
    );
  }

  /**
   * Sums by a key, the heaviest total first. A node adds to a total only when none above it has the same key,
   * so recursion counts once.
   * @template K
   * @param {(node: number) => K | null} keyOf null leaves the node out
   */
  rank(keyOf) {
    const { end } = this.profile.tree;
    /** @type {Map<K, {key: K, self: number, total: number, countedTo: number}>} */
    const ranks = new Map();
    for (let node = 1, i = lowerBound(this.nodes, 1); i < this.nodes.length; ) {
      if (this.nodes[i] >= end[node]) {
        node = end[node];
        continue;
      }
      const key = keyOf(node);
      const sampled = this.nodes[i] === node;
      if (key !== null) {
        let rank = ranks.get(key);
        if (!rank) ranks.set(key, (rank = { key, self: 0, total: 0, countedTo: 0 }));
        if (sampled) rank.self += this.sums[i + 1] - this.sums[i];
        if (node >= rank.countedTo) {
          rank.countedTo = end[node];
          rank.total += this.sums[lowerBound(this.nodes, end[node], i)] - this.sums[i];
        }
      }
      i += Number(sampled);
      node++;
    }
    return [...ranks.values()].sort((a, b) => b.total - a.total || b.self - a.self);
  }

  /** The functions in which the stacks end, the heaviest first. */
  leaves() {
    const { functions, tree } = this.profile;
    const sums = new Float64Array(functions.length);
    this.forEach((node, weight) => {
      if (node) sums[tree.fn[node]] += weight;
    });
    const leaves = [{ fn: NO_STACK, self: this.self(0) }];
    sums.forEach((self, index) => self && leaves.push({ fn: functions[index], self }));
    return leaves.filter(({ self }) => self > 0).sort((a, b) => b.self - a.self);
  }

  /** By self weight. */
  functions() {
    const { functions, tree } = this.profile;
    return this.rank((node) => functions[tree.fn[node]]).sort((a, b) => b.self - a.self);
  }
}

/**
 * By its full name, or by the one that is shown.
 * @param {Fn} fn @param {(name: string) => boolean} matches
 */
export const isNamed = ({ name, short }, matches) => matches(name) || (short !== name && matches(short));

/**
 * By node: whether its stack holds a matching function.
 * @param {Profile} profile
 * @param {(name: string) => boolean} matches
 */
export function stacksMatching({ functions, tree }, matches) {
  const matching = functions.map((fn) => isNamed(fn, matches));
  const flags = new Uint8Array(tree.fn.length);
  for (let node = 1; node < flags.length; node++)
    flags[node] = flags[tree.parent[node]] | Number(matching[tree.fn[node]]);
  return flags;
}

/** What the two trees below share. */
export class Frame {
  /** @param {Weights} weights @param {Fn} fn */
  constructor(weights, fn) {
    this.weights = weights;
    this.fn = fn;
    this.key = fn === NO_STACK ? 'none' : fn.id;
    this.name = fn.short;
    this.value = 0;
    this.self = 0;
    /** @type {number[]} */
    this.nodes = [];
  }
}

/** A function under one chain of callers: the nodes that differ only in their lines. */
export class CallFrame extends Frame {
  /** @type {CallFrame[] | undefined} */
  #children;

  /** The outermost frames. @param {Weights} weights */
  static roots(weights) {
    const all = Object.assign(new CallFrame(weights, NO_STACK), { nodes: [0] });
    const self = weights.self(0);
    return self
      ? [...all.children(), Object.assign(new CallFrame(weights, NO_STACK), { value: self, self })]
      : all.children();
  }

  get inlined() {
    const { sites, tree } = this.weights.profile;
    return this.nodes.length > 0 && this.nodes.every((node) => sites.inlined[tree.site[node]]);
  }

  get restored() {
    const { sites, tree } = this.weights.profile;
    return this.nodes.length > 0 && this.nodes.every((node) => sites.restored[tree.site[node]]);
  }

  children() {
    if (this.#children) return this.#children;
    const { weights } = this;
    const {
      functions,
      tree: { end, fn },
    } = weights.profile;
    /** @type {Map<number, CallFrame>} */
    const byFunction = new Map();
    for (const parent of this.nodes) {
      for (let node = parent + 1, i = lowerBound(weights.nodes, node); weights.nodes[i] < end[parent]; ) {
        while (end[node] <= weights.nodes[i]) node = end[node];
        const child = byFunction.get(fn[node]) ?? new CallFrame(weights, functions[fn[node]]);
        byFunction.set(fn[node], child);
        child.nodes.push(node);
        child.value += weights.inclusive(node);
        child.self += weights.self(node);
        i = lowerBound(weights.nodes, end[node], i);
      }
    }
    return (this.#children = [...byFunction.values()]);
  }
}

/** A function above one chain of callees. Its children are its callers. */
export class CallerFrame extends Frame {
  /** @type {number[]} the weight that reached each of its nodes */
  #amounts = [];
  /** @type {CallerFrame[] | undefined} */
  #children;

  /** @param {Weights} weights @param {(add: (node: number, amount: number) => void) => void} each */
  static #group(weights, each) {
    const { functions, tree } = weights.profile;
    /** @type {Map<Fn, CallerFrame>} */
    const byFunction = new Map();
    each((node, amount) => {
      const fn = node ? functions[tree.fn[node]] : NO_STACK;
      let frame = byFunction.get(fn);
      if (!frame) byFunction.set(fn, (frame = new CallerFrame(weights, fn)));
      frame.nodes.push(node);
      frame.#amounts.push(amount);
      frame.value += amount;
    });
    return [...byFunction.values()];
  }

  /** The functions that were sampled. @param {Weights} weights */
  static roots(weights) {
    return CallerFrame.#group(weights, (add) => weights.forEach(add));
  }

  /** @returns {CallerFrame[]} */
  children() {
    const { parent } = this.weights.profile.tree;
    return (this.#children ??= CallerFrame.#group(this.weights, (add) =>
      this.nodes.forEach((node, i) => parent[node] && add(parent[node], this.#amounts[i])),
    ));
  }
}
