// Colours source lines. It knows only what the C family, Rust, Go and Python share, which is enough to read
// by.

import { h } from '../dom.js';

const KEYWORDS = new Set(
  `alignas as async auto await bool break case catch char class const constexpr continue def default defer
  delete do double elif else enum except extern false float fn for func go goto if impl import in inline int lambda let long loop
  match mut namespace new noexcept nullptr operator private protected pub public range return self short signed sizeof static struct
  switch template this throw true try typedef typename union unsafe unsigned using var virtual void volatile while with`.split(
    /\s+/,
  ),
);

const COMMON = String.raw`(?<string>"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])')|(?<number>\b\d[\w.]*)|(?<word>[A-Za-z_]\w*)`;
const SLASH_COMMENTS = new RegExp(
  String.raw`(?<comment>//.*|/\*.*?(?:\*/|$))|(?<keyword>^\s*#\s*\w+)|${COMMON}`,
  'g',
);
const HASH_COMMENTS = new RegExp(`(?<comment>#.*)|${COMMON}`, 'g');
const TAB_STOP = 4;

/** @param {string} text */
const expandTabs = (text) =>
  text.split('\t').reduce((done, next) => done + ' '.repeat(TAB_STOP - (done.length % TAB_STOP)) + next);

/** @param {RegExpMatchArray} match @param {string} after */
function kindOf({ groups = {} }, after) {
  if (!groups.word) return Object.keys(groups).find((name) => groups[name]);
  return KEYWORDS.has(groups.word) || groups.word.endsWith('_t') ? 'keyword' : after === '(' && 'call';
}

/**
 * Gives a function to call on each line in turn, saying whether it follows the one before.
 * @param {string} file
 */
export function highlighter(file) {
  const tokens = /\.(py|rb|pl|sh)$/.test(file) ? HASH_COMMENTS : SLASH_COMMENTS;
  let inComment = false;

  return (/** @type {string} */ line, /** @type {boolean} */ follows) => {
    const reopened = inComment && follows ? '/*' : '';
    const text = reopened + expandTabs(line);
    const pieces = [];
    let done = reopened.length;
    inComment = false;
    for (const match of text.matchAll(tokens)) {
      const end = match.index + match[0].length;
      const kind = kindOf(match, text[end]);
      if (!kind) continue;
      pieces.push(
        text.slice(done, match.index),
        h('span', { class: `token-${kind}` }, text.slice(Math.max(match.index, done), end)),
      );
      inComment = match[0].startsWith('/*') && !match[0].slice(2).endsWith('*/');
      done = end;
    }
    return [...pieces, text.slice(done)];
  };
}
