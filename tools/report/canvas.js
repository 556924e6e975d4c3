// A canvas that stays the size of its window while tall content scrolls through it.

import { h, onResize } from './dom.js';
import { printable } from './format.js';

export const BAR_INK = '#1c1f2b';

/** A CSS variable's value in the current theme. @param {string} name */
export const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

/** A number from 0 to 1 that a name always gets, to choose its colour by. @param {string} name */
export function nameHash(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
}

/** The colours of a bar that is outside the selection or the search, and of its name. */
export const dimmedColours = () => ({ fill: themeValue('--dimmed'), ink: themeValue('--dimmed-ink') });

/**
 * A name without its leading qualifiers, as far as they do not fit: methods of one class differ at the end.
 * @param {string} name
 * @param {(text: string) => boolean} fits
 */
function unqualified(name, fits) {
  let text = name;
  for (let at = 0, depth = 0; at < name.length; at++) {
    depth += Number('<(['.includes(name[at])) - Number('>)]'.includes(name[at]));
    if (depth || !name.startsWith('::', at)) continue;
    if (fits(text)) break;
    text = `…${name.slice(at + 2)}`;
  }
  return fits(text) ? text : text.replace(/^…/, ''); // it will lose its end too
}

/**
 * Writes as much of a name as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} x
 * @param {number} middleY
 * @param {number} width
 */
export function writeFitted(pen, name, x, middleY, width) {
  if (width < 18) return;
  const most = width / 3;
  const fits = (/** @type {string} */ text) => text.length <= most && pen.measureText(text).width <= width;
  const whole = printable(name.includes('::') ? unqualified(name, fits) : name);
  const text = whole.slice(0, most);
  let length = text.length;
  const wanted = pen.measureText(text).width;
  if (wanted > width) {
    length = Math.floor((length * width) / wanted);
    while (length > 0 && !fits(`${text.slice(0, length)}…`)) length--;
  }
  if (length === whole.length) pen.fillText(text, x, middleY);
  else if (length > 1) pen.fillText(`${text.slice(0, length)}…`, x, middleY);
}

/**
 * @typedef {{pen: CanvasRenderingContext2D, width: number, height: number, top: number}} Frame
 * @param {string} label for screen readers, and to keep the focus
 * @param {(frame: Frame) => number} paint draws the window that starts `top` pixels down; gives the whole
 *   height
 */
export function scrollingCanvas(label, paint) {
  const canvas = h('canvas');
  const extent = h('div', null, canvas);
  const element = h(
    'div',
    { class: 'canvas', tabindex: 0, role: 'application', 'aria-label': label, 'data-focus': label },
    extent,
  );
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const font = `12px ${themeValue('--sans')}`;

  function draw() {
    const { clientWidth: width, clientHeight: height, scrollTop: top } = element;
    if (!width) return;
    const size = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    canvas.style.height = `${height}px`;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = font;
    pen.textBaseline = 'middle';
    pen.textRendering = 'optimizeSpeed'; // no ligatures
    extent.style.height = `${Math.max(paint({ pen, width, height, top }), height)}px`;
  }

  element.addEventListener('scroll', draw);
  onResize(element, draw);
  return { element, canvas, draw };
}
