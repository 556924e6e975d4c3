// Pieces that several views share: amounts in a series' unit, links, findings and wait bars.

import { h } from '../dom.js';
import { bytes, count, duration, percent } from '../format.js';
import { view } from '../view.js';
import { empty, legend, link, notice, splitBar, tipped } from '../widgets.js';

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

/** @param {Figure | undefined} value @param {string} unit */
export function amount(value, unit) {
  const ns = NS_IN.get(unit);
  if (ns && typeof value === 'number') return duration(value * ns);
  return unit === 'bytes' ? bytes(value) : count(value);
}

/** How to write a series' weights. @param {Profile} profile @param {number} index */
export function unitsOf(profile, index) {
  const { name, unit, estimate } = profile.model.series[index] ?? { name: '', unit: 'samples' };
  const bare = !NS_IN.has(unit) && unit !== 'bytes';
  const short = (/** @type {Figure | undefined} */ value) =>
    (estimate && value ? '≈' : '') + amount(value, unit);
  return {
    label: unit === 'samples' ? 'Samples' : name.replace(/^cpu|^./, (start) => start.toUpperCase()),
    short,
    long: (/** @type {number} */ value) =>
      `${short(value)}${bare ? ` ${unit === 'count' ? name : value === 1 ? unit.replace(/s$/, '') : unit}` : ''}`,
  };
}

/** The changes that show a scope, or one call of it. @param {number} scope @param {number} [call] */
export const showScope = (scope, call = 0) => ({ scope, call, row: '', zoom: '' });

/** @param {Profile} profile @param {Figure | undefined} id @param {string} text */
export const scopeLink = (profile, id, text) =>
  id && profile.scopes.has(id) ? link({ ...showScope(id), tab: '' }, text) : text;

/**
 * @param {Profile} profile
 * @param {Figure | undefined} id
 * @param {string | null} text
 * @param {import('../view.js').Changes} [changes]
 */
export const functionLink = (profile, id, text, changes = {}) =>
  id && profile.functionsById.has(id) ? link({ tab: 'calls', fn: id, ...changes }, text) : text;

/** Links to the other views of a function, in the same series. @param {Selection} selection @param {Fn} fn */
export function functionActions({ profile, series }, fn) {
  const changes = {
    fn: fn.id,
    weight: series === profile.model.weight ? '' : profile.model.series[series].name,
  };
  return (
    fn.id > 0 && [
      view.get('tab') !== 'calls' && link({ ...changes, tab: 'calls' }, 'Callers and callees'),
      profile.withLines.has(fn) && link({ ...changes, tab: 'source' }, 'Source lines'),
    ]
  );
}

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

/** @param {Profile} profile @param {Part} part */
function partOf(profile, { text, scope, function: fn, section }) {
  if (section) return link({ tab: TAB_OF_SECTION.get(section) ?? section }, text);
  return fn
    ? functionLink(profile, fn, text, showScope(0))
    : scopeLink(profile, scope, scope ? text : keepUnits(text));
}

/** @param {Profile} profile @param {Finding[]} findings */
export function findingList(profile, findings) {
  return h(
    'ul',
    { class: 'findings' },
    findings.map(({ severity, parts, remedy }) =>
      h(
        'li',
        { class: severity },
        h(
          'p',
          null,
          parts.map((part) => partOf(profile, part)),
        ),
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

/** Nothing when a filter has made the running time unknown. @param {Waits | null | undefined} waits */
export function waitBar(waits) {
  if (!waits || waits.running_ns === null) return null;
  const parts = waitParts(waits);
  const whole = parts.reduce((sum, [, ns]) => sum + (ns ?? 0), 0);
  const lines = () => [
    `Active for ${duration(whole)}`,
    ...parts.map(([, ns, label]) => `${label} ${duration(ns)} (${percent(ns === null ? null : ns / whole)})`),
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

/** @param {Profile} profile @param {WaitPlace} place */
export function waitPlace(
  profile,
  { state, kind, syscall, function: fn, name, from_function: fromFn, from, other },
) {
  if (state === 'runnable') return ['Waiting for a CPU', other && `, taken by ${other}`];
  const blocked = { weight: 'blocked' };
  return [
    functionLink(profile, fn, name, blocked),
    from && [' from ', functionLink(profile, fromFn, from, blocked)],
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
