// The frame around every report: the header, the tabs, the keys and the theme.

import { fill, h, svg } from './dom.js';
import { printable } from './format.js';
import { view } from './view.js';
import { facts, hideTip } from './widgets.js';

/**
 * @typedef {object} Tab
 * @property {string} id
 * @property {string} label
 * @property {() => import('./dom.js').Child} render called on each change of the view
 *
 * @typedef {object} Shell
 * @property {string} title
 * @property {string[]} facts shown after the title
 * @property {Tab[]} tabs the first is the default
 * @property {() => import('./dom.js').Child} [selection] controls for what every tab shows
 * @property {[term: string, meaning: string][]} [glossary]
 */

/** @type {[string, string][]} */
const KEYS = [
  ['1 to 9', 'Switch view'],
  ['/', 'Filter or search; /pattern/ is a regular expression'],
  ['Arrows', 'Move through the ranking or the flame graph; open and close rows; pan the timeline'],
  ['+ and -', 'Zoom the timeline'],
  ['Enter', 'Open or close a row, or zoom to a frame'],
  ['Esc', 'Zoom out, or clear the selection'],
  ['t', 'Light or dark'],
  ['?', 'This help'],
];

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
const theme = () =>
  ['light', 'dark'].includes(view.get('theme')) ? view.get('theme') : prefersDark.matches ? 'dark' : 'light';
const switchTheme = () => view.go({ theme: theme() === 'dark' ? 'light' : 'dark' });

function logo() {
  return svg(
    'svg',
    { viewBox: '0 0 20 20', width: 20, height: 20, 'aria-hidden': 'true' },
    [
      [18, '#5b5bd6'],
      [12, '#f0883e'],
      [6, '#e5484d'],
    ].map(([width, colour], row) =>
      svg('rect', { x: 1, y: 2 + row * 6, width, height: 4.5, rx: 1.5, fill: colour }),
    ),
  );
}

function themeIcon() {
  return svg(
    'svg',
    { viewBox: '0 0 16 16', width: 15, height: 15, 'aria-hidden': 'true' },
    svg('circle', { cx: 8, cy: 8, r: 6.5, fill: 'none', stroke: 'currentColor', 'stroke-width': 1.5 }),
    svg('path', { d: 'M8 1.5a6.5 6.5 0 0 1 0 13z', fill: 'currentColor' }),
  );
}

/** @param {Shell['glossary']} glossary */
function helpDialog(glossary) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    'dialog',
    { 'aria-label': 'Help', onclick: (event) => event.target === dialog && dialog.close() },
    h(
      'div',
      { class: 'stack' },
      h(
        'div',
        { class: 'row' },
        h('h2', { class: 'grow' }, 'Keys'),
        h('button', { onclick: () => dialog.close() }, 'Close'),
      ),
      facts(KEYS),
      glossary && [h('h2', null, 'What the measurements mean'), facts(glossary)],
    ),
  );
  return dialog;
}

/** @param {Tab[]} tabs @param {HTMLDialogElement} help */
function listenForKeys(tabs, help) {
  addEventListener('keydown', (event) => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (typing || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    const tab = tabs[Number(event.key) - 1];
    if (tab) view.go({ tab: tab === tabs[0] ? '' : tab.id });
    else if (event.key === '/')
      /** @type {HTMLElement | null} */ (document.querySelector('main [type=search]'))?.focus();
    else if (event.key === '?') help.showModal();
    else if (event.key === 't') switchTheme();
    else return;
    event.preventDefault();
  });
}

/**
 * Draws again, and gives the focus back to the control marked with the same data-focus.
 * @param {() => void} draw
 */
function keepingFocus(draw) {
  const key = document.activeElement?.getAttribute('data-focus');
  draw();
  const again = key && document.querySelector(`[data-focus="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {Shell} shell */
export function mountShell({ title, facts: titleFacts, tabs, selection, glossary }) {
  const help = helpDialog(glossary);
  const links = h('nav', { 'aria-label': 'Views' });
  const controls = h('div', { class: 'selection' });
  const main = h('main');

  const draw = () =>
    keepingFocus(() => {
      const current = tabs.find((tab) => tab.id === view.get('tab')) ?? tabs[0];
      const scrolled = main.dataset.tab === current.id ? main.scrollTop : 0;
      hideTip();
      document.documentElement.dataset.theme = theme();
      fill(
        links,
        tabs.map((tab) =>
          h(
            'button',
            {
              'aria-current': tab === current && 'page',
              'data-focus': `tab ${tab.id}`,
              onclick: () => view.go({ tab: tab === tabs[0] ? '' : tab.id }),
            },
            tab.label,
          ),
        ),
      );
      fill(controls, selection?.());
      fill(main, current.render());
      main.dataset.tab = current.id;
      main.scrollTop = scrolled;
    });

  document.title = `${printable(title)} · dfprof`;
  document.body.prepend(
    h(
      'header',
      { class: 'masthead' },
      h('span', { class: 'brand' }, logo(), 'dfprof'),
      h('h1', null, title),
      h('p', { class: 'muted grow', title: printable(titleFacts.join(' · ')) }, titleFacts.join('  ·  ')),
      h(
        'button',
        { class: 'icon', title: 'Light or dark (t)', 'aria-label': 'Light or dark', onclick: switchTheme },
        themeIcon(),
      ),
      h(
        'button',
        { class: 'icon', title: 'Keys and terms (?)', 'aria-label': 'Help', onclick: () => help.showModal() },
        '?',
      ),
    ),
    h('div', { class: 'tabs' }, links, controls),
    main,
    help,
  );
  listenForKeys(tabs, help);
  prefersDark.addEventListener('change', draw);
  view.onChange(draw);
  draw();
}
