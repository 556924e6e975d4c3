// The one selection that every tile, table and panel shows. It lives in the URL, and only this file reads it
// from there, so that no two views can understand a link differently.
//
//   scope, own    a row of the ranking; `own` leaves out its phases
//   call          one instance, by its id in the profile; the scope is then that call's, or one inside it
//   fn, node      a function; `node` says which of its rows in the ranking, if the reader chose one
//   weight        the series, by name
//   from, to      a range of time, in nanoseconds
//   thread, rank  whose samples and calls
//   own-code, fold-inlined    which frames the stacks keep
//   zoom          the flame graph's, which flame.js keeps

import { view } from '../view.js';
import { withFrames } from './frames.js';
import { lineage } from './profile.js';
import { Slice } from './slice.js';

/** @import { Changes } from '../view.js' */
/** @import { Fn, Profile, Scope } from './profile.js' */
/** @import { Bounds, Range } from './slice.js' */
/** @import { Weights } from './stacks.js' */
/**
 * @typedef {object} Selection
 * @property {Profile} profile with the frames that the switches keep
 * @property {Slice} slice the samples and calls that the range, thread, rank and call leave
 * @property {Scope} scope
 * @property {boolean} own
 * @property {Fn | null} fn
 * @property {number} node 0 unless it is one of the function's
 * @property {number} series -1 when there is none
 * @property {Range | null} window what the timeline shows; unlike the slice's range, it may be all the
 *   capture
 * @property {() => Weights} weights of the scope, in the slice
 */

/** @param {string} key */
const numberAt = (key) => Number(view.get(key)) || 0;

/** @type {{key: string, profile: Profile, slice: Slice} | undefined} a slice keeps its sums between views */
let latest;

/** @param {Profile} profile @param {Range | null} window */
function currentSlice(profile, window) {
  const { from_ns: from, to_ns: to } = profile.model.capture;
  const instance = numberAt('call');
  /** @type {Bounds} */
  const bounds = {
    range: window && (window.from > from || window.to < to) ? window : null,
    thread: numberAt('thread'),
    rank: /^\d+$/.test(view.get('rank')) ? numberAt('rank') : null,
    call: instance && Math.max(profile.calls.instance.indexOf(instance), 0),
  };
  const key = JSON.stringify(bounds);
  if (latest?.key !== key || latest.profile !== profile)
    latest = { key, profile, slice: new Slice(profile, bounds) };
  return latest.slice;
}

/** @param {Profile} profile @param {number} call */
function currentScope({ scopes, root, calls }, call) {
  const scope = scopes.get(numberAt('scope')) ?? root;
  const ofCall = call ? scopes.get(calls.scope[call]) : undefined;
  return !ofCall || lineage(scope).includes(ofCall) ? scope : ofCall;
}

/**
 * The same selection in another series.
 * @param {Omit<Selection, 'weights'>} selection @param {number} series
 */
export const inSeries = (selection, series) => ({
  ...selection,
  series,
  weights: () => selection.slice.weights(series, selection.scope, selection.own),
});

/** @param {Profile} recorded @returns {Selection} */
export function currentSelection(recorded) {
  const profile = withFrames(recorded, Boolean(view.get('own-code')), Boolean(view.get('fold-inlined')));
  const [from, to] = ['from', 'to'].map(numberAt);
  const window = to > from && Number.isFinite(to - from) ? { from, to } : null;
  const slice = currentSlice(profile, window);
  const scope = currentScope(profile, slice.call);
  const own = Boolean(view.get('own') && scope.above && scope.children.length);
  // A label such as [system code] has no id, so its node alone names it.
  const atNode = numberAt('node') > 0 && profile.functions[profile.tree.fn[numberAt('node')]];
  const node = atNode && atNode.id === numberAt('fn') ? numberAt('node') : 0;
  const fn = (node && atNode) || (profile.functionsById.get(numberAt('fn')) ?? null);
  const named = profile.model.series.findIndex(({ name }) => name === view.get('weight'));
  const series = named >= 0 ? named : (profile.model.weight ?? -1);
  return inSeries({ profile, slice, scope, own, fn, node, series, window }, series);
}

/** Whether nothing narrows the figures. @param {Selection} selection */
export const isWhole = ({ scope, slice }) => !scope.above && !slice.narrowed;

// ---- The changes that move the selection. Each clears whatever would no longer make sense. ----

/** @param {number} fn an id, or 0 for none @param {number} [node] @returns {Changes} */
export const toFunction = (fn, node = 0) => ({ fn, node });

/** All the calls of a scope, or one. @param {number} scope @param {number} [instance] @returns {Changes} */
export const toScope = (scope, instance = 0) => ({
  scope,
  call: instance,
  own: 0,
  ...toFunction(0),
  zoom: '',
});

/** One call, whole. @param {number} scope @param {number} instance @returns {Changes} */
export const toCall = (scope, instance) => ({ ...toScope(scope, instance), from: 0, to: 0 });

/**
 * A scope, still within the selected call if it is inside that; or within the call that holds the selected
 * one, if that is the scope's.
 * @param {Selection} selection @param {Scope} scope
 */
export function toScopeNear({ profile: { calls }, slice }, scope) {
  const inside = lineage(scope).some(({ id }) => id === calls.scope[slice.call]);
  let call = slice.call;
  while (call && !inside && calls.scope[call] !== scope.id) call = calls.up[call] && call - calls.up[call];
  return toScope(scope.id, call && calls.instance[call]);
}

/** @param {Profile} profile @param {number} series @returns {Changes} */
export const toWeight = ({ model }, series) => ({
  weight: series === model.weight ? '' : (model.series[series]?.name ?? ''),
});

/** @param {number} thread @returns {Changes} */
export const toThread = (thread) => ({ thread, rank: '', call: 0 });

/** Nothing selected. The weight and the switches stay. */
export const TO_WHOLE = { ...toCall(0, 0), ...toThread(0) };
