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
 * @property {() => import('./dom.js').Child} [chips] what narrows every tab; each removes itself
 * @property {[term: string, meaning: string][]} [glossary]
 */

/** @type {[string, string][]} */
const KEYS = [
  ['1 to 9', 'Switch view'],
  ['/', 'Filter or search; /pattern/ is a regular expression'],
  ['Arrows', 'Move through the ranking or the flame graph; open and close rows; pan the timeline'],
  ['+ and -', 'Zoom the timeline'],
  ['Enter', 'Open or close a row, or zoom to a frame'],
  ['Esc', 'Zoom out, or clear the selection in the ranking'],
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

/** @param {string} attribute @param {string} value @returns {HTMLElement[]} */
const marked = (attribute, value) =>
  Array.from(document.querySelectorAll(`[${attribute}="${CSS.escape(value)}"]`));

/**
 * Draws again, and keeps the reader's place. Each element marked with data-scroll stays scrolled as it was.
 * The focus returns to the control with the same data-focus; if that is gone, to what held it, or to `last`.
 * @param {HTMLElement} last
 * @param {() => void} draw
 */
function keepingPlace(last, draw) {
  const scrolled = Array.from(document.querySelectorAll('[data-scroll]'), (element) => ({
    key: element.getAttribute('data-scroll') ?? '',
    top: element.scrollTop,
  }));
  const focused = document.activeElement;
  const holders = [];
  for (let at = focused; at; at = at.parentElement) {
    const key = at.getAttribute('data-focus');
    if (key) holders.push({ key, place: marked('data-focus', key).findIndex((each) => each === at) });
  }
  draw();
  for (const { key, top } of scrolled) if (top) marked('data-scroll', key)[0]?.scrollTo(0, top);
  if (!focused || focused.isConnected) return;
  const again = holders.map(({ key, place }) => marked('data-focus', key)[place]);
  (again.find((element) => element && !element.matches(':disabled')) ?? last).focus({ preventScroll: true });
}

/** @param {Shell} shell */
export function mountShell({ title, facts: titleFacts, tabs, selection, chips, glossary }) {
  const help = helpDialog(glossary);
  const links = h('nav', { 'aria-label': 'Views' });
  const controls = h('div', { class: 'selection' });
  const narrowing = h('div', { class: 'chips' });
  const main = h('main', { tabindex: -1, 'data-focus': 'main' });

  const draw = () =>
    keepingPlace(main, () => {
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
      fill(narrowing, chips?.());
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
      narrowing,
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
    h('section', { class: 'tabs', 'aria-label': 'View and selection' }, links, controls),
    main,
    help,
  );
  listenForKeys(tabs, help);
  prefersDark.addEventListener('change', draw);
  view.onChange(draw);
  draw();
}
