// Why calls were slow: the gap between them and a typical call, split into parts that add up to all of it.
// The split is made in lib/analysis/scopes/ledger.c; this only draws it.

import { h } from '../dom.js';
import { count, duration, percent } from '../format.js';
import { card, legend, link, splitBar, tipped } from '../widgets.js';
import { lowerBound } from './packed.js';
import { barList, functionLink, scopeLink, sentence } from './parts.js';
import { CALL } from './profile.js';
import { toCall } from './selection.js';

/** @import { Child } from '../dom.js' */
/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Gap, Ledger, LedgerLine, State } from './types.js' */

/** @type {[State, string][]} */
const STATES = [
  ['running', 'Running'],
  ['runnable', 'Runnable'],
  ['blocked', 'Blocked'],
  ['queued', 'Queued'],
  ['unmeasured', 'Not measured'],
];

/** Less would read as 0.0%. */
const LEAST_SHARE = 0.0005;

/** @param {Gap} part */
const gapOf = (part) => part.slow_ns - part.typical_ns;

/** @param {number} ns */
const signed = (ns) => `${ns < 0 ? '−' : '+'}${duration(Math.abs(ns))}`;

/**
 * @param {Ledger} ledger
 * @param {Child} name @param {Gap} part @param {string} colour @returns {[Child, Child, Child]}
 */
function item(ledger, name, part, colour) {
  const share = gapOf(part) / gapOf(ledger);
  const both = () => [`${duration(part.typical_ns)} in a typical call, ${duration(part.slow_ns)} here`];
  return [
    name,
    h(
      'span',
      ledger.typical_calls ? tipped(both) : null,
      ledger.typical_calls ? signed(gapOf(part)) : duration(part.slow_ns),
      h('span', { class: 'muted percent' }, percent(share)),
    ),
    splitBar([[colour, share]], 1),
  ];
}

/** @param {Selection} selection @param {Ledger} ledger */
function ledgerParts({ profile, scope }, ledger) {
  const shows = (/** @type {number} */ ns) => Math.abs(ns / gapOf(ledger)) >= LEAST_SHARE;
  /** @type {[colour: string, ns: number, label: string][]} */
  const states = STATES.map(([state, label]) => [
    `var(--${state})`,
    ledger.lines.reduce((sum, line) => sum + (line.state === state ? gapOf(line) : 0), 0),
    label,
  ]);
  const lineName = (/** @type {LedgerLine} */ line) =>
    h(
      'span',
      { class: 'wraps' },
      functionLink(profile, line.from_function ?? line.function, line.label, { weight: line.weight }),
    );
  return h(
    'div',
    { class: 'ledger stack' },
    splitBar(
      states,
      states.reduce((sum, [, ns]) => sum + Math.max(ns, 0), 0),
    ),
    legend(
      states.flatMap(([colour, ns, label]) =>
        shows(ns) ? [[colour, `${label} ${percent(ns / gapOf(ledger))}`]] : [],
      ),
    ),
    barList(
      ledger.lines
        .filter((line) => shows(gapOf(line)))
        .map((line) => item(ledger, lineName(line), line, `var(--${line.state})`)),
    ),
    ledger.phases.length > 0 &&
      scope.children.length > 0 && [
        h('h3', null, 'The same time, by phase'),
        barList(
          ledger.phases.map((phase) =>
            item(
              ledger,
              [scopeLink(profile, phase.scope, phase.name), phase.own && ' (own)'],
              phase,
              'var(--series-0)',
            ),
          ),
        ),
      ],
    ledger.tags.map(({ key, value, slow_share: slowShare, typical_share: typicalShare }) =>
      h(
        'p',
        null,
        h('span', { class: 'badge' }, `${key}=${value}`),
        ` on ${percent(slowShare)} of these calls, ${percent(typicalShare)} of typical ones`,
      ),
    ),
  );
}

/** @param {Ledger} ledger */
const against = (ledger) =>
  `It took ${duration(gapOf(ledger))} more than ${ledger.typical_is_mean ? 'the mean of' : 'a typical'} ${duration(ledger.typical_ns)}.`;

/** The slow calls of the selected scope, a card for each cause. @param {Selection} selection */
export function slowCallCards(selection) {
  const { profile, scope, slice } = selection;
  const groups = scope.detail?.slow?.groups ?? [];
  return groups.map(({ calls, instance, summary, ledger }, place) =>
    card(
      place ? 'Another cause of slow calls' : 'Why are the slow ones slow?',
      slice.narrowed && 'Over the whole capture.',
      h('p', null, sentence(profile, summary.parts, scope.id)),
      ledgerParts(selection, ledger),
      h(
        'p',
        null,
        link(
          { ...toCall(scope.id, instance), thread: 0, rank: '', tab: '' },
          calls > 1 ? `Open the slowest of these ${count(calls)}` : 'Open this call',
        ),
      ),
    ),
  );
}

/**
 * Null when the page has no room for it.
 * @param {Profile} profile @param {number} call @returns {Ledger | null}
 */
function ledgerOf({ ledgers, detail, calls }, call) {
  const first = lowerBound(ledgers.call, call);
  const end = lowerBound(ledgers.call, call + 1, first);
  if (first === end) return null;
  const parts = Array.from({ length: end - first }, (_, i) => ({
    ...detail.ledger_parts[ledgers.part[first + i]],
    slow_ns: ledgers.slow_ns[first + i],
    typical_ns: ledgers.typical_ns[first + i],
  }));
  const lines = parts.flatMap((part) => ('state' in part ? part : []));
  return {
    slow_ns: calls.duration_ns[call],
    typical_ns: lines.reduce((sum, line) => sum + line.typical_ns, 0),
    typical_calls: Number(Boolean(calls.flags[call] & CALL.compared)),
    typical_is_mean: Boolean(calls.flags[call] & CALL.withMean),
    lines,
    phases: parts.flatMap((part) => ('scope' in part ? part : [])),
    tags: [],
  };
}

/** @param {Selection} selection @param {number} call a row of the profile's calls */
export function callCard(selection, call) {
  const ledger = ledgerOf(selection.profile, call);
  if (!ledger) return null;
  return ledger.typical_calls
    ? card('Why was this call slow?', against(ledger), ledgerParts(selection, ledger))
    : card('Where its time went', `All of its ${duration(ledger.slow_ns)}.`, ledgerParts(selection, ledger));
}
