// The most contended locks, their holders, and a flame graph of what the holders were doing.

import { h } from '../dom.js';
import { count, duration, percent } from '../format.js';
import { card, empty, meter, notice } from '../widgets.js';
import { flameCard } from './flames.js';
import { barList, findingList, functionLink, scopeLink, sentence } from './parts.js';
import { inSeries, toWeight } from './selection.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Figure, Lock } from './types.js' */

/** @param {import('../dom.js').Child} text @param {number} ns @param {Figure} share @param {string} colour */
const line = (text, ns, share, colour) =>
  /** @type {Parameters<typeof barList>[0][number]} */ ([
    h('span', { class: 'wraps' }, text),
    [duration(ns), h('span', { class: 'muted percent' }, percent(share))],
    meter(share ?? 0, colour),
  ]);

/** @param {Profile} profile @param {Lock} lock */
function lockCard(profile, lock) {
  const { waiter } = lock;
  const lines = lock.holders.map(({ words, time_ns: ns, share }) =>
    line(['Held by ', sentence(profile, words.parts)], ns, share, 'var(--blocked)'),
  );
  if (lock.unknown_ns)
    lines.push(line('Holder unknown', lock.unknown_ns, lock.unknown_share, 'var(--muted)'));
  return card(
    lock.name ?? 'A lock with no name',
    `Waited for ${duration(lock.time_ns)}, ${percent(lock.share)} of the waiting for locks. Waits: ${count(lock.waits)}; the longest took ${duration(lock.longest_ns)}.`,
    h(
      'p',
      { class: 'small wraps' },
      'Wanted most by ',
      waiter.scope && waiter.path ? scopeLink(profile, waiter.scope, waiter.path) : `thread ${waiter.thread}`,
      waiter.name && [
        ' in ',
        functionLink(profile, waiter.function, waiter.name, toWeight(profile, profile.blocked)),
      ],
    ),
    barList(lines),
  );
}

/** @param {Selection} selection */
export function locksView(selection) {
  const { profile, scope, slice } = selection;
  const { model } = profile;
  const ofScope = scope !== profile.root && scope.detail?.locks;
  const locks = ofScope || model.locks;
  const holding = model.series.findIndex(({ name }) => name === 'holding');
  const deadlocks = model.findings.filter(({ kind }) => kind === 'deadlock');
  // A scope that waited for locks is seldom the one that held them.
  const holders = { ...selection, ...(ofScope && { scope: profile.root, own: false }) };
  return h(
    'div',
    { class: 'split fills' },
    holding < 0
      ? card('What the holders were doing', '', empty('No holder is known.'))
      : flameCard(
          inSeries(holders, holding),
          ofScope ? 'What all holders were doing' : 'What the holders were doing',
        ),
    h(
      'aside',
      { class: 'side', 'aria-label': 'Contended locks', tabindex: 0, 'data-focus': 'details' },
      deadlocks.length > 0 && card('Deadlocks', '', findingList(profile, deadlocks)),
      (slice.narrowed || (scope !== profile.root && !ofScope)) &&
        notice(`These are the waits of ${ofScope ? 'all of this scope’s calls' : 'the whole profile'}.`),
      locks?.rows.map((lock) => lockCard(profile, lock)),
      locks &&
        h(
          'p',
          { class: 'muted small' },
          locks.of > locks.rows.length && `${locks.rows.length} of ${count(locks.of)} locks. `,
          Boolean(locks.uncaught_ns) &&
            `Waits too short to catch took ${duration(locks.uncaught_ns)} more. Their locks and holders, if any, are unknown.`,
        ),
    ),
  );
}
