// How the capture was recorded: metadata, quality, counters and binaries. No selection narrows these.

import { h } from '../dom.js';
import { count, duration, percent, printable } from '../format.js';
import { card, facts, table } from '../widgets.js';
import { MEANING } from './glossary.js';
import { amount, findingList, shareBar } from './parts.js';

/** @import { Column } from '../widgets.js' */
/** @import { Profile } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Module } from './types.js' */

const SYMBOLS = new Map([
  ['debug', ['Names and lines', 'good']],
  ['table', ['Names', 'good']],
  ['exported', ['Stripped', 'warn']],
  ['missing', ['Missing', 'bad']],
  ['mismatch', ['Another build', 'bad']],
]);

/** @param {Profile} profile */
function qualityCard(profile) {
  const { quality, series, weight } = profile.model;
  const unit = series[weight ?? -1]?.unit ?? 'samples';
  const part = (/** @type {number | null} */ value) => [
    amount(value, unit),
    percent(quality.total && value !== null ? value / quality.total : null),
  ];
  /** @type {[keyof typeof MEANING, string[]][]} */
  const rows = [
    ['Attributed', part(quality.attributed)],
    ['Ambiguous', part(quality.ambiguous)],
    ['Unattributed', part(quality.unattributed)],
    ['Inherited', part(quality.inherited)],
    ['Truncated', part(quality.truncated)],
    ['Unresolved', part(quality.unresolved)],
    ['Lost', [count(quality.lost)]],
    ['Unsampled', [duration(quality.unsampled_ns)]],
    ['Dropped scopes', [count(quality.dropped_scopes)]],
  ];
  return card(
    'Capture quality',
    'Over the whole capture. A dash is something that was not measured.',
    findingList(profile, quality.warnings),
    table(
      [
        { label: 'Measure', cell: ([name]) => h('span', { class: 'clip' }, name) },
        { label: 'Amount', numeric: true, cell: ([, [value]]) => value },
        { label: 'Share', numeric: true, cell: ([, [, share]]) => share },
        { label: 'Meaning', cell: ([name]) => h('span', { class: 'muted small' }, MEANING[name]) },
      ],
      rows,
    ),
  );
}

/** @param {Profile} profile */
function metadataCard({ model: { capture } }) {
  const listed = (/** @type {boolean} */ wanted) =>
    facts(capture.meta.filter(({ custom }) => custom === wanted).map(({ key, value }) => [key, value]));
  return card(
    'Metadata',
    'What ran, where, and with which settings.',
    facts([
      ['Sampler', capture.sampler],
      ['Rate', capture.sample_hz && `${count(capture.sample_hz)} Hz`],
      ['Rate reached', capture.effective_hz && `${count(capture.effective_hz)} Hz`],
      ['Complete', capture.complete ? 'yes' : 'no'],
      ['Filtered', capture.filtered && 'yes, on the command line'],
      ['Waits', capture.waits_note],
    ]),
    capture.meta.some(({ custom }) => custom) && [h('h3', null, 'Given with --meta'), listed(true)],
    capture.meta.some(({ custom }) => !custom) && [h('h3', null, 'Recorded'), listed(false)],
  );
}

/** @param {Profile} profile */
function countersCard({ model }) {
  const counters = model.series.filter(({ counter }) => counter);
  return (
    counters.length > 0 &&
    card(
      'Counters',
      'Over the whole capture. The ranking has them for each scope.',
      facts(
        counters.map(({ name, unit, total, missing }) => [
          name,
          missing ? 'missing: the machine could not count it' : amount(total, unit),
        ]),
      ),
    )
  );
}

/** @param {Profile} profile */
function binariesCard({ model }) {
  /** @type {Column<Module>[]} */
  const columns = [
    {
      label: 'Binary',
      sort: ({ name }) => name,
      cell: ({ name, path, build_id: id }) => h('span', { title: printable(`${path} ${id ?? ''}`) }, name),
    },
    { label: 'Self', numeric: true, sort: ({ self }) => self, cell: (module) => shareBar(module.self_share) },
    {
      label: 'Unresolved',
      numeric: true,
      sort: (module) => module.unresolved_share,
      cell: (module) => percent(module.unresolved_share),
    },
    {
      label: 'Symbols',
      cell: ({ symbols }) =>
        h(
          'span',
          { class: `badge ${SYMBOLS.get(symbols)?.[1] ?? ''}` },
          SYMBOLS.get(symbols)?.[0] ?? 'Unknown',
        ),
    },
    {
      label: 'Note',
      cell: ({ note, remedy }) =>
        h('span', { class: 'muted small' }, [note, remedy].filter(Boolean).join(' · ')),
    },
  ];
  return (
    model.modules.length > 0 &&
    card(
      'Binaries',
      'Where all the samples fell, and what each file could name.',
      table(columns, model.modules),
    )
  );
}

/** @param {Profile} profile */
function thinnedCard({ model, detail }) {
  const sentences = [
    ...model.thinned,
    ...Object.values(detail.thinned),
    ...detail.samples.flatMap((series) => series?.thinned ?? []),
  ];
  return (
    sentences.length > 0 &&
    card(
      'Left out of this page',
      'The profile itself has all of it.',
      sentences.map((text) => h('p', null, text)),
    )
  );
}

/** @param {Selection} selection */
export const captureView = ({ profile }) => [
  h('div', { class: 'pairs uneven' }, qualityCard(profile), metadataCard(profile)),
  countersCard(profile),
  binariesCard(profile),
  thinnedCard(profile),
];
