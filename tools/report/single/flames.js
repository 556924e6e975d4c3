// The flame graph of a selection: under its scopes, as plain stacks, or inverted.

import { h } from '../dom.js';
import { flameGraph } from '../flame.js';
import { duration, percent } from '../format.js';
import { view } from '../view.js';
import { card, empty, link, notice, segmented } from '../widgets.js';
import { functionColour, scopeColour } from './colours.js';
import { caveats, functionActions, noSamples, scopeName, unitsOf, whereIs } from './parts.js';
import { subtree } from './profile.js';
import { toFunction, toScopeNear, toWeight } from './selection.js';
import { CallerFrame, CallFrame, stacksMatching } from './stacks.js';

/** @import { Fn, Scope } from './profile.js' */
/** @import { Selection } from './selection.js' */
/**
 * @typedef {{key: number | string, name: string, value: number, children: () => Node[], fn?: Fn, scope?:
 *   Scope,
 *   self?: number, inlined?: boolean, restored?: boolean}} Node
 */

const HOW_TO_READ = {
  scopes: 'Callees hang under their callers, and those under their scopes.',
  stacks: 'Callees hang under their callers.',
  inverted: 'The top row is where the samples fell; under each function are its callers.',
};

/**
 * @param {Selection} selection
 * @param {Scope} scope
 * @param {Map<number, number>} inclusive
 * @returns {Node}
 */
function scopeNode(selection, scope, inclusive) {
  /** @type {Node[] | undefined} */
  let children;
  return {
    key: `s${scope.id}`,
    name: scope.name,
    value: inclusive.get(scope.id) ?? 0,
    scope,
    children: () =>
      (children ??= [
        ...scope.children.map((child) => scopeNode(selection, child, inclusive)),
        ...CallFrame.roots(selection.slice.weights(selection.series, scope, true)),
      ]),
  };
}

/** @param {Selection} selection @param {keyof typeof HOW_TO_READ} mode @returns {Node} */
function rootNode(selection, mode) {
  const { scope, slice, series, weights } = selection;
  if (mode === 'scopes') return scopeNode(selection, scope, slice.inclusive(series));
  const children = (mode === 'inverted' ? CallerFrame : CallFrame).roots(weights());
  return { key: '', name: scopeName(selection), value: weights().total, scope, children: () => children };
}

/**
 * The weight under a matching function, or under a matching scope when those are drawn.
 * @param {Selection} selection
 * @param {boolean} withScopes
 * @param {(name: string) => boolean} matches
 */
function matchedWeight({ profile, scope: root, own, slice, series }, withScopes, matches) {
  const flags = stacksMatching(profile, matches);
  const matched = new Set();
  let sum = 0;
  for (const scope of own ? [root] : subtree(root)) {
    const whole =
      withScopes && scope !== root && (matched.has(scope.above) || matches(scope.name)) && matched.add(scope);
    slice.weights(series, scope, true).forEach((node, weight) => {
      if (whole || flags[node]) sum += weight;
    });
  }
  return sum;
}

/** @param {Selection} selection @param {string} title @param {import('../dom.js').Child} [controls] */
export function flameCard(selection, title, controls) {
  const { profile, scope, own, series, slice } = selection;
  const { label, long } = unitsOf(profile, series, slice.estimates(series));
  /** @type {[keyof typeof HOW_TO_READ, string][]} */
  const modes = [
    ['stacks', 'Stacks'],
    ['inverted', 'Inverted'],
  ];
  if (scope.children.length && !own) modes.unshift(['scopes', 'By scope']);
  const [mode] = modes.find(([id]) => id === view.get('mode')) ?? modes[0];
  const root = rootNode(selection, mode);
  const waiting = [profile.blocked, profile.notIdle, profile.runnable].includes(series);
  const negative = profile.totals.weight.some(
    (weight, i) => weight < 0 && profile.totals.series[i] === series,
  );

  const graph = () =>
    flameGraph({
      root,
      describe: ({ value, self, fn, scope: of, inlined, restored }) => [
        `${long(value)}, ${percent(value / root.value)}${self ? `; self ${long(self)}` : ''}`,
        fn && fn.name !== fn.short && fn.name,
        fn &&
          `${inlined ? 'Inlined · ' : ''}${restored ? 'Restored, as it left by a tail call · ' : ''}${whereIs(fn)}`,
        of &&
          typeof slice.figures(of, own).total_ns === 'number' &&
          `Exact time ${duration(slice.figures(of, own).total_ns)}`,
      ],
      colour: (node) => (node.fn ? functionColour(node.fn, waiting) : scopeColour(node.scope ?? scope)),
      searchName: (node) => node.fn?.name ?? node.name,
      matchedValue: (matches) => matchedWeight(selection, mode === 'scopes', matches),
      actions: (node) =>
        node.fn
          ? functionActions(selection, node.fn)
          : node.scope &&
            node.scope !== scope &&
            link(toScopeNear(selection, node.scope), 'Select this scope'),
      isSelected: (node) => node.fn === selection.fn,
      select: (node) => ({ ...toFunction(node.fn?.id ?? 0), ...toWeight(profile, series) }),
      controls: [controls, segmented('Layout', modes, mode, (choice) => view.go({ mode: choice, zoom: '' }))],
    });
  const element = card(
    title,
    `${HOW_TO_READ[mode]} Width is the share of ${label === 'Samples' ? 'samples' : `“${profile.model.series[series]?.name}”`}, not time order. ${mode === 'scopes' ? 'Scopes are purple, the kernel' : 'The kernel is'} green. Click to zoom.`,
    caveats(selection),
    negative &&
      notice(
        'Some weights are negative, as in a difference of two profiles. Widths are sums, and a frame below zero is not drawn.',
      ),
    root.value > 0
      ? graph()
      : [
          h('div', { class: 'row' }, controls),
          waiting ? empty('No such waits in this selection.') : !negative && noSamples(selection),
        ],
  );
  element.classList.add('fills');
  return element;
}

/** @param {Selection} selection */
export const flameView = (selection) => flameCard(selection, 'Flame graph');
