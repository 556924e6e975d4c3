// The figures at the top of the overview: the capture's, or the selection's.

import { h } from '../dom.js';
import { count, counted, duration, percent } from '../format.js';
import { legend, link, splitBar, tile } from '../widgets.js';
import { amount, limitsOf, scopeName, unitsOf, weightOf } from './parts.js';
import { isWhole } from './selection.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

/** @param {Profile} profile */
function warningsLink({ model: { quality } }) {
  const serious = quality.warnings.filter(({ severity }) => severity === 'warning').length;
  return link(
    { tab: 'capture' },
    h(
      'span',
      { class: `badge ${serious ? 'warn' : 'good'}` },
      serious ? counted(serious, 'warning') : 'No warnings',
    ),
  );
}

/** @param {Profile} profile */
function qualityTile(profile) {
  const { quality, scopes } = profile.model;
  const { total } = quality;
  const share = (/** @type {number | null} */ part) => percent(total && part !== null ? part / total : null);
  /** @type {[colour: string, amount: number, label: string][]} */
  const owners = [
    ['var(--running)', quality.attributed ?? 0, 'attributed'],
    ['var(--runnable)', quality.ambiguous ?? 0, 'ambiguous'],
    ['var(--neutral)', quality.unattributed ?? 0, 'unattributed'],
  ];
  const faults = [
    quality.lost !== null && `${count(quality.lost)} lost`,
    `${share(quality.truncated)} truncated`,
    `${share(quality.unresolved)} unresolved`,
  ];
  return h(
    'div',
    { class: 'tile quality' },
    h(
      'div',
      { class: 'row' },
      h('div', { class: 'label' }, 'Capture quality'),
      warningsLink(profile),
      h('span', { class: 'muted grow clip number' }, Boolean(total) && faults.filter(Boolean).join(' · ')),
    ),
    total && scopes.length
      ? [
          splitBar(owners, total),
          legend(owners.map(([colour, part, label]) => [colour, `${share(part)} ${label}`])),
        ]
      : h('p', { class: 'muted' }, total ? 'No scopes: the samples belong to no operation.' : 'No samples.'),
  );
}

/** @param {Selection} selection */
function timeTiles({ profile, slice, scope, own }) {
  if (!scope.above) {
    const operations = scope.children.filter(({ implicit }) => !implicit);
    const calls = operations.reduce((sum, each) => sum + (slice.figures(each).calls ?? 0), 0);
    const { from_ns: from, to_ns: to } = profile.model.capture;
    return [
      slice.range &&
        tile('Duration', duration(Math.min(slice.range.to, to) - Math.max(slice.range.from, from))),
      calls > 0 && tile('Operations', count(calls)),
    ];
  }
  const {
    calls,
    total_ns: totalNs,
    p50_ns: p50,
    p99_ns: p99,
    active_ns: activeNs,
    waits,
  } = slice.figures(scope, own);
  if (typeof totalNs !== 'number') return null;
  const many = (calls ?? 0) > 1;
  return [
    tile(own ? 'Own time' : 'Time', duration(totalNs)),
    many && tile('Calls', count(calls)),
    waits
      ? [
          // The three states add up to this, which is more than the time when several threads work for a call.
          duration(activeNs) !== duration(totalNs) && tile('Active', duration(activeNs)),
          tile('Running', duration(waits.running_ns)),
          tile('Runnable', duration(waits.runnable_ns)),
          tile('Blocked', duration(waits.blocked_ns)),
        ]
      : many && [tile('p50', duration(p50)), tile('p99', duration(p99))],
  ];
}

/** @param {Selection} selection */
function weightTiles(selection) {
  const { profile, series, slice, fn, weights } = selection;
  const { label, short } = unitsOf(profile, series, slice.estimates(series));
  if (!fn)
    return series >= 0 && tile(label === 'Samples' ? label : `${label} in stacks`, short(weights().total));
  const { self, total } = weightOf(selection, fn);
  return [
    tile(`${label}, total`, short(total)),
    tile(`${label}, self`, short(self)),
    tile('Share', percent(total / weights().total)),
  ];
}

/** @param {Selection} selection */
export function tiles(selection) {
  const { profile, fn, series } = selection;
  if (isWhole(selection) && !fn) {
    return h(
      'div',
      { class: 'tiles first' },
      profile.model.headline.map(({ label, value, unit }) =>
        tile(label, (profile.model.heap && unit === 'bytes' ? '≈' : '') + amount(value, unit)),
      ),
      series !== profile.model.weight && weightTiles(selection),
      qualityTile(profile),
    );
  }
  const names = [fn?.short, scopeName(selection), ...limitsOf(selection).map(({ text }) => text)];
  const [name, ...within] = names.filter(Boolean);
  return h(
    'div',
    { class: 'tiles first' },
    h(
      'div',
      { class: 'tile selected' },
      h('div', { class: 'label' }, 'Selection'),
      h('strong', { class: 'clip' }, name),
      h('div', { class: 'muted clip' }, within.join(' · ')),
    ),
    !fn && timeTiles(selection),
    weightTiles(selection),
    h(
      'div',
      { class: 'tile' },
      h('div', { class: 'label' }, 'Whole capture'),
      h('p', null, warningsLink(profile)),
    ),
  );
}
