// The timeline. The range of time that it shows is the range that narrows every other view.

import { scrollingCanvas, themeValue } from '../canvas.js';
import { fill, h, onResize } from '../dom.js';
import { duration, instant } from '../format.js';
import { view } from '../view.js';
import { card, hideTip, legend, notice, segmented, showTip } from '../widgets.js';
import { LABEL_PX, LanePainter } from './lane_painter.js';
import { lanesOf } from './lanes.js';
import { MemoryPainter, memoryKey } from './memory.js';
import { waitLegend } from './parts.js';
import { hasMarkers } from './profile.js';

/** @import { Selection } from './selection.js' */
/** @import { Range } from './slice.js' */

const SHORTEST_RANGE_NS = 2000;
const TICK_PX = 110;
const DRAG_PX = 4;
const SETTLE_MS = 250;
/** The threads share about a screenful of rows for their outer frames. */
const OUTER_ROWS = { shared: 20, least: 5, threads: 8 };

// Kept over redraws. A newly selected call is scrolled to once.
let scrolledPx = 0;
let revealedCall = 0;

/** @param {Selection} selection @returns {Range} */
function firstRange({
  profile: {
    calls,
    model: { capture },
  },
  slice: { call },
  window,
}) {
  if (window || !call)
    return (
      window ?? { from: capture.from_ns, to: Math.max(capture.to_ns, capture.from_ns + SHORTEST_RANGE_NS) }
    );
  const margin = Math.max(calls.duration_ns[call] * 0.04, SHORTEST_RANGE_NS / 2);
  return {
    from: Math.max(calls.start_ns[call] - margin, 0),
    to: calls.start_ns[call] + calls.duration_ns[call] + margin,
  };
}

/** Round times, about TICK_PX apart. @param {Range} range @param {number} widthPx */
function ticks({ from, to }, widthPx) {
  const wanted = ((to - from) * TICK_PX) / widthPx;
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= wanted) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(Math.ceil(to / step) - first, 0) }, (_, i) => {
    const ns = (first + i) * step;
    return h('span', { style: { left: `${((ns - from) / (to - from)) * 100}%` } }, instant(ns, step));
  });
}

class Timeline {
  /** @type {number | null} where the pointer went down, in the canvas */
  #dragFrom = null;
  #settling = 0;

  /** @param {Selection} selection @param {(LanePainter | MemoryPainter)[]} painters */
  constructor(selection, painters) {
    const { from_ns: from, to_ns: to } = selection.profile.model.capture;
    this.whole = { from, to };
    this.range = firstRange(selection);
    this.hasCall = selection.slice.call > 0;
    this.painters = painters;
    this.axis = h('div', { class: 'axis', style: { 'margin-left': `${LABEL_PX}px` } });
    this.place = h('i');
    this.band = h('div', { class: 'band', hidden: true });
    /** @type {Map<string, string>} */
    this.theme = new Map();
    this.surface = scrollingCanvas('Timeline', (frame) => this.#paint(frame));
    const { element, canvas } = this.surface;
    canvas.addEventListener('pointerdown', (event) => this.#down(event));
    canvas.addEventListener('pointermove', (event) => this.#move(event));
    canvas.addEventListener('pointerup', (event) => this.#up(event));
    canvas.addEventListener('pointerleave', hideTip);
    element.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    element.addEventListener('keydown', (event) => this.#press(event));
    element.addEventListener('scroll', () => {
      scrolledPx = element.scrollTop;
    });
    onResize(element, () => element.scrollTo(0, scrolledPx));
    const { call } = selection.slice;
    if (call && call !== revealedCall) scrolledPx = this.#topOf(selection.profile.calls.thread[call]);
    revealedCall = call;
  }

  /** @param {number} thread */
  #topOf(thread) {
    const place = this.painters.findIndex(({ lane }) => lane.thread === thread);
    return this.painters.slice(0, Math.max(place, 0)).reduce((y, painter) => y + painter.heightPx, 0);
  }

  get #widthPx() {
    return Math.max(this.surface.element.clientWidth - LABEL_PX, 1);
  }

  get #stepNs() {
    return (this.range.to - this.range.from) / this.#widthPx;
  }

  /** @param {number} x in the canvas */
  #timeAt(x) {
    return this.range.from + Math.min(Math.max(x - LABEL_PX, 0), this.#widthPx) * this.#stepNs;
  }

  /** @param {import('../canvas.js').Frame} frame */
  #paint({ pen, height, top }) {
    const { range, whole, theme } = this;
    const colour = (/** @type {string} */ name) =>
      theme.get(name) ?? theme.set(name, themeValue(name)).get(name) ?? '';
    const window = {
      pen,
      colour,
      fromNs: range.from,
      stepNs: this.#stepNs,
      widthPx: this.#widthPx,
      heightPx: height,
    };
    let y = 0;
    for (const painter of this.painters) {
      if (y < top + height && y + painter.heightPx > top) painter.paint(window, y - top);
      y += painter.heightPx;
    }
    fill(this.axis, ticks(range, window.widthPx));
    this.axis.style.width = `${window.widthPx}px`;
    const share = (/** @type {number} */ ns) => `${(ns / (whole.to - whole.from)) * 100}%`;
    Object.assign(this.place.style, {
      marginLeft: share(range.from - whole.from),
      width: share(range.to - range.from),
    });
    return y;
  }

  /** Moves a range, if it must, to lie within the capture. @param {number} from @param {number} lengthNs */
  #fitted(from, lengthNs) {
    const length = Math.max(Math.min(lengthNs, this.whole.to - this.whole.from), SHORTEST_RANGE_NS);
    const start = Math.max(Math.min(from, this.whole.to - length), this.whole.from);
    return { from: start, to: start + length };
  }

