// Builds elements. Strings only ever become text nodes, so a profile's names cannot become markup.

import { printable } from './format.js';

/** @typedef {Node | string | number | null | undefined | false | Children} Child */
/**
 * @typedef {{[place: number]: Child, length: number}} Children an array; JSDoc lets only an object type recur
 */
/**
 * Attributes, `onclick`-style handlers and a `style` object. Null, undefined and false set nothing.
 * @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string> |
 *   ((event: any) => void)>} Props
 */

/** @param {Element} parent @param {Child[]} children */
function append(parent, children) {
  for (const child of children) {
    if (Array.isArray(child)) append(parent, child);
    else if (child instanceof Node) parent.append(child);
    else if (child || child === 0) parent.append(printable(String(child)));
  }
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Props | null} props @param {Child[]} children
 */
function build(element, props, children) {
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
    else if (typeof value === 'object')
      Object.entries(value).forEach((rule) => element.style.setProperty(...rule));
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  append(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Props | null} [props] @param {Child[]} children
 */
export function h(tag, props = null, ...children) {
  return build(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag @param {Props | null} [props] @param {Child[]} children
 */
export function svg(tag, props = null, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), props, children);
}

/** Replaces an element's contents. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, children);
}

/**
 * Calls back once the element is laid out, and when its size changes.
 * @param {Element} element
 * @param {() => void} callback
 */
export function onResize(element, callback) {
  const observer = new ResizeObserver(() => (element.isConnected ? callback() : observer.disconnect()));
  observer.observe(element);
}
