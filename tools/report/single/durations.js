// How long single calls took: the selected scope in full, and its phases side by side.

import { h } from '../dom.js';
import { count, counted, duration } from '../format.js';
import { card, empty, link, notice, tile } from '../widgets.js';
import { histogram, trend } from './charts.js';
import { slowestCard } from './details.js';
import { callCard, slowCallCards } from './ledger.js';
import { pathName, subtree } from './profile.js';
import { toScopeNear } from './selection.js';
import { histogramOf, trendOf } from './tallies.js';

/** @import { Scope } from './profile.js' */
/** @import { Selection } from './selection.js' */

const MOST_CHARTS = 48;

/** @param {Selection} selection */
function inFull(selection) {
  const { scope, slice } = selection;
  const figures = slice.figures(scope);
  const spread = /** @type {const} */ (['min', 'p50', 'p95', 'p99', 'max']).map((name) =>
    tile(name, duration(figures[`${name}_ns`])),
  );
  const overTime = trend(trendOf(selection));
  const [call] = figures.calls === 1 ? slice.callsOf(scope) : [];
  return [
    h('div', { class: 'tiles' }, tile('Calls', count(figures.calls)), spread),
    h(
      'div',
      { class: 'pairs tall' },
      card(
        pathName(scope),
        'A taller bar is more calls; a second hump is a slow path.',
        histogram(histogramOf(selection), figures),
      ),
      overTime && card('Trend', 'Rising bars mean that calls got slower during the run.', overTime),
      call ? callCard(selection, call) : slowCallCards(selection),
      slowestCard(selection),
    ),
  ];
}

/** @param {Selection} selection */
export function durationsView(selection) {
  const { profile, slice } = selection;
  const barsOf = (/** @type {Scope} */ scope) => histogramOf({ ...selection, scope });
  const charted = (/** @type {Scope} */ each) => barsOf(each).length > 0;
  const totalNs = (/** @type {Scope} */ each) => slice.figures(each).total_ns ?? 0;
  const operations = profile.root.children.filter(charted);
  const scope = !selection.scope.above && operations.length === 1 ? operations[0] : selection.scope;
  const inside = subtree(scope).slice(1).filter(charted);
  const largest = new Set([...inside].sort((a, b) => totalNs(b) - totalNs(a)).slice(0, MOST_CHARTS));
  return [
    !slice.timed && notice(profile.detail.thinned.calls),
    slice.call > 0 &&
      h('p', { class: 'muted' }, 'Within one call. ', link({ call: 0, scope: scope.id }, 'Show all calls')),
    charted(scope)
      ? inFull({ ...selection, scope })
      : !inside.length && empty('The page has no durations for this selection.'),
    inside.length > 0 &&
      h(
        'p',
        { class: 'muted' },
        `Calls by duration for ${inside.length > largest.size ? `the largest ${largest.size} of the` : 'all'} ${
          scope.above ? 'phases inside it' : 'operations and phases'
        }; a second hump is a slow path. Open one to see why its slow calls are slow.`,
      ),
    h(
      'div',
      { class: 'grid' },
      inside
        .filter((each) => largest.has(each))
        .map((each) => {
          const figures = slice.figures(each);
          return card(
            link(toScopeNear(selection, each), pathName(each)),
            `${counted(figures.calls ?? 0, 'call')} · p50 ${duration(figures.p50_ns)} · p99 ${duration(figures.p99_ns)}`,
            histogram(barsOf(each), figures),
          );
        }),
    ),
  ];
}