  /**
   * Samples are kept to the microsecond, so a range is too. With no range the timeline would show the
   * selected call, so beside one the whole capture is spelled out.
   * @param {Range} range
   */
  #commit({ from, to }) {
    const all = from <= this.whole.from && to >= this.whole.to && !this.hasCall;
    view.go(
      all ? { from: 0, to: 0 } : { from: Math.floor(from / 1000) * 1000, to: Math.ceil(to / 1000) * 1000 },
    );
  }

  /** @param {number} factor @param {number} aroundNs */
  #zoomed(factor, aroundNs = (this.range.from + this.range.to) / 2) {
    return this.#fitted(
      aroundNs - (aroundNs - this.range.from) * factor,
      (this.range.to - this.range.from) * factor,
    );
  }

  /** @param {number} pixels */
  #panned(pixels) {
    return this.#fitted(this.range.from + pixels * this.#stepNs, this.range.to - this.range.from);
  }

  /** @param {number} factor */
  zoom(factor) {
    this.#commit(this.#zoomed(factor));
  }

  /** @param {PointerEvent} event */
  #laneAt({ offsetY }) {
    let y = offsetY + this.surface.element.scrollTop;
    const painter = this.painters.find(({ heightPx }) => (y -= heightPx) < 0);
    return painter && { painter, y: y + painter.heightPx };
  }

  /** @param {PointerEvent} event */
  #hit(event) {
    const at = this.#laneAt(event);
    const window = { fromNs: this.range.from, stepNs: this.#stepNs };
    return at?.painter.hit(event.offsetX < LABEL_PX ? null : this.#timeAt(event.offsetX), window, at.y);
  }

  /** @param {PointerEvent} event */
  #down(event) {
    if (event.button) return;
    this.#dragFrom = event.offsetX;
    this.surface.canvas.setPointerCapture(event.pointerId);
  }

  /** The dragged pixels, left first; null for a click. @param {PointerEvent} event */
  #dragged({ offsetX }) {
    if (this.#dragFrom === null || Math.abs(offsetX - this.#dragFrom) < DRAG_PX) return null;
    return [this.#dragFrom, offsetX]
      .map((x) => Math.min(Math.max(x, LABEL_PX), LABEL_PX + this.#widthPx))
      .sort((a, b) => a - b);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const dragged = this.#dragged(event);
    const lines = dragged ? [duration((dragged[1] - dragged[0]) * this.#stepNs)] : this.#hit(event)?.lines;
    this.band.hidden = !dragged;
    if (dragged)
      Object.assign(this.band.style, { left: `${dragged[0]}px`, width: `${dragged[1] - dragged[0]}px` });
    this.surface.canvas.style.cursor = event.offsetX < LABEL_PX ? 'pointer' : 'crosshair';
    if (lines) showTip(event, ...lines);
    else hideTip();
  }

  /** @param {PointerEvent} event */
  #up(event) {
    if (this.#dragFrom === null) return;
    const dragged = this.#dragged(event);
    const changes = this.#hit(event)?.changes;
    const painter = this.#laneAt(event)?.painter;
    this.#dragFrom = null;
    this.band.hidden = true;
    if (dragged && dragged[1] > dragged[0])
      this.#commit(this.#fitted(this.#timeAt(dragged[0]), (dragged[1] - dragged[0]) * this.#stepNs));
    else if (changes) view.go(changes);
    else if (painter instanceof LanePainter && event.offsetX < LABEL_PX) {
      const toggled = new Set(view.get('lanes').split('.').filter(Boolean));
      if (!toggled.delete(String(painter.lane.thread))) toggled.add(String(painter.lane.thread));
      view.step({ lanes: [...toggled].join('.') });
    }
  }

  /** The other views catch up once the wheel rests. @param {WheelEvent} event */
  #wheel(event) {
    if (event.ctrlKey || event.metaKey)
      this.range = this.#zoomed(2 ** (event.deltaY / 200), this.#timeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.range = this.#panned(event.deltaX || event.deltaY);
    else return;
    event.preventDefault();
    this.surface.draw();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => this.axis.isConnected && this.#commit(this.range), SETTLE_MS);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const range = {
      ArrowLeft: this.#panned(-this.#widthPx / 4),
      ArrowRight: this.#panned(this.#widthPx / 4),
      '+': this.#zoomed(0.5),
      '=': this.#zoomed(0.5),
      '-': this.#zoomed(2),
      '−': this.#zoomed(2),
      Escape: this.whole,
    }[event.key];
    if (!range || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.#commit(range);
  }
}

/** @param {Selection} selection */
export function timelineView(selection) {
  const { profile, series, slice } = selection;
  const lanes = lanesOf(profile).filter(({ thread }) => slice.hasThread(thread));
  const painters = LanePainter.all(selection, lanes);
  const outerRows = Math.floor(OUTER_ROWS.shared / lanes.length);
  const stacks =
    view.get('stacks') ||
    (lanes.length === 1 || slice.call
      ? 'open'
      : lanes.length <= OUTER_ROWS.threads || !hasMarkers(profile)
        ? 'outer'
        : 'closed');
  const rows = stacks === 'open' ? Infinity : stacks === 'outer' ? Math.max(outerRows, OUTER_ROWS.least) : 0;
  const toggled = view.get('lanes').split('.');
  for (const painter of painters) {
    const opposite = rows < painter.depth ? painter.depth : 0;
    painter.rows = toggled.includes(String(painter.lane.thread)) ? opposite : Math.min(rows, painter.depth);
  }
  const hasStacks = painters.some(({ depth }) => depth);
  const timeline = new Timeline(
    selection,
    profile.memory ? [new MemoryPainter(profile, profile.memory), ...painters] : painters,
  );
  const { thinned, samples } = profile.detail;
  const leftOut = [
    thinned.calls,
    thinned.visits,
    ...[...new Set([series, profile.blocked, profile.runnable])].map((index) => samples[index]?.thinned),
  ].filter(Boolean);
  /** @param {string} text @param {string} label @param {number} factor */
  const zoomButton = (text, label, factor) =>
    h(
      'button',
      {
        class: 'icon',
        title: label,
        'aria-label': label,
        'data-focus': label,
        onclick: () => timeline.zoom(factor),
      },
      text,
    );

  const element = card(
    'Timeline',
    'Each thread’s scopes, and under them its stacks, from left to right in time. Drag a range, or click a call, to narrow every view to it.',
    leftOut.length > 0 && !slice.pinned && notice(leftOut.join(' ')),
    memoryKey(profile),
    h(
      'div',
      { class: 'row' },
      profile.blocked >= 0 ? waitLegend() : hasStacks && legend([['var(--cpu)', 'Samples']]),
      h('span', { class: 'grow' }),
      hasStacks &&
        segmented(
          'Stacks',
          [
            ['closed', 'No stacks'],
            ['outer', 'Outer frames'],
            ['open', 'Whole stacks'],
          ],
          stacks,
          (choice) => view.go({ stacks: choice, lanes: '' }),
        ),
      h('span', { class: 'meter place', title: 'The part of the capture that is shown' }, timeline.place),
      zoomButton('−', 'Zoom out (-)', 2),
      zoomButton('+', 'Zoom in (+, or Ctrl and the wheel)', 0.5),
    ),
    h('div', { class: 'timeline' }, timeline.axis, timeline.surface.element, timeline.band),
  );
  element.classList.add('fills');
  return element;
}
