// Time off the CPU: how each scope's time splits, and a flame graph of where it was blocked.

import { h } from '../dom.js';
import { duration } from '../format.js';
import { view } from '../view.js';
import { card, link, notice, segmented } from '../widgets.js';
import { barList, waitsCard } from './details.js';
import { flameCard } from './flames.js';
import { showScope, waitBar, waitLegend } from './parts.js';
import { pathName, subtree } from './profile.js';

const MOST_SCOPES = 30;
const INHERITED_NOTE =
  'Unlike the bars, the graph also counts the threads and processes that a scope started.';

/** @param {import('./profile.js').Scope} scope */
function splitCard(scope) {
  const waitingNs = (/** @type {typeof scope} */ { waits }) =>
    (waits?.blocked_ns ?? 0) + (waits?.runnable_ns ?? 0);
  const inside = subtree(scope)
    .slice(1)
    .filter(waitingNs)
    .sort((a, b) => waitingNs(b) - waitingNs(a));
  return (
    inside.length > 0 &&
    card(
      'Time spent waiting',
      'The longest first. A bar is the whole of a scope’s active time.',
      waitLegend(),
      barList(
        inside
          .slice(0, MOST_SCOPES)
          .map((each) => [
            link(showScope(each.id), pathName(each)),
            duration(waitingNs(each)),
            waitBar(each.waits),
          ]),
      ),
      inside.length > MOST_SCOPES &&
        h(
          'p',
          { class: 'muted small' },
          `${MOST_SCOPES} of ${inside.length} scopes; the ranking has them all.`,
        ),
    )
  );
}

/** @param {import('./selection.js').Selection} selection */
export function waitsView(selection) {
  const { profile, scope, slice } = selection;
  const series =
    view.get('state') === 'runnable' && profile.runnable >= 0 ? profile.runnable : profile.blocked;
  const states =
    Boolean(profile.model.series[profile.runnable]?.total) &&
    segmented(
      'State',
      [
        ['', 'Blocked'],
        ['runnable', 'Runnable'],
      ],
      series === profile.blocked ? '' : 'runnable',
      (state) => view.go({ state, zoom: '' }),
    );
  const note = profile.model.capture.waits_note;
  return h(
    'div',
    { class: 'split fills' },
    flameCard(
      { ...selection, series, weights: () => slice.weights(series, scope, false) },
      'Off-CPU flame graph',
      states,
    ),
    h(
      'aside',
      { class: 'side' },
      slice.narrowed && notice('These bars cover every call, whatever range, thread or call is selected.'),
      waitsCard(profile, scope),
      splitCard(scope),
      h('p', { class: 'muted small' }, note, ' ', INHERITED_NOTE),
    ),
  );
}
