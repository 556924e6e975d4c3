// The page for one run.

import { balanceView } from '../compare/balance.js';
import { h } from '../dom.js';
import { basename, duration, instant } from '../format.js';
import { mountShell } from '../shell.js';
import { view } from '../view.js';
import { dropdown } from '../widgets.js';
import { captureView, threadsView } from './capture.js';
import { durationsView } from './durations.js';
import { flameView } from './flames.js';
import { callGraphView } from './functions.js';
import { GLOSSARY } from './glossary.js';
import { overview } from './overview.js';
import { showScope } from './parts.js';
import { loadProfile, pathName, subtree, threadName } from './profile.js';
import { currentSelection } from './selection.js';
import { sourceView } from './source.js';
import { timelineView } from './timeline.js';
import { waitsView } from './waits.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

const UNWEIGHTED_TABS = ['durations', 'waits', 'threads', 'capture'];

/** Only the views that this profile has data for. @param {Profile} profile */
function tabsFor(profile) {
  const { model, calls, timed, withLines } = profile;
  const sampled = model.series.length > 0;
  /**
   * @type {[id: string, label: string, render: (selection: Selection) => import('../dom.js').Child, wanted:
   *   boolean][]}
   */
  const tabs = [
    ['overview', 'Overview', overview, true],
    ['flame', 'Flame graph', flameView, sampled],
    ['timeline', 'Timeline', timelineView, calls.up.length > 1 || timed.some((table) => table?.node.length)],
    ['calls', 'Call graph', callGraphView, sampled],
    ['source', 'Source', sourceView, withLines.size > 0],
    [
      'durations',
      'Durations',
      durationsView,
      model.scopes.some((scope) => scope.detail?.histogram.length && !scope.implicit),
    ],
    ['waits', 'Waits', waitsView, profile.blocked >= 0],
    [
      'balance',
      'Balance',
      ({ scope, slice }) => model.balance && balanceView(model.balance, scope.id, slice.narrowed),
      model.balance !== null,
    ],
    ['threads', 'Threads', threadsView, model.threads.length > 0],
    ['capture', 'Capture', captureView, true],
  ];
  return tabs
    .filter(([, , , wanted]) => wanted)
    .map(([id, label, render]) => ({ id, label, render: () => render(currentSelection(profile)) }));
}

/** @param {string} text @param {import('../view.js').Changes} removal */
const chip = (text, removal) =>
  h('button', { class: 'chip', title: 'Remove this filter', onclick: () => view.go(removal) }, text, ' ✕');

/** @param {Selection} selection */
function selectionControls({ profile, scope, series, slice: { range, thread, call } }) {
  const weights = profile.model.series.filter(({ total }, index) => total || index === series);
  const stepNs = range ? (range.to - range.from) / 100 : 0;
  return [
    range && chip(`${instant(range.from, stepNs)} – ${instant(range.to, stepNs)}`, { from: 0, to: 0 }),
    thread > 0 && chip(threadName(profile, thread), { thread: 0 }),
    call > 0 && chip(`One call, ${duration(profile.calls.duration_ns[call])}`, { call: 0 }),
    profile.scopes.size > 1 &&
      dropdown(
        'Scope',
        subtree(profile.root).map((each) => [String(each.id), pathName(each)]),
        String(scope.id),
        (id) => view.go(showScope(Number(id))),
      ),
    weights.length > 1 &&
      !UNWEIGHTED_TABS.includes(view.get('tab')) &&
      dropdown(
        'Weight',
        weights.map(({ name }) => [name, name]),
        profile.model.series[series].name,
        (weight) => view.go({ weight, zoom: '' }),
      ),
  ];
}

/** @param {import('./types.js').Model['capture']} capture */
function subtitle({ name, command, format, sampler, sample_hz: hz, start_unix_ns: startNs, meta }) {
  return [
    command !== name && command,
    meta.find(({ key, custom }) => key === 'host' && !custom)?.value,
    startNs && `${new Date(startNs / 1e6).toISOString().slice(0, 16).replace('T', ' ')} UTC`,
    format ? `from ${format}` : hz && `${sampler}, ${hz} Hz`,
  ]
    .filter(Boolean)
    .map(String);
}

/**
 * @param {{model: import('./types.js').Model, detail: import('./types.js').Detail, file: string | null}} data
 */
export async function main({ model, detail, file }) {
  const profile = await loadProfile(model, detail);
  const { name, command } = model.capture;
  mountShell({
    title: name || basename(command?.split(' ')[0] ?? '') || file || 'Profile',
    facts: subtitle(model.capture),
    tabs: tabsFor(profile),
    selection: () => selectionControls(currentSelection(profile)),
    glossary: GLOSSARY,
  });
}
