// Pieces that several views share: amounts in a series' unit, links, findings and wait bars.

import { h } from '../dom.js';
import { bytes, count, duration, instant, percent, printable } from '../format.js';
import { view } from '../view.js';
import { empty, legend, link, notice, splitBar, tipped } from '../widgets.js';
import { pathName, threadName } from './profile.js';
import { TO_WHOLE, toCall, toFunction, toScope, toWeight } from './selection.js';

/** @import { Child } from '../dom.js' */
/** @import { Changes } from '../view.js' */
/** @import { Fn, Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Figure, Finding, Part, WaitPlace, Waits } from './types.js' */

const NS_IN = new Map([
  ['nanoseconds', 1],
  ['microseconds', 1e3],
  ['milliseconds', 1e6],
  ['seconds', 1e9],
]);
const TAB_OF_SECTION = new Map([
  ['blocked', 'waits'],
  ['libs', 'capture'],
]);

/** A figure of the heap that may rest on no more samples than this is marked as rough. */
const ROUGH_SAMPLES = 4;

/** @param {Figure | undefined} value @param {string} unit */
export function amount(value, unit) {
  const ns = NS_IN.get(unit);
  if (ns && typeof value === 'number') return duration(value * ns);
  return unit === 'bytes' ? bytes(value) : count(value);
}

/**
 * How to write a series' weights.
 * @param {Profile} profile @param {number} index @param {boolean} [thinned] they are sums of thinned samples
 */
export function unitsOf(profile, index, thinned = false) {
  const { name, unit, estimate } = profile.model.series[index] ?? { name: '', unit: 'samples' };
  const bare = !NS_IN.has(unit) && unit !== 'bytes';
  const coarsest = (estimate && unit === 'bytes' && profile.detail.memory?.coarsest_bytes) || 0;
  const isRough = (/** @type {number} */ value) => value <= ROUGH_SAMPLES * coarsest;
  const short = (/** @type {Figure | undefined} */ value) =>
    ((estimate || thinned) && value ? '≈' : '') +
    amount(value, unit) +
    (value && coarsest && isRough(value) ? '?' : '');
  const margin = (/** @type {number} */ value) =>
    !coarsest || thinned || isRough(value)
      ? ''
      : ` (within ${Math.ceil(200 * Math.sqrt(coarsest / value))}%)`;
  return {
    label: unit === 'samples' ? 'Samples' : name.replace(/^cpu|^./, (start) => start.toUpperCase()),
    short,
    long: (/** @type {number} */ value) =>
      `${short(value)}${margin(value)}${bare ? ` ${unit === 'count' ? name : value === 1 ? unit.replace(/s$/, '') : unit}` : ''}`,
  };
}

/** @param {Selection} selection */
export const scopeName = ({ scope, own }) => `${pathName(scope)}${own ? ' (own)' : ''}`;

/**
 * What narrows the selection's calls and samples, each with the changes that remove it.
 * @param {Selection} selection
 */
export function limitsOf({ profile, scope, slice: { range, thread, rank, call } }) {
  const stepNs = range ? (range.to - range.from) / 100 : 0;
  /** @type {({text: string, removal: Changes} | false | null)[]} */
  const limits = [
    range && {
      text: `${instant(range.from, stepNs)} – ${instant(range.to, stepNs)}`,
      removal: { from: 0, to: 0 },
    },
    rank !== null && { text: `rank ${rank}`, removal: { rank: '' } },
    thread > 0 && { text: threadName(profile, thread), removal: { thread: 0 } },
    call > 0 && {
      text: `One call, ${duration(profile.calls.duration_ns[call])}`,
      removal: { call: 0, scope: scope.id },
    },
  ];
  return limits.flatMap((limit) => limit || []);
}

/** A function's self and total weight in a selection. @param {Selection} selection @param {Fn} fn */
export function weightOf({ profile: { functions, tree }, weights }, fn) {
  return weights().rank((node) => (functions[tree.fn[node]] === fn ? fn : null))[0] ?? { self: 0, total: 0 };
}

/** @param {Profile} profile @param {Figure | undefined} id @param {string} text @param {Changes} [changes] */
export const scopeLink = (profile, id, text, changes = {}) =>
  id && profile.scopes.has(id) ? link({ ...toScope(id), tab: '', ...changes }, text) : text;

/**
 * @param {Profile} profile
 * @param {Figure | undefined} id @param {string | null} text @param {Changes} [changes]
 */
export const functionLink = (profile, id, text, changes = {}) =>
  id && profile.functionsById.has(id) ? link({ tab: 'calls', ...changes, ...toFunction(id) }, text) : text;

/** Links to the other views of a function, in the same series. @param {Selection} selection @param {Fn} fn */
export function functionActions({ profile, series, fn: selected }, fn) {
  const changes = { ...(fn !== selected && toFunction(fn.id)), ...toWeight(profile, series) };
  return (
    fn.id > 0 && [
      view.get('tab') !== 'calls' && link({ ...changes, tab: 'calls' }, 'Callers and callees'),
      profile.withLines.has(fn) && link({ ...changes, tab: 'source' }, 'Source lines'),
    ]
  );
}

/**
 * A function's name on one line. A qualified name that does not fit loses its start, as methods of one class
 * differ at the end.
 * @param {Fn} fn @param {Child} [shown] @param {'span' | 'mark'} [tag]
 */
export const clippedName = (fn, shown = fn.short, tag = 'span') =>
  h(
    tag,
    {
      class: `clip function-name ${fn.short.includes('::') ? 'qualified' : ''}`,
      title: printable([fn.name, whereIs(fn)].filter(Boolean).join(' · ')),
    },
    h('bdi', { dir: 'ltr' }, shown),
  );

