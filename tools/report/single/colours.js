// The light colours of bars. A name always gets the same one.

import { nameHash } from '../canvas.js';
import { warmColour } from '../flame.js';
import { FUNCTION } from './profile.js';

/** @import { Fn, Scope } from './profile.js' */

/**
 * Every frame of a scroll asks for each colour again.
 * @template {object} T
 * @param {(item: T, hash: number) => string} choose
 */
function remembered(choose) {
  /** @type {Map<T, string>} */
  const known = new Map();
  return (/** @type {T & {name: string}} */ item) => {
    let colour = known.get(item);
    if (!colour) known.set(item, (colour = choose(item, nameHash(item.name))));
    return colour;
  };
}

export const scopeColour = remembered((/** @type {Scope} */ { kind }, hash) =>
  ['operation', 'phase', 'context'].includes(kind)
    ? `hsl(${218 + hash * 56} 78% ${79 + ((hash * 53) % 1) * 6}%)`
    : 'hsl(230 18% 82%)',
);

/** Grey for what has no name and green for the kernel; otherwise null. @param {Fn} fn @param {number} hash */
function specialColour({ flags }, hash) {
  if (flags & (FUNCTION.synthetic | FUNCTION.unresolved)) return `hsl(220 10% ${74 + hash * 8}%)`;
  return flags & FUNCTION.kernel ? `hsl(${100 + hash * 40} 42% 72%)` : null;
}

const running = remembered((/** @type {Fn} */ fn, hash) => specialColour(fn, hash) ?? warmColour(fn));
const waiting = remembered(
  (/** @type {Fn} */ fn, hash) =>
    specialColour(fn, hash) ?? `hsl(${188 + hash * 26} 68% ${70 + ((hash * 31) % 1) * 9}%)`,
);

/** Code is warm, and waits are cool. @param {Fn} fn @param {boolean} inWait */
export const functionColour = (fn, inWait) => (inWait ? waiting : running)(fn);
