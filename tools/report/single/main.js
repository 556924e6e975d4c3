// The page for one run.

import { balanceView } from '../compare/balance.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { mountShell } from '../shell.js';
import { view } from '../view.js';
import { dropdown, toggle } from '../widgets.js';
import { captureView } from './capture.js';
import { durationsView } from './durations.js';
import { flameView } from './flames.js';
import { callGraphView } from './functions.js';
import { GLOSSARY } from './glossary.js';
import { overview } from './overview.js';
import { limitsOf } from './parts.js';
import { loadProfile, pathName, subtree } from './profile.js';
import { currentSelection, toFunction, toScopeNear } from './selection.js';
import { sourceView } from './source.js';
import { threadsView } from './threads.js';
import { timelineView } from './timeline.js';
import { locksView } from './locks.js';
import { waitsView } from './waits.js';

/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */

const UNWEIGHTED_TABS = ['durations', 'waits', 'locks', 'balance', 'capture'];

/** Only the views that this profile has data for. @param {Profile} profile */
function tabsFor(profile) {
  const { model, detail, withLines } = profile;
  const sampled = model.series.length > 0;
  /**
   * @type {[id: string, label: string, render: (selection: Selection) => import('../dom.js').Child, wanted:
   *   boolean][]}
   */
  const tabs = [
    ['overview', 'Overview', overview, true],
    ['flame', 'Flame graph', flameView, sampled],
    [
      'timeline',
      'Timeline',
      timelineView,
      detail.calls.rows > 1 ||
        detail.memory !== null ||
        model.series.some(({ timed }, series) => timed && detail.samples[series]?.table.rows),
    ],
    ['calls', 'Call graph', callGraphView, sampled],
    ['source', 'Source', sourceView, withLines.size > 0],
    [
      'durations',
      'Durations',
      durationsView,
      model.scopes.some((scope) => scope.detail?.histogram.length && !scope.implicit),
    ],
    ['waits', 'Waits', waitsView, profile.blocked >= 0],
    ['locks', 'Locks', locksView, model.locks !== null],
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

/** @param {Selection} selection */
function chips(selection) {
  const { fn, own } = selection;
  const all = limitsOf(selection);
  if (own) all.push({ text: 'Without its phases', removal: { own: 0 } });
  if (fn) all.push({ text: fn.short, removal: toFunction(0) });
  return all.map(({ text, removal }) =>
    h(
      'button',
      { class: 'chip', title: 'Remove this from the selection', onclick: () => view.go(removal) },
      h('span', { class: 'clip' }, text),
      ' ✕',
    ),
  );
}

/** Only the switches that would change something. @param {Profile} profile as it was recorded */
const switchesFor = ({ functions, sites }) => ({
  ownCode: functions.some((fn) => fn.own) && functions.some((fn) => !fn.own && fn.id),
  inlined: sites.inlined.includes(1),
});

/** @param {Selection} selection @param {ReturnType<typeof switchesFor>} switches */
function selectionControls(selection, switches) {
  const { profile, scope, series } = selection;
  const weights = profile.model.series.filter(({ total }, index) => total || index === series);
  const weighed = !UNWEIGHTED_TABS.includes(view.get('tab'));
  const stacks = weighed || ['waits', 'locks'].includes(view.get('tab'));
  return [
    stacks && [
      switches.ownCode &&
        toggle(
          'own-code',
          'Own code',
          'Charge system libraries and runtimes to their nearest caller in your code',
        ),
      switches.inlined &&
        toggle(
          'fold-inlined',
          'Fold inlined',
          'Charge inlined functions to the function that holds their code',
        ),
    ],
    profile.scopes.size > 1 &&
      dropdown(
        'Scope',
        subtree(profile.root).map((each) => [String(each.id), pathName(each)]),
        String(scope.id),
        (id) => view.go(toScopeNear(selection, profile.scopes.get(Number(id)) ?? profile.root)),
      ),
    weights.length > 1 &&
      weighed &&
      dropdown(
        'Weight',
        weights.map(({ name }) => [name, name]),
        profile.model.series[series].name,
        (weight) => view.go({ weight, zoom: '' }),
      ),
  ];
}

/** @param {import('./types.js').Model['capture']} capture */
function subtitle({
  name,
  command,
  format,
  sampler,
  effective_hz: reachedHz,
  sample_hz: hz,
  start_unix_ns: startNs,
  meta,
}) {
  return [
    command !== name && command,
    meta.find(({ key, custom }) => key === 'host' && !custom)?.value,
    startNs && `${new Date(startNs / 1e6).toISOString().slice(0, 16).replace('T', ' ')} UTC`,
    format ? `from ${format}` : hz && `${sampler}, ${count(reachedHz ?? hz)} Hz`,
  ]
    .filter(Boolean)
    .map(String);
}

/**
 * @param {{model: import('./types.js').Model, detail: import('./types.js').Detail, file: string | null}} data
 */
export async function main({ model, detail, file }) {
  const profile = await loadProfile(model, detail);
  const switches = switchesFor(profile);
  mountShell({
    title: model.capture.name || file || 'Profile',
    facts: subtitle(model.capture),
    tabs: tabsFor(profile),
    selection: () => selectionControls(currentSelection(profile), switches),
    chips: () => chips(currentSelection(profile)),
    glossary: GLOSSARY,
  });
}
