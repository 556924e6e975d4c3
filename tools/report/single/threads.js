// Each thread's part of the selection.

import { h } from '../dom.js';
import { duration, percent } from '../format.js';
import { card, link, notice, table } from '../widgets.js';
import { functionLink, scopeName, shareBar, unitsOf, waitBar, waitLegend, waitPlace } from './parts.js';
import { processName, threadName } from './profile.js';
import { toThread } from './selection.js';

/** @import { Column } from '../widgets.js' */
/** @import { Selection } from './selection.js' */
/** @import { Thread } from './types.js' */

/** Whether the selection takes all of each thread's life. @param {Selection} selection */
const takesAll = ({ scope, slice }) => !scope.above && !slice.range;

/**
 * The model's threads with the figures of the selection. Running time is known only for a thread's whole
 * life.
 * @param {Selection} selection
 * @returns {Thread[]}
 */
function recounted(selection) {
  const { profile, slice, scope, own, series } = selection;
  const sums = profile.model.series.map((_, index) => slice.weightsByThread(index, scope, own));
  const totalOf = (/** @type {number} */ index, /** @type {number} */ id) => sums[index]?.get(id)?.total ?? 0;
  const whole = [...(sums[series]?.values() ?? [])].reduce((sum, { total }) => sum + total, 0);
  const all = takesAll(selection);
  return profile.model.threads
    .filter(({ id }) => all || sums.some((byThread) => byThread.has(id)))
    .map((thread) => {
      const weights = sums[series]?.get(thread.id);
      const weight = totalOf(series, thread.id);
      const hottest = weights?.leaves() ?? [];
      const functions = hottest
        .slice(0, 1)
        .map(({ fn, self }) => ({ function: fn.id, name: fn.short, share: self / weight }));
      const weighed = { ...thread, weight, share: weight / whole, functions };
      if (all) return weighed;
      const events = Object.fromEntries(
        profile.model.series.map(({ name }, index) => [name, totalOf(index, thread.id)]),
      );
      const waits = {
        running_ns: null,
        runnable_ns: profile.runnable < 0 ? null : totalOf(profile.runnable, thread.id),
        blocked_ns: totalOf(profile.blocked, thread.id),
        unsampled_ns: null,
      };
      return { ...weighed, waits, events, ipc: null };
    })
    .sort((a, b) => b.weight - a.weight);
}

/** @param {Selection} selection @returns {Column<Thread>[]} */
function waitColumns(selection) {
  const { profile, slice } = selection;
  if (profile.blocked < 0) return [];
  if (takesAll(selection)) {
    return [
      { label: 'Waits', sort: ({ waits }) => waits?.blocked_ns ?? null, cell: ({ waits }) => waitBar(waits) },
      {
        label: 'Most of its waiting',
        cell: ({ id, blocking: [place] }) => place && waitPlace(profile, place, toThread(id)),
      },
    ];
  }
  return /** @type {const} */ ([
    ['Runnable', 'runnable'],
    ['Blocked', 'blocked'],
  ]).map(([label, state]) => ({
    label,
    numeric: true,
    sort: ({ waits }) => waits?.[`${state}_ns`] ?? null,
    cell: ({ waits }) => [slice.thinned(profile[state]) && '≈', duration(waits?.[`${state}_ns`])],
  }));
}

/** @param {Selection} selection @param {boolean} estimated @returns {Column<Thread>[]} */
function threadColumns(selection, estimated) {
  const { profile, slice, series } = selection;
  const { label, short } = unitsOf(profile, series, estimated);
  const lifeNs = (/** @type {Thread} */ { start_ns: start, end_ns: end }) =>
    start === null || end === null ? null : end - start;
  const chosen = (/** @type {number} */ id) =>
    (slice.thread > 0 || slice.rank !== null) && slice.hasThread(id);
  /** @type {(Column<Thread> | false)[]} */
  const columns = [
    {
      label: 'Thread',
      sort: ({ id }) => threadName(profile, id),
      cell: ({ id }) =>
        h(
          'span',
          { class: chosen(id) && 'chosen' },
          link({ ...toThread(id), tab: '' }, threadName(profile, id)),
        ),
    },
    profile.severalProcesses &&
      profile.model.threads.some(({ tid, pid, rank }) => tid !== pid || rank !== null) && {
        label: 'Process',
        sort: ({ pid }) => pid,
        cell: (thread) => `${processName(thread) ?? ''} ${thread.pid ?? ''}`,
      },
    { label: 'Lifetime', numeric: true, sort: lifeNs, cell: (thread) => duration(lifeNs(thread)) },
    series >= 0 && {
      label: label === 'Samples' ? label : `${label} in stacks`,
      numeric: true,
      sort: (thread) => thread.weight,
      cell: (thread) => short(thread.weight),
    },
    series >= 0 && { label: 'Share', numeric: true, cell: ({ share }) => shareBar(share) },
    series >= 0 && {
      label: 'Hottest function',
      cell: ({ id, functions: [hot] }) =>
        hot && [
          functionLink(profile, hot.function, hot.name, toThread(id)),
          h('span', { class: 'muted' }, ` ${percent(hot.share)}`),
        ],
    },
  ];
  return [...columns.flatMap((column) => column || []), ...waitColumns(selection)];
}

/** @param {Selection} selection @param {Thread[]} threads @returns {Column<Thread>[]} */
function counterColumns(selection, threads) {
  const { profile, slice } = selection;
  /** @type {Column<Thread>[]} */
  const columns = profile.model.series.flatMap(({ name, counter, missing }, index) => {
    const { short } = unitsOf(profile, index, !takesAll(selection) && slice.thinned(index));
    /** @type {Column<Thread>} */
    const column = {
      label: name,
      numeric: true,
      sort: ({ events }) => events[name],
      cell: ({ events }) => (missing ? 'missing' : short(events[name])),
    };
    return counter ? column : [];
  });
  if (threads.some(({ ipc }) => ipc)) {
    columns.push({ label: 'IPC', numeric: true, sort: ({ ipc }) => ipc, cell: ({ ipc }) => ipc?.toFixed(2) });
  }
  return columns;
}

/** @param {Selection} selection */
export function threadsView(selection) {
  const { profile, slice, series } = selection;
  const all = takesAll(selection);
  const asModel =
    series < 0 || (all && series === profile.model.weight && !profile.folded) || !profile.samples[series];
  const threads = asModel ? profile.model.threads : recounted(selection);
  const estimated = !asModel && slice.thinned(series);
  const columns = threadColumns(selection, estimated);
  const counters = counterColumns(selection, threads);
  const within = slice.call || slice.range ? 'the selection' : scopeName(selection);
  return [
    estimated && notice(profile.detail.samples[series]?.thinned),
    card(
      'Threads',
      `${all || asModel ? 'Over the whole capture' : `In ${within}`}. Choose one to narrow every other view to it.`,
      all && profile.blocked >= 0 && waitLegend(),
      table(columns, threads),
    ),
    counters.length > 0 &&
      card(
        'Counters',
        'The events counted on each thread.',
        table([columns[0], ...counters], threads, 'Counters'),
      ),
  ];
}
