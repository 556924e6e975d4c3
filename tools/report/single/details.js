// All that is known of one scope, and of one call of it.

import { balanceCard } from '../compare/balance.js';
import { h } from '../dom.js';
import { count, counted, duration, instant, percent } from '../format.js';
import { card, facts, legend, link, meter, notice, splitBar } from '../widgets.js';
import { histogram, trend } from './charts.js';
import { functionLink, scopeLink, showScope, unitsOf, waitBar, waitLegend, waitPlace } from './parts.js';
import { pathName, threadName } from './profile.js';
import { CallerFrame } from './stacks.js';

/** @import { Child } from '../dom.js' */
/** @import { Profile, Scope } from './profile.js' */
/** @import { Selection } from './selection.js' */

const HOT_FUNCTIONS = 8;
const PHASE_COLOURS = 8;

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

/** @param {Selection} selection */
export function hotFunctions({ profile, series, weights }) {
  const { total } = weights();
  const hottest = CallerFrame.roots(weights())
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, HOT_FUNCTIONS);
  const { label, short } = unitsOf(profile, series);
  return (
    hottest.length > 0 &&
    card(
      'Hottest functions',
      `${label} in the function itself.`,
      barList(
        hottest.map(({ fn, value: self }) => [
          functionLink(profile, fn.id, fn.short),
          [short(self), h('span', { class: 'muted percent' }, percent(self / total))],
          meter(self / hottest[0].value, 'var(--cpu)'),
        ]),
      ),
    )
  );
}

/** @param {Profile} profile @param {Scope} scope */
export function whySlowCard(profile, scope) {
  const slow = scope.detail?.slow;
  if (!slow) return null;
  /** @param {Child} name @param {import('./types.js').Cause} cause @returns {[Child, Child, Child]} */
  const item = (name, { slow_ns: slowNs, typical_ns: typicalNs }) => [
    name,
    `${duration(typicalNs)} → ${duration(slowNs)}`,
    splitBar(
      [
        ['var(--neutral)', typicalNs],
        ['var(--series-3)', slowNs - typicalNs],
      ],
      slow.slow_ns,
    ),
  ];
  return card(
    'Why are the slow ones slow?',
    `The slowest ${counted(slow.slow_calls, 'call')} took ${duration(slow.slow_ns)} on average, a typical one ${duration(slow.typical_ns)}.`,
    slow.phases.length > 0 && [
      h('h3', null, 'Phases'),
      barList(
        slow.phases.map((cause) =>
          item([scopeLink(profile, cause.scope, cause.name), cause.own && ' (own)'], cause),
        ),
      ),
    ],
    slow.functions.length > 0 && [
      h('h3', null, 'Functions'),
      barList(
        slow.functions.map((cause) =>
          item(
            [
              cause.blocked && 'Blocked in ',
              functionLink(profile, cause.function, cause.name, { weight: cause.blocked ? 'blocked' : '' }),
              cause.from && ` from ${cause.from}`,
            ],
            cause,
          ),
        ),
      ),
    ],
    legend([
      ['var(--neutral)', 'In a typical call'],
      ['var(--series-3)', 'More in a slow one'],
    ]),
    slow.tags.map(({ key, value, slow_share: slowShare, typical_share: typicalShare }) =>
      h(
        'p',
        null,
        h('span', { class: 'badge' }, `${key}=${value}`),
        ` on ${percent(slowShare)} of slow calls, ${percent(typicalShare)} of typical ones`,
      ),
    ),
  );
}

/** @param {Record<string, string>} tags */
const tagText = (tags) =>
  Object.entries(tags)
    .map(([key, value]) => `${key}=${value}`)
    .join(', ');

/** @param {Profile} profile @param {Scope} scope */
export function slowestCard(profile, scope) {
  const calls = scope.detail?.slowest ?? [];
  if (!calls.length || scope.calls === 1) return null;
  const colourOf = (/** @type {number} */ place) => `var(--series-${place % PHASE_COLOURS})`;
  const phases = new Map(calls.flatMap((call) => call.phases).map(({ scope: id, name }) => [id, name]));
  const order = [...phases.keys()];
  return card(
    'Slowest calls',
    'Each opens with its own phases and stacks.',
    barList(
      calls.map((call) => {
        const inPhases = call.phases.reduce((sum, phase) => sum + phase.total_ns, 0);
        const fit = Math.min(call.duration_ns / inPhases, 1); // parallel phases may sum to more than the call
        return [
          [
            link(
              { ...showScope(scope.id, call.instance), from: 0, to: 0, thread: 0, tab: '' },
              `At ${instant(call.start_ns, 1e6)}`,
            ),
            h('span', { class: 'muted' }, ' ', [call.result, tagText(call.tags)].filter(Boolean).join(' · ')),
          ],
          duration(call.duration_ns),
          splitBar(
            [
              ...call.phases.map(
                (phase) =>
                  /** @type {[string, number]} */ ([
                    colourOf(order.indexOf(phase.scope)),
                    phase.total_ns * fit,
                  ]),
              ),
              ['var(--neutral)', call.duration_ns - inPhases],
            ],
            calls[0].duration_ns,
          ),
        ];
      }),
    ),
    phases.size > 0 && legend([...phases.values()].map((name, place) => [colourOf(place), name])),
  );
}

