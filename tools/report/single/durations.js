// How long single calls took: the selected scope in full, and its phases side by side.

import { h } from '../dom.js';
import { count, counted, duration } from '../format.js';
import { card, empty, link, notice, tile } from '../widgets.js';
import { histogram, trend } from './charts.js';
import { slowestCard, whySlowCard } from './details.js';
import { showScope } from './parts.js';
import { pathName, subtree } from './profile.js';

const MOST_CHARTS = 48;

/** @param {import('./profile.js').Profile} profile @param {import('./profile.js').Scope} scope */
function inFull(profile, scope) {
  const spread = /** @type {const} */ (['min', 'p50', 'p95', 'p99', 'max']).map((name) =>
    tile(name, duration(scope[`${name}_ns`])),
  );
  const overTime = trend(scope);
  return [
    h('div', { class: 'tiles' }, tile('Calls', count(scope.calls)), spread),
    h(
      'div',
      { class: 'pairs tall' },
      card(pathName(scope), 'A taller bar is more calls; a second hump is a slow path.', histogram(scope)),
      overTime && card('Trend', 'Rising bars mean that calls got slower during the run.', overTime),
      whySlowCard(profile, scope),
      slowestCard(profile, scope),
    ),
  ];
}

/** @param {import('./selection.js').Selection} selection */
export function durationsView({ profile, scope: selected, slice }) {
  const charted = (/** @type {typeof selected} */ each) => Boolean(each.detail?.histogram.length);
  const operations = profile.root.children.filter(charted);
  const scope = !selected.above && operations.length === 1 ? operations[0] : selected;
  const inside = subtree(scope).slice(1).filter(charted);
  const largest = new Set(
    [...inside].sort((a, b) => (b.total_ns ?? 0) - (a.total_ns ?? 0)).slice(0, MOST_CHARTS),
  );
  return [
    slice.narrowed && notice('These charts cover every call, whatever range, thread or call is selected.'),
    charted(scope)
      ? inFull(profile, scope)
      : !inside.length && empty('No durations of this scope are in the page.'),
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
        .map((each) =>
          card(
            link(showScope(each.id), pathName(each)),
            `${counted(each.calls ?? 0, 'call')} · p50 ${duration(each.p50_ns)} · p99 ${duration(each.p99_ns)}`,
            histogram(each),
          ),
        ),
    ),
  ];
}
