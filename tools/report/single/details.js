// All that is known of the selected scope, or of one call of it.

import { balanceCard } from '../compare/balance.js';
import { h } from '../dom.js';
import { count, counted, duration, instant, percent } from '../format.js';
import { card, facts, legend, link, meter, notice, splitBar } from '../widgets.js';
import { histogram, trend } from './charts.js';
import { callCard, slowCallCards } from './ledger.js';
import {
  barList,
  categoriesText,
  clippedName,
  functionLink,
  scopeName,
  sentence,
  unitsOf,
  waitBar,
  waitLegend,
  waitPlace,
} from './parts.js';
import { threadName } from './profile.js';
import { toCall, toScope } from './selection.js';
import { histogramOf, listedCall, resultsAndTagsOf, slowestOf, trendOf, waitPlacesOf } from './tallies.js';

/** @import { Child } from '../dom.js' */
/** @import { Selection } from './selection.js' */
/** @typedef {[name: string, value: Child][]} Facts */

const HOT_FUNCTIONS = 8;
const PHASE_COLOURS = 8;

/** @param {Selection} selection */
export function hotFunctions({ profile, series, slice, weights }) {
  const { total } = weights();
  const hottest = weights().leaves().slice(0, HOT_FUNCTIONS);
  const hasTwin = (/** @type {import('./profile.js').Fn} */ { short: name, module }) =>
    hottest.some(({ fn }) => fn.short === name && fn.module !== module);
  const { label, short } = unitsOf(profile, series, slice.estimates(series));
  return (
    hottest.length > 0 &&
    card(
      'Hottest functions',
      `${label} in the function itself.`,
      barList(
        hottest.map(({ fn, self }) => [
          clippedName(fn, [
            functionLink(profile, fn.id, fn.short),
            hasTwin(fn) && h('span', { class: 'muted' }, ` in ${fn.module}`),
          ]),
          [short(self), h('span', { class: 'muted percent' }, percent(self / total))],
          meter(self / hottest[0].self, 'var(--cpu)'),
        ]),
      ),
    )
  );
}

/** "14:02:10.123+01:00" @param {string | null} isoTime */
const timeOfDay = (isoTime) => isoTime?.split('T')[1];

/** @param {Record<string, string>} tags */
const tagText = (tags) =>
  Object.entries(tags)
    .map(([key, value]) => `${key}=${value}`)
    .join(', ');

/** @param {Selection} selection */
export function slowestCard(selection) {
  const { scope, slice } = selection;
  const calls = slowestOf(selection);
  if (!calls.length || slice.figures(scope).calls === 1) return null;
  const colourOf = (/** @type {number} */ place) => `var(--series-${place % PHASE_COLOURS})`;
  const phases = new Map(calls.flatMap((call) => call.phases).map(({ scope: id, name }) => [id, name]));
  const order = [...phases.keys()];
  /** @param {(typeof calls)[0]} call */
  function bar(call) {
    const inPhases = call.phases.reduce((sum, phase) => sum + phase.total_ns, 0);
    const fit = Math.min(call.duration_ns / inPhases, 1); // parallel phases may sum to more than the call
    /** @type {[string, number][]} */
    const parts = call.phases.map((phase) => [colourOf(order.indexOf(phase.scope)), phase.total_ns * fit]);
    return splitBar([...parts, ['var(--neutral)', call.duration_ns - inPhases]], calls[0].duration_ns);
  }
  return card(
    'Slowest calls',
    'Each opens with its own phases and stacks.',
    barList(
      calls.map((call) => [
        h(
          'span',
          { class: 'wraps' },
          link({ ...toCall(scope.id, call.instance), tab: '' }, `At ${instant(call.start_ns, 1e6)}`),
          h(
            'span',
            { class: 'muted small' },
            ' ',
            [timeOfDay(call.start_time), call.result, tagText(call.tags)].filter(Boolean).join(' · '),
          ),
        ),
        duration(call.duration_ns),
        bar(call),
      ]),
    ),
    phases.size > 0 && legend([...phases.values()].map((name, place) => [colourOf(place), name])),
  );
}

/** @param {Selection} selection */
export function waitsCard(selection) {
  const { profile, slice, scope, own } = selection;
  const { waits } = slice.figures(scope, own);
  if (!waits) return null;
  const { places, estimated } = waitPlacesOf(selection);
  return card(
    'Running and waiting',
    'Its active time, and where most of the waiting was.',
    waitBar(waits),
    waitLegend(waits),
    categoriesText(waits.blocked_by) &&
      h('p', { class: 'small' }, `Blocked by: ${categoriesText(waits.blocked_by)}.`),
    Boolean(waits.unsampled_ns) &&
      h('p', { class: 'muted small' }, `${duration(waits.unsampled_ns)} of the running time has no samples.`),
    barList(
      places.map((place) => [
        h('span', { class: 'wraps' }, waitPlace(profile, place)),
        [
          estimated && '≈',
          duration(place.time_ns),
          h('span', { class: 'muted percent' }, percent(place.share)),
        ],
        meter(place.share ?? 0, `var(--${place.state})`),
      ]),
    ),
  );
}

