// The first screen: the tiles, the ranking, and beside it the findings or the selected row.

import { h } from '../dom.js';
import { duration, percent } from '../format.js';
import { card, meter } from '../widgets.js';
import { hotFunctions, scopePanel } from './details.js';
import { functionPanel } from './functions.js';
import { barList, findingList, scopeLink, sentence } from './parts.js';
import { hasMarkers } from './profile.js';
import { ranking } from './ranking.js';
import { tiles } from './tiles.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

const FIRST_FINDINGS = 3;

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
    barList(
      hotspots.map(({ scope, kind, name, time_ns: ns, share, calls, per_call_ns: perCallNs, verdict }) => {
        const each = calls && calls > 1 ? `${duration(perCallNs)} a call` : '';
        return [
          [
            scopeLink(profile, scope, name, { own: Number(kind === 'own') }),
            kind === 'own' && h('span', { class: 'muted' }, ' (own)'),
          ],
          [duration(ns), h('span', { class: 'muted percent' }, percent(share))],
          [
            meter(share / hotspots[0].share, 'var(--series-0)'),
            h(
              'p',
              { class: 'muted small wraps' },
              each,
              verdict && [each && ' · ', sentence(profile, verdict.parts, scope ?? 0)],
            ),
          ],
        ];
      }),
    ),
  );
}

/** @param {Selection} selection */
function sidePanel(selection) {
  const { profile, scope, slice, fn } = selection;
  if (fn) return functionPanel(selection, fn);
  if (scope.above) return scopePanel(selection);
  if (slice.narrowed) return hotFunctions(selection);
  const marked = profile.model.hotspots.length > 0 && hasMarkers(profile);
  return [findingsCard(profile), marked && hotspotsCard(profile), hotFunctions(selection)];
}

/** @param {Selection} selection */
export const overview = (selection) => [
  tiles(selection),
  h(
    'div',
    { class: 'overview fills' },
    ranking(selection),
    h(
      'aside',
      { class: 'side', 'aria-label': 'Details', tabindex: 0, 'data-focus': 'details' },
      sidePanel(selection),
    ),
  ),
];
