// A function's machine code between its source lines. The page's stacks have no addresses, so its weights are
// those of the whole profile, whatever is selected.

import { h } from '../dom.js';
import { percent } from '../format.js';
import { card, notice } from '../widgets.js';
import { codeTable } from './code_table.js';
import { highlighter } from './highlight.js';
import { unitsOf } from './parts.js';

/** @import { Fn } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Assembly, Instruction } from './types.js' */

/** Only ‘dfprof report --source’ embeds any. @param {Selection} selection @param {Fn} fn */
export const assemblyOf = ({ profile }, fn) =>
  profile.model.instructions?.find((each) => each.function === fn.id);

/** @param {Instruction} instruction */
function sourceRow({ file, line, inlined, source, follows_gap: gap }) {
  return h(
    'tr',
    { class: gap ? 'gap' : '', style: { '--heat': '0' } },
    h('td', { class: 'gutter', colspan: 4 }),
    h(
      'td',
      { class: 'code mono' },
      h('span', { class: 'muted' }, `${file}:${line}${inlined ? ` (${inlined})` : ''}  `),
      highlighter(file ?? '')((source ?? '').trim(), false),
    ),
  );
}

/** @param {Assembly} assembly @param {(value: number) => string} amount */
function rowsOf({ instructions, hottest, total: whole }, amount) {
  const most = Math.max(...instructions.map(({ total }) => total));
  return instructions.map((each) => {
    const { address, text, target, self, total } = each;
    return [
      each.starts_line && sourceRow(each),
      h(
        'tr',
        {
          class: `${address === hottest ? 'hottest' : ''} ${each.follows_gap && !each.starts_line ? 'gap' : ''}`,
          style: { '--heat': String(total / most) },
        },
        [self, total].map((value) => h('td', { class: 'number' }, value !== 0 && amount(value))),
        h('td', { class: 'number muted' }, total !== 0 && percent(total / whole)),
        h('td', { class: 'number muted mono gutter' }, address.toString(16)),
        h(
          'td',
          { class: 'code mono' },
          `    ${text}`,
          target && h('span', { class: 'token-call' }, ` <${target}>`),
          address === hottest && h('span', { class: 'badge bad' }, 'hottest'),
        ),
      ),
    ];
  });
}

/**
 * @param {Selection} selection
 * @param {Fn} fn @param {Assembly} assembly @param {HTMLElement | false} control
 */
export function instructionsCard({ profile }, fn, assembly, control) {
  const { label, short } = unitsOf(profile, profile.model.weight ?? 0);
  const element = codeTable(
    ['Self', 'Total', 'Of function', 'Address'],
    'Instruction',
    rowsOf(assembly, short),
  );
  return card(
    fn.short,
    `${label} on each instruction in the whole profile, whatever is selected. ` +
      'A sample often lands on the instruction after the one that was slow.',
    control,
    assembly.problem && notice(assembly.problem),
    assembly.instructions.length > 0 && element,
  );
}