/** @param {Selection} selection @returns {Facts} */
function resultsAndTags(selection) {
  const tallied = resultsAndTagsOf(selection);
  if (!tallied) return [['Tags', h('span', { class: 'muted' }, selection.profile.detail.thinned.notes)]];
  const one = selection.slice.figures(selection.scope).calls === 1;
  /** @param {string} name @param {number} calls */
  const tally = (name, calls, bad = false) => [
    h('span', { class: `badge ${bad ? 'bad' : ''}` }, name),
    !one && ` ${count(calls)}  `,
  ];
  const { results, tags } = tallied;
  return [
    [
      one ? 'Result' : 'Results',
      results.length > 0 && results.map(({ result, calls, failed }) => tally(result, calls, failed)),
    ],
    ...tags.map(
      ({ key, distinct, values }) =>
        /** @type {Facts[0]} */ ([
          key,
          [
            values.map(({ value, calls }) => tally(value, calls)),
            distinct > values.length && `and ${count(distinct - values.length)} more`,
          ],
        ]),
    ),
  ];
}

/** @param {Selection} selection @returns {Facts} */
function counterFacts({ profile, slice, scope }) {
  const { counters = {}, events = {}, ipc, total_ns: totalNs } = slice.figures(scope);
  /** @param {string} name @param {number} sum */
  const rateOf = (name, sum) =>
    slice.narrowed ? totalNs && (sum / totalNs) * 1e9 : scope.detail?.rates[name];
  /** @type {Facts} */
  const all = Object.entries(counters).map(([name, sum]) => [
    name,
    [
      count(sum),
      rateOf(name, sum) ? h('span', { class: 'muted' }, ` (${count(rateOf(name, sum))}/s)`) : null,
    ],
  ]);
  for (const [name, sum] of Object.entries(events)) {
    const series = profile.model.series.findIndex((each) => each.name === name);
    all.push([name, sum === null ? 'missing' : unitsOf(profile, series, slice.estimates(series)).short(sum)]);
  }
  return [...all, ['IPC', ipc ? `≈${ipc.toFixed(2)}` : null]];
}

/** @param {Selection} selection @returns {Facts} */
function timeFacts({ profile, slice, scope, own }) {
  const { calls, start_ns: startNs, total_ns: totalNs, own_ns: ownNs } = slice.figures(scope);
  const { active_ns: activeNs } = slice.figures(scope, own);
  if (typeof totalNs !== 'number') return [];
  const [row] = calls === 1 ? slice.callsOf(scope) : [];
  const thread = row ? ` on ${threadName(profile, profile.calls.thread[row])}` : '';
  return [
    ['Time', !own && `${duration(totalNs)} ${scope.clock ?? ''} in ${counted(calls ?? 0, 'call')}`],
    ['Own', duration(ownNs)],
    ['Active', typeof activeNs === 'number' && duration(activeNs)],
    [
      calls === 1 ? 'Began' : 'First began',
      (calls === 1 || slice.call > 0) && instant(startNs ?? 0, 1e3) + thread,
    ],
    ['Time of day', row ? listedCall(profile, row)?.start_time : null],
  ];
}

/** @param {Selection} selection */
function summaryCard(selection) {
  const { profile, scope, slice, own } = selection;
  const { site, verdict } = scope.detail ?? {};
  const within = slice.call ? 'Within one call' : slice.narrowed ? 'Within the selection' : scope.kind;
  return card(
    scopeName(selection),
    own ? 'Its time outside its phases' : within,
    verdict && !slice.narrowed && !own && h('p', { class: 'verdict' }, sentence(profile, verdict.parts)),
    facts([
      ...timeFacts(selection),
      [
        'Call site',
        site && [
          site.function,
          site.file && h('span', { class: 'muted' }, ` ${site.file}:${site.line ?? ''}`),
        ],
      ],
      ...(own ? [] : [...resultsAndTags(selection), ...counterFacts(selection)]),
      [
        'Summarised',
        Boolean(scope.summarised) && `${counted(scope.summarised ?? 0, 'call')}, kept without their detail`,
      ],
    ]),
    h(
      'div',
      { class: 'row links' },
      profile.model.series.length > 0 && link({ tab: 'flame' }, 'Flame graph'),
      typeof scope.total_ns === 'number' && link({ tab: 'timeline' }, 'Timeline'),
      h('span', { class: 'grow' }),
      link(toScope(0), 'Close'),
    ),
  );
}

/** @param {Selection} selection */
export function scopePanel(selection) {
  const { profile, scope, slice, own } = selection;
  if (own) return [summaryCard(selection), waitsCard(selection), hotFunctions(selection)];
  const { calls, total_ns: totalNs } = slice.figures(scope);
  const [call] = calls === 1 ? slice.callsOf(scope) : [];
  const bars = (calls ?? 0) > 1 ? histogramOf(selection) : [];
  return [
    summaryCard(selection),
    scope.detail === null &&
      typeof totalNs === 'number' &&
      notice('Only the largest scopes have histograms and slowest calls here. ‘dfprof inspect’ shows any.'),
    call
      ? (callCard(selection, call) ??
        (profile.detail.thinned.ledgers && notice(profile.detail.thinned.ledgers)))
      : !slice.narrowed && slowCallCards(selection),
    slowestCard(selection),
    bars.length > 0 &&
      card('Durations', null, histogram(bars, slice.figures(scope)), trend(trendOf(selection))),
    !slice.narrowed && balanceCard(profile.model.balance, scope.id),
    waitsCard(selection),
    hotFunctions(selection),
  ];
}
