// A function's source, with the selection's weight on each line.

import { h } from '../dom.js';
import { basename, percent } from '../format.js';
import { view } from '../view.js';
import { card, empty, notice, toggle } from '../widgets.js';
import { codeTable } from './code_table.js';
import { functionList, otherWeights, whyAbsent } from './functions.js';
import { highlighter } from './highlight.js';
import { assemblyOf, instructionsCard } from './instructions.js';
import { caveats, noSamples, unitsOf, weightOf } from './parts.js';

/** @import { Fn } from './profile.js' */
/** @import { Selection } from './selection.js' */

const MOST_LINES = 3000;
const WHY_NO_TEXT = new Map([
  [
    'not_requested',
    'Source text is private, so only the sampled lines are listed. ‘dfprof report --source’ embeds it.',
  ],
  [
    'missing',
    'The source file was not found when this report was made, so only the sampled lines are listed.',
  ],
  ['changed', 'The source file has changed since the capture, so only the sampled lines are listed.'],
  ['unverified', 'The capture has no checksum of this file, so it may have changed since.'],
  ['left_out', 'Only the hottest functions have their text in the page. ‘dfprof annotate’ shows any.'],
]);

/**
 * Its sampled lines and its listed ones, the main file's first.
 * @param {Selection} selection
 * @param {Fn} fn
 * @param {import('./types.js').Listing} [listing]
 */
function linesOf({ profile: { functions, sites, tree, detail }, weights }, fn, listing) {
  const ranks = weights().rank((node) => {
    const site = tree.site[node];
    return functions[tree.fn[node]] === fn && sites.line[site]
      ? `${sites.line[site]} ${detail.files[sites.file[site]]}`
      : null;
  });
  const lines = new Map(
    ranks.map(({ key, self, total }) => [
      key,
      { line: parseInt(key, 10), file: key.slice(key.indexOf(' ') + 1), self, total, text: '' },
    ]),
  );
  const mainFile = listing?.file ?? [...lines.values()][0]?.file;
  const hottest = lines.get(ranks[0]?.key);
  for (const { line, text } of listing?.lines ?? []) {
    const key = `${line} ${mainFile}`;
    if (text !== null)
      lines.set(key, Object.assign(lines.get(key) ?? { line, file: mainFile, self: 0, total: 0 }, { text }));
  }
  const sorted = [...lines.values()]
    .slice(0, MOST_LINES)
    .sort(
      (a, b) =>
        Number(b.file === mainFile) - Number(a.file === mainFile) ||
        a.file.localeCompare(b.file) ||
        a.line - b.line,
    );
  return { lines: sorted, mainFile, hottest };
}

/** @param {Selection} selection @param {Fn} fn */
function whyNoLines(selection, fn) {
  if (!selection.profile.withLines.has(fn))
    return 'No line of this function is known. Lines need debug data: build with -g.';
  if (weightOf(selection, fn).total)
    return 'Its samples in this selection are in code that has no line number.';
  const others = otherWeights(selection, fn);
  return [whyAbsent(selection, fn), others && [' It has ', others, '.']];
}

/** @param {Selection} selection @param {Fn} fn */
function listingCard(selection, fn) {
  const { profile, series, weights } = selection;
  const listing = profile.model.lines.find((each) => each.function === fn.id);
  const { lines, mainFile, hottest } = linesOf(selection, fn, listing);
  const assembly = assemblyOf(selection, fn);
  const control =
    Boolean(assembly && hottest) &&
    h('div', null, toggle('instructions', 'Instructions', 'Show the machine code between the source lines'));
  if (assembly && (view.get('instructions') || !profile.withLines.has(fn)))
    return instructionsCard(selection, fn, assembly, control);
  if (!hottest) return card(fn.short, null, empty(whyNoLines(selection, fn)));
  const { label, short } = unitsOf(profile, series, selection.slice.estimates(series));
  const embedded = profile.model.lines.some(({ source }) => source !== 'not_requested');
  const why = WHY_NO_TEXT.get(listing?.source ?? (embedded ? 'left_out' : 'not_requested'));
  const highlight = highlighter(mainFile);

  const rows = lines.map((each, place) => {
    const { line, file, self, total, text } = each;
    const follows = !place || (lines[place - 1].file === file && lines[place - 1].line === line - 1);
    return h(
      'tr',
      {
        class: `${each === hottest ? 'hottest' : ''} ${follows ? '' : 'gap'}`,
        style: { '--heat': String(Math.max(total / hottest.total, 0)) },
      },
      [self, total].map((value) => h('td', { class: 'number' }, value !== 0 && short(value))),
      h('td', { class: 'number muted' }, total !== 0 && percent(total / weights().total)),
      h('td', { class: 'number muted mono gutter' }, file === mainFile ? line : `${basename(file)}:${line}`),
      h(
        'td',
        { class: 'code mono' },
        highlight(text, follows),
        each === hottest && h('span', { class: 'badge bad' }, 'hottest'),
      ),
    );
  });
  const element = codeTable(
    ['Self', 'Total', 'Share', 'Line'],
    mainFile,
    rows,
    !lines.some(({ text }) => text),
  );
  return card(
    fn.short,
    `${label} on each line: in the line itself, and with what it calls. More orange is a larger total.`,
    control,
    why && notice(why),
    element,
  );
}

/** @param {Selection} selection */
export function sourceView(selection) {
  const ranks = selection
    .weights()
    .functions()
    .filter(({ key }) => selection.profile.withLines.has(key) || assemblyOf(selection, key));
  if (!ranks.length && !selection.fn)
    return selection.weights().total
      ? empty('No function in this selection has line numbers. Build with -g.')
      : noSamples(selection);
  const withText = new Set(
    selection.profile.model.lines.filter(({ lines }) => lines[0]?.text).map((listing) => listing.function),
  );
  const fn = selection.fn ?? (ranks.find(({ key }) => withText.has(key.id)) ?? ranks[0]).key;
  return [
    caveats(selection),
    h('div', { class: 'split left fills' }, functionList(selection, ranks, fn), listingCard(selection, fn)),
  ];
}