/** @param {Profile} profile @param {Scope} scope */
export function waitsCard(profile, { waits, detail }) {
  return (
    waits &&
    card(
      'Running and waiting',
      'Its active time, and where most of the waiting was.',
      waitBar(waits),
      waitLegend(waits),
      Boolean(waits.unsampled_ns) &&
        h(
          'p',
          { class: 'muted small' },
          `${duration(waits.unsampled_ns)} of the running time has no samples.`,
        ),
      barList(
        (detail?.blocking ?? []).map((place) => [
          waitPlace(profile, place),
          [duration(place.time_ns), h('span', { class: 'muted percent' }, percent(place.share))],
          meter(place.share ?? 0, `var(--${place.state})`),
        ]),
      ),
    )
  );
}

/** @param {Profile} profile @param {Scope} scope @returns {[string, Child][]} */
function scopeFacts(profile, { detail, counters, events, ipc, summarised }) {
  const site = detail?.site;
  /** @param {[name: string, calls: number, bad?: boolean][]} values */
  const tallies = (values) =>
    values.map(([name, calls, bad]) => [
      h('span', { class: `badge ${bad ? 'bad' : ''}` }, name),
      ` ${count(calls)}  `,
    ]);
  const rate = (/** @type {string} */ name) =>
    typeof detail?.rates[name] === 'number' &&
    h('span', { class: 'muted' }, ` (${count(detail.rates[name])}/s)`);
  return /** @type {[string, Child][]} */ (
    [
      [
        'Call site',
        site && [
          site.function,
          site.file && h('span', { class: 'muted' }, ` ${site.file}:${site.line ?? ''}`),
        ],
      ],
      [
        'Results',
        detail?.results.length
          ? tallies(detail.results.map(({ result, calls, failed }) => [result, calls, failed]))
          : null,
      ],
      ...(detail?.tags ?? []).map(({ key, distinct, values }) => [
        key,
        [
          tallies(values.map(({ value, calls }) => [value, calls])),
          distinct > values.length && `and ${count(distinct - values.length)} more`,
        ],
      ]),
      ...Object.entries(counters ?? {}).map(([name, sum]) => [name, [count(sum), rate(name)]]),
      ...Object.entries(events ?? {}).map(([name, sum]) => [
        name,
        sum === null
          ? 'missing'
          : unitsOf(
              profile,
              profile.model.series.findIndex((series) => series.name === name),
            ).short(sum),
      ]),
      ['IPC', ipc && `≈${ipc.toFixed(2)}`],
      ['Summarised', summarised ? `${counted(summarised, 'call')}, kept without their detail` : null],
    ].map(([name, value]) => [name, value || null])
  );
}

/** @param {Selection} selection @returns {[string, Child][]} */
function callFacts({ profile, slice: { call } }) {
  const { calls } = profile;
  const listed = profile.scopes
    .get(calls.scope[call])
    ?.detail?.slowest.find(({ instance }) => instance === calls.instance[call]);
  return [
    ['Began', `${instant(calls.start_ns[call], 1e3)} on ${threadName(profile, calls.thread[call])}`],
    ['Result', listed?.result],
    ['Tags', listed && tagText(listed.tags)],
  ];
}

/**
 * Blocked and runnable time among the samples of a narrowed selection.
 * @param {Selection} selection
 * @returns {[string, Child][]}
 */
const waitFacts = ({ profile, slice, scope }) =>
  /** @type {const} */ ([
    ['Runnable', profile.runnable],
    ['Blocked', profile.blocked],
  ]).map(([label, series]) => [
    label,
    series >= 0 &&
      `${slice.estimates(series) ? '≈' : ''}${duration(slice.weights(series, scope, false).total)}`,
  ]);

/** @param {Selection} selection */
export function scopePanel(selection) {
  const { profile, scope, slice } = selection;
  const { calls, total_ns: totalNs, own_ns: ownNs, active_ns: activeNs } = slice.figures(scope);
  const timed = typeof totalNs === 'number';
  const summary = card(
    pathName(scope),
    slice.call ? 'Within one call' : slice.narrowed ? 'Within the selection' : scope.kind,
    facts([
      ['Time', timed && `${duration(totalNs)} ${scope.clock ?? ''} in ${counted(calls ?? 0, 'call')}`],
      ['Own', timed && duration(ownNs)],
      ['Active', typeof activeNs === 'number' && duration(activeNs)],
      ...(slice.call ? callFacts(selection) : []),
      ...(slice.narrowed ? waitFacts(selection) : scopeFacts(profile, scope)),
    ]),
    h(
      'div',
      { class: 'row links' },
      profile.model.series.length > 0 && link({ tab: 'flame' }, 'Flame graph'),
      timed && link({ tab: 'timeline' }, 'Timeline'),
      h('span', { class: 'grow' }),
      link(showScope(0), 'Close'),
    ),
  );
  if (slice.narrowed) return [summary, hotFunctions(selection)];
  return [
    summary,
    scope.detail === null &&
      timed &&
      notice('Only the largest scopes have histograms and slowest calls here. ‘dfprof inspect’ shows any.'),
    (calls ?? 0) > 1 && scope.detail?.histogram.length
      ? card('Durations', null, histogram(scope), trend(scope))
      : null,
    balanceCard(profile.model.balance, scope.id),
    whySlowCard(profile, scope),
    waitsCard(profile, scope),
    hotFunctions(selection),
    slowestCard(profile, scope),
  ];
}
