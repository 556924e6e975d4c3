// The table that source lines and instructions share.

import { h, onResize } from '../dom.js';

/**
 * It opens scrolled to the row marked "hottest".
 * @param {string[]} figures the headings of the columns before the code
 * @param {string} heading of the code
 * @param {import('../dom.js').Child} rows
 * @param {boolean} [bare] there is no text, so bars stand in its place
 */
export function codeTable(figures, heading, rows, bare = false) {
  const headings = figures.map((name) => h('th', { class: 'number', scope: 'col' }, name));
  const element = h(
    'div',
    { class: `table source ${bare ? 'bare' : ''}`, tabindex: 0, 'data-focus': 'source' },
    h(
      'table',
      null,
      h('thead', null, h('tr', null, headings, h('th', { scope: 'col' }, heading))),
      h('tbody', null, rows),
    ),
  );
  onResize(element, () => {
    const hottest = /** @type {HTMLElement | null} */ (element.querySelector('.hottest'));
    element.scrollTo(0, (hottest?.offsetTop ?? 0) - element.clientHeight * 0.6);
  });
  return element;
}