/**
 * A list of names, each with a figure and a bar.
 * @param {[name: Child, figure: Child, bar: Child][]} items
 */
export const barList = (items) =>
  h(
    'ol',
    { class: 'bars' },
    items.map(([name, figure, bar]) =>
      h(
        'li',
        null,
        h(
          'div',
          { class: 'row' },
          h('span', { class: 'clip grow' }, name),
          h('span', { class: 'number' }, figure),
        ),
        bar,
      ),
    ),
  );

/** @param {Fn} fn */
export const whereIs = ({ module, file, line }) =>
  [module, file && (line ? `${file}:${line}` : file)].filter(Boolean).join(' · ');

/** A share as a bar and a percentage. @param {Figure} share @param {string} [colour] */
export const shareBar = (share, colour = 'var(--cpu)') =>
  h(
    'span',
    { class: 'share' },
    splitBar([[colour, share ?? 0]], 1),
    h('span', { class: 'number' }, percent(share)),
  );

/** No line may break between a number and its unit. @param {string} text */
const keepUnits = (text) => text.replace(/(\d) (%|[nµum]?s\b)/g, '$1\u00a0$2');

/**
 * A sentence of the model's, with its links. It is about the whole capture, so each link leaves the
 * selection.
 * @param {Profile} profile @param {Part[]} parts @param {number} [within] the scope that it is about
 */
export const sentence = (profile, parts, within = 0) =>
  parts.map(({ text, scope, function: fn, weight = '', section, instance }) => {
    if (section) return link({ tab: TAB_OF_SECTION.get(section) ?? section }, text);
    if (instance) return link({ ...TO_WHOLE, ...toCall(0, instance), tab: '' }, 'open it'); // its text is an id for the terminal
    if (fn) return functionLink(profile, fn, text, { ...TO_WHOLE, scope: within, weight });
    return scope ? scopeLink(profile, scope, text, { ...TO_WHOLE, scope }) : keepUnits(text);
  });

/** @param {Profile} profile @param {Finding[]} findings */
export function findingList(profile, findings) {
  return h(
    'ul',
    { class: 'findings' },
    findings.map(({ severity, parts, remedy }) =>
      h(
        'li',
        { class: severity },
        h('p', null, sentence(profile, parts)),
        remedy && h('p', { class: 'muted' }, remedy),
      ),
    ),
  );
}

/** @param {Waits} waits @returns {[colour: string, ns: Figure, label: string][]} */
const waitParts = (waits) => [
  ['var(--running)', waits.running_ns, 'Running'],
  ['var(--runnable)', waits.runnable_ns, 'Runnable'],
  ['var(--blocked)', waits.blocked_ns, 'Blocked'],
];

/** The three states, with their times when given. @param {Waits} [waits] */
export const waitLegend = (waits) =>
  legend(
    waitParts(waits ?? { running_ns: 0, runnable_ns: 0, blocked_ns: 0, unsampled_ns: 0 }).map(
      ([colour, ns, label]) => [colour, waits ? `${label} ${duration(ns)}` : label],
    ),
  );

/** As "lock 480 ms, I/O 12 ms". @param {Record<string, number> | null | undefined} blockedBy */
export const categoriesText = (blockedBy) =>
  Object.entries(blockedBy ?? {})
    .filter(([, ns]) => ns > 0)
    .map(([category, ns]) => `${category === 'io' ? 'I/O' : category} ${duration(ns)}`)
    .join(', ');

/** Nothing when a filter has made the running time unknown. @param {Waits | null | undefined} waits */
export function waitBar(waits) {
  if (!waits || waits.running_ns === null) return null;
  const parts = waitParts(waits);
  const whole = parts.reduce((sum, [, ns]) => sum + (ns ?? 0), 0);
  const lines = () => [
    `Active for ${duration(whole)}`,
    ...parts.map(([, ns, label]) => `${label} ${duration(ns)} (${percent(ns === null ? null : ns / whole)})`),
    categoriesText(waits.blocked_by) && `Blocked by: ${categoriesText(waits.blocked_by)}`,
    Boolean(waits.unsampled_ns) && `${duration(waits.unsampled_ns)} of the running time has no samples`,
  ];
  return h(
    'span',
    { class: 'waits', role: 'img', 'aria-label': lines().filter(Boolean).join(', '), ...tipped(lines) },
    splitBar(
      parts.map(([colour, ns]) => [colour, ns ?? 0]),
      whole,
    ),
  );
}

/** @param {Profile} profile @param {WaitPlace} place @param {Changes} [changes] for its links */
export function waitPlace(
  profile,
  {
    state,
    kind_label: kind,
    syscall,
    function: fn,
    name,
    from_function: fromFn,
    from,
    other,
    category,
    target,
    targets,
  },
  changes = {},
) {
  if (state === 'runnable') return ['Waiting for a CPU', other && `, taken by ${other}`];
  const blocked = { ...changes, ...toWeight(profile, profile.blocked) };
  return [
    functionLink(profile, fn, name, blocked),
    from && [' from ', functionLink(profile, fromFn, from, blocked)],
    target &&
      `, ${category === 'lock' ? 'for' : 'on'} ${target}${targets > 1 ? ` and ${targets - 1} more` : ''}`,
    other && `, woken by ${other}`,
    ' ',
    kind && h('span', { class: 'badge' }, syscall ? `${kind}: ${syscall}` : kind),
  ];
}

/** @param {Selection} selection */
export function caveats({ slice, series }) {
  const text = slice.caveats(series);
  return text && notice(text);
}

/** @param {Selection} selection */
export const noSamples = ({ profile }) =>
  empty(
    profile.model.series.length
      ? 'No native samples in this selection. That does not mean idle: it may have been short, or waiting.'
      : 'This capture has markers only, and no samples.',
  );
