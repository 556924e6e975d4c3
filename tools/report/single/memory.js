// The timeline's first lane: the live heap in front of the resident size.

import { h } from '../dom.js';
import { bytes, instant, percent } from '../format.js';
import { legend } from '../widgets.js';
import { LABEL_PX } from './lane_painter.js';

/** @import { Profile } from './profile.js' */

const HEIGHT_PX = 112;
const PLOT = { top: 6, bottom: HEIGHT_PX - 10 };
const COLOURS = { heap: '--series-0', files: '--series-2', other: '--neutral', resident: '--ink' };

/** What the lane's colours mean, and how much of the resident size the heap explains. @param {Profile} profile */
export function memoryKey({ memory, detail }) {
  if (!memory) return null;
  /** @type {[background: string, text: string][]} */
  const entries = [[`var(${COLOURS.heap})`, 'Live heap, estimated']];
  if (memory.other.some((size) => size >= 0))
    entries.push(
      [`var(${COLOURS.files})`, 'Resident files and shared memory'],
      [`var(${COLOURS.other})`, 'Other resident memory'],
    );
  if (memory.resident.some((size) => size >= 0))
    entries.push([
      `linear-gradient(transparent 40%, var(${COLOURS.resident}) 0 60%, transparent 0)`,
      'Resident size, as last read',
    ]);
  return h(
    'div',
    { class: 'memory' },
    detail.memory?.explained && h('p', { class: 'muted' }, detail.memory.explained),
    legend(entries),
  );
}

/** The table has a row for each of some equal steps of time. A size that is not known is -1. */
export class MemoryPainter {
  heightPx = HEIGHT_PX;
  lane = { thread: -1 };

  /** @param {Profile} profile @param {import('./packed.js').Table} table */
  constructor({ model: { capture } }, table) {
    this.table = table;
    this.fromNs = capture.from_ns;
    this.stepNs = Math.max(capture.to_ns - capture.from_ns, 1) / table.heap.length;
    this.most = Math.max(1, ...table.heap, ...table.resident);
  }

  /** The row with the highest heap in a pixel's time; -1 for none. @param {number} ns @param {number} lengthNs */
  #rowAt(ns, lengthNs) {
    const { heap } = this.table;
    const first = Math.max(Math.floor((ns - this.fromNs) / this.stepNs), 0);
    const end = Math.min(Math.ceil((ns + lengthNs - this.fromNs) / this.stepNs), heap.length);
    let highest = -1;
    for (let row = first; row < end; row++) if (highest < 0 || heap[row] >= heap[highest]) highest = row;
    return highest;
  }

  /** @param {import('./lane_painter.js').Window} window @param {number} y */
  paint({ pen, colour, fromNs, stepNs, widthPx }, y) {
    const { heap, resident, other } = this.table;
    const level = (/** @type {number} */ size) =>
      y + Math.round(PLOT.bottom - (size / this.most) * (PLOT.bottom - PLOT.top));
    pen.fillStyle = colour('--line');
    pen.fillRect(0, y + HEIGHT_PX - 4, LABEL_PX + widthPx, 1);
    pen.fillRect(LABEL_PX, level(this.most), widthPx, 1);
    pen.fillStyle = colour('--ink');
    pen.fillText('Memory', 16, y + 11);
    pen.fillStyle = colour('--muted');
    pen.textAlign = 'right';
    pen.fillText(bytes(this.most), LABEL_PX - 8, level(this.most) + 5);
    pen.fillText('0', LABEL_PX - 8, level(0) - 5);
    pen.textAlign = 'left';
    for (let x = 0, before = NaN; x < widthPx; x++) {
      const row = this.#rowAt(fromNs + x * stepNs, stepNs);
      const fill = (/** @type {string} */ name, /** @type {number} */ size) => {
        pen.fillStyle = colour(name);
        pen.fillRect(LABEL_PX + x, level(size), 1, level(0) - level(size));
      };
      if (row < 0) continue;
      if (other[row] >= 0) {
        fill(COLOURS.other, resident[row]);
        fill(COLOURS.files, resident[row] - other[row]);
      }
      fill(COLOURS.heap, heap[row]);
      const now = resident[row] >= 0 ? level(resident[row]) : NaN;
      const from = Number.isNaN(before) ? now : before;
      pen.fillStyle = colour(COLOURS.resident);
      pen.fillRect(LABEL_PX + x, Math.min(from, now) - 1, 1, Math.abs(now - from) + 1.5);
      before = now;
    }
  }

  /**
   * @param {number | null} ns null over the label
   * @param {{stepNs: number}} window
   * @returns {{lines: (string | null)[], changes?: import('../view.js').Changes} | null}
   */
  hit(ns, { stepNs }) {
    const row = ns === null ? -1 : this.#rowAt(ns, stepNs);
    if (row < 0) return null;
    const [heap, resident, other] = [this.table.heap[row], this.table.resident[row], this.table.other[row]];
    const rest = Math.max(resident - heap, 0);
    return {
      lines: [
        `Live heap ≈${bytes(heap)}`,
        resident < 0 ? null : `Resident ${bytes(resident)}`,
        other < 0
          ? null
          : `Not explained by the heap: ${bytes(rest)} (${percent(rest / resident)}), of which files and shared memory are ${bytes(rest - other)}`,
        `At ${instant(this.table.time_us[row] * 1000, Math.max(stepNs, 1000))}`,
      ],
    };
  }
}
