// Changes as people read them.

import { h } from '../dom.js';
import { bytes, count, duration, percent } from '../format.js';

/** @import { Change } from './pair.js' */
/** @typedef {(value: number | null) => string} Format */

const VERDICT_CLASSES = { same: '', slower: 'bad', faster: 'good', new: 'warn', gone: 'warn' };

/** @param {string | null} unit @returns {Format} */
export const formatFor = (unit) => (unit === 'nanoseconds' ? duration : unit === 'bytes' ? bytes : count);

/** @param {number} value @param {(size: number) => string} format */
export const signed = (value, format) =>
  `${value > 0 ? '+' : value < 0 ? '−' : ''}${format(Math.abs(value))}`;

/** @param {Change} change */
export const onBothSides = ({ verdict }) => verdict !== 'new' && verdict !== 'gone';

/** As a share of the base; null when a side has nothing. @param {Change} change */
export const relative = (change) =>
  onBothSides(change) && change.before > 0 ? change.size / change.before : null;

/** @param {number} share */
const anyPercent = (share) => `${share >= 1 ? count(share * 100) : (share * 100).toFixed(1)}%`;

/** @type {Format} */
export const signedPercent = (share) => (share === null ? percent(null) : signed(share, anyPercent));

/** @param {Change} change */
export const noisePercent = (change) =>
  relative(change) === null || change.noise === null
    ? percent(null)
    : `±${anyPercent(change.noise / change.before)}`;

/** @param {Change} change */
export const verdictText = ({ verdict, doubt, ofBytes }) =>
  verdictWord(verdict, ofBytes) + (doubt ? '?' : '');

/** @param {string} verdict @param {boolean} ofBytes */
export const verdictWord = (verdict, ofBytes) =>
  (ofBytes && { slower: 'more', faster: 'less' }[verdict]) || verdict;

/** @param {Change} change */
const verdictClass = ({ verdict, doubt }) => (doubt ? 'warn' : VERDICT_CLASSES[verdict]);

/** @param {Change} change */
export const verdictBadge = (change) =>
  h('span', { class: `badge ${verdictClass(change)}`, title: change.doubt }, verdictText(change));

/** Text in the colour of a verdict. @param {Change} change @param {string} text */
export const inVerdict = (change, text) => h('span', { class: verdictClass(change) || 'muted' }, text);

/** "a → b", or one of them when they read the same or a side has none. @param {(string | null)[]} sides */
export const fromTo = (...sides) => [...new Set(sides.filter((side) => side !== null))].join(' → ');

/** The lines of a tooltip. @param {Change} change @param {Format} format */
export function changeLines(change, format) {
  const share = relative(change) === null ? '' : ` (${signedPercent(relative(change))})`;
  return [
    `${format(change.before)} → ${format(change.after)}: ${signed(change.size, format)}${share}, ${verdictText(change)}`,
    onBothSides(change) && change.noise !== null && `Noise ±${format(change.noise)}`,
    change.doubt,
  ];
}
