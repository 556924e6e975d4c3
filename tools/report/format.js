// Quantities and names as people read them. What was not measured (null) is a dash.

/** @typedef {number | null | undefined} Figure */

const DASH = '–';
const grouped = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/**
 * Three significant digits, as in the terminal.
 * @param {Figure} figure
 * @param {number} step
 * @param {string[]} units
 */
function scaled(figure, step, units) {
  if (figure === null || figure === undefined) return DASH;
  let value = figure;
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= step;
  const size = Math.abs(value);
  return `${value.toFixed(unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/** @param {Figure} ns */
export const duration = (ns) => scaled(ns, 1000, ['ns', 'µs', 'ms', 's']);

/** @param {Figure} size */
export const bytes = (size) => scaled(size, 1024, ['B', 'KB', 'MB', 'GB', 'TB']);

/** @param {Figure} value */
export const count = (value) => (value === null || value === undefined ? DASH : grouped.format(value));

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {Figure} share from 0 to 1 */
export function percent(share) {
  if (share === null || share === undefined || !Number.isFinite(share)) return DASH;
  return share > 0 && share < 0.0005 ? '<0.1%' : `${(share * 100).toFixed(1)}%`;
}

/**
 * A point in time, with the digits to tell it from one `stepNs` away.
 * @param {number} ns
 * @param {number} stepNs
 */
export function instant(ns, stepNs) {
  const [size, unit] = ns >= 1e9 || stepNs >= 1e8 ? [1e9, 's'] : [1e6, 'ms'];
  const decimals = Math.ceil(Math.log10(size / Math.max(stepNs, 1)) - 1e-9);
  return `${(ns / size).toFixed(Math.max(decimals, 0))} ${unit}`;
}

/**
 * Spells out control characters, and the marks that reverse the direction of what follows.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x80
      ? `\\x${code.toString(16).padStart(2, '0')}`
      : `\\u${code.toString(16).padStart(4, '0')}`;
  });
}

/** @param {string} path */
export const basename = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {string} text @param {string[]} pieces */
function holdsInOrder(text, pieces) {
  let end = 0;
  return pieces.every((piece) => {
    const at = text.indexOf(piece, end);
    end = at + piece.length;
    return at >= 0;
  });
}

/**
 * A test for names that hold the query, in any case; `/.../` is a regular expression. A name can be searched
 * for as the page shows it: "…" stands for any text, and a control character is spelled out.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
export function matcher(query) {
  try {
    const pattern = /^\/.+\/$/.test(query) && new RegExp(query.slice(1, -1), 'i');
    if (pattern) return (name) => pattern.test(name);
  } catch {
    // Half-typed patterns are searched for as they stand.
  }
  const pieces = query.trim().toLowerCase().split('…');
  return (name) => holdsInOrder((query.includes('\\') ? printable(name) : name).toLowerCase(), pieces);
}
