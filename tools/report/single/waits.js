// Time off the CPU: how each scope's time splits, and a flame graph of where it was blocked.

import { h } from '../dom.js';
import { duration } from '../format.js';
import { view } from '../view.js';
import { card, link, notice, segmented } from '../widgets.js';
import { waitsCard } from './details.js';
import { flameCard } from './flames.js';
import { barList, categoriesText, waitBar, waitLegend } from './parts.js';
import { pathName, subtree } from './profile.js';
import { inSeries, toScopeNear, toWeight } from './selection.js';

/** @import { Scope } from './profile.js' */
/** @import { Selection } from './selection.js' */

const MOST_SCOPES = 30;
const INHERITED_NOTE =
  'Unlike the bars, the graph also counts the threads and processes that a scope started.';

/** @param {Selection} selection */
function splitCard(selection) {
  const { scope, slice, own } = selection;
  const waitsOf = (/** @type {Scope} */ each) => slice.figures(each).waits;
  const waitingNs = (/** @type {Scope} */ each) =>
    (waitsOf(each)?.blocked_ns ?? 0) -
    (waitsOf(each)?.blocked_by?.idle ?? 0) +
    (waitsOf(each)?.runnable_ns ?? 0);
  const inside = (own ? [] : subtree(scope).slice(1))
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
            link(toScopeNear(selection, each), pathName(each)),
            duration(waitingNs(each)),
            waitBar(waitsOf(each)),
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

/** Any weight that is no wait shows here as blocked time, less idle time. @param {Selection} selection */
export function waitsView(selection) {
  const { profile, slice } = selection;
  const { blocked, notIdle, runnable, model } = profile;
  const series = [blocked, runnable].includes(selection.series) ? selection.series : notIdle;
  /** @type {[string, string][]} */
  const choices = [[String(notIdle), 'Blocked']];
  if (notIdle !== blocked) choices.push([String(blocked), 'With idle']);
  if (model.series[runnable]?.total) choices.push([String(runnable), 'Runnable']);
  const states =
    choices.length > 1 &&
    segmented('State', choices, String(series), (chosen) =>
      view.go({ ...toWeight(profile, Number(chosen)), zoom: '' }),
    );
  return h(
    'div',
    { class: 'split fills' },
    flameCard(inSeries(selection, series), 'Off-CPU flame graph', states),
    h(
      'aside',
      { class: 'side', 'aria-label': 'Details', tabindex: 0, 'data-focus': 'details' },
      slice.range && notice('The bars count whole each call that touches the range; the graph is cut to it.'),
      waitsCard(selection),
      selection.scope === profile.root &&
        categoriesText(model.blocked_by) &&
        card(
          'Kinds of waiting',
          'The blocked time of all threads.',
          h('p', {}, categoriesText(model.blocked_by)),
        ),
      splitCard(selection),
      h('p', { class: 'muted small' }, profile.model.capture.waits_note, ' ', INHERITED_NOTE),
    ),
  );
}
