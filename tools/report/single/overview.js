// The first screen: headline figures, capture quality, the ranking, and the findings or the selected row.

import { h } from '../dom.js';
import { count, counted, duration, percent } from '../format.js';
import { view } from '../view.js';
import { card, legend, link, meter, splitBar, tile } from '../widgets.js';
import { hotFunctions, scopePanel } from './details.js';
import { functionPanel } from './functions.js';
import { amount, findingList, functionLink, scopeLink, showScope } from './parts.js';
import { hasMarkers } from './profile.js';
import { ranking } from './ranking.js';

/** @import { Profile } from './profile.js' */

const FIRST_FINDINGS = 3;

/** @param {Profile} profile */
function qualityTile({ model: { quality, scopes } }) {
  const { total, warnings } = quality;
  const serious = warnings.filter(({ severity }) => severity === 'warning').length;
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
      link(
        { tab: 'capture' },
        h(
          'span',
          { class: `badge ${serious ? 'warn' : 'good'}` },
          serious ? counted(serious, 'warning') : 'No warnings',
        ),
      ),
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

/** What may mislead comes first. @param {Profile} profile */
function findingsCard(profile) {
  const findings = [...profile.model.quality.warnings, ...profile.model.findings];
  const rest = findings.slice(FIRST_FINDINGS);
  return (
    findings.length > 0 &&
    card(
      'Findings',
      null,
      findingList(profile, findings.slice(0, FIRST_FINDINGS)),
      rest.length > 0 &&
        h('details', null, h('summary', null, `${rest.length} more`), findingList(profile, rest)),
    )
  );
}

/** @param {Profile} profile */
function hotspotsCard(profile) {
  const { hotspots } = profile.model;
  return card(
    'Hotspots',
    'Where the time itself goes, largest first.',
    h(
      'ol',
      { class: 'bars' },
      hotspots.map(
        ({ scope, kind, name, time_ns: ns, share, calls, per_call_ns: perCallNs, functions: [hottest] }) =>
          h(
            'li',
            null,
            h(
              'div',
              { class: 'row' },
              h(
                'span',
                { class: 'clip grow' },
                scopeLink(profile, scope, name),
                kind === 'own' && h('span', { class: 'muted' }, ' (own)'),
              ),
              h('span', { class: 'number' }, duration(ns)),
              h('span', { class: 'number muted percent' }, percent(share)),
            ),
            meter(share / hotspots[0].share, 'var(--series-0)'),
            h(
              'p',
              { class: 'muted small clip' },
              calls && calls > 1 ? `${duration(perCallNs)} a call` : '',
              hottest && [
                calls && calls > 1 ? ' · ' : '',
                `${percent(hottest.share)} of samples in `,
                functionLink(profile, hottest.function, hottest.name, showScope(scope ?? 0)),
              ],
            ),
          ),
      ),
    ),
  );
}

/** @param {import('./selection.js').Selection} selection */
function sidePanel(selection) {
  const { profile, scope, slice } = selection;
  const fn = view.get('row').startsWith(`${scope.id}f`) && profile.functionsById.get(Number(view.get('fn')));
  if (fn) return functionPanel(selection, fn);
  if (scope.above) return scopePanel(selection);
  if (slice.narrowed) return hotFunctions(selection);
  const marked = profile.model.hotspots.length > 0 && hasMarkers(profile);
  return [findingsCard(profile), marked && hotspotsCard(profile), hotFunctions(selection)];
}

/** @param {import('./selection.js').Selection} selection */
export function overview(selection) {
  const { profile } = selection;
  return [
    h(
      'div',
      { class: 'tiles' },
      profile.model.headline.map(({ label, value, unit }) => tile(label, amount(value, unit))),
      qualityTile(profile),
    ),
    h(
      'div',
      { class: 'split fills' },
      ranking(selection),
      h('aside', { class: 'side', 'aria-label': 'Details' }, sidePanel(selection)),
    ),
  ];
}
