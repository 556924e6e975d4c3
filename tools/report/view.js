// What the page shows, kept in the URL fragment, so that a reload, the Back button and a pasted link all
// work.

/** Keys to set; '', 0 and null remove one. @typedef {Record<string, string | number | null>} Changes */

const parse = () => new URLSearchParams(location.hash.slice(1));
let current = parse();
let redraw = () => {};

/** @param {Changes} changes */
function href(changes) {
  const next = new URLSearchParams(current);
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, String(value));
    else next.delete(key);
  }
  return `#${next}`;
}

export const view = {
  /** '' when unset. @param {string} key */
  get: (key) => current.get(key) ?? '',

  /** The link to this view with some changes. */
  href,

  /** Redraws, with a history entry if anything changed. @param {Changes} changes */
  go(changes) {
    if (href(changes) !== href({})) history.pushState(null, '', href(changes));
    current = parse();
    redraw();
  },

  /** Remembers what is already on the screen. @param {Changes} changes */
  note(changes) {
    history.replaceState(null, '', href(changes));
    current = parse();
  },

  /** Redraws with no history entry, for a step too small to go back to. @param {Changes} changes */
  step(changes) {
    view.note(changes);
    redraw();
  },

  /** @param {() => void} callback */
  onChange(callback) {
    redraw = callback;
  },
};

addEventListener('popstate', () => {
  current = parse();
  redraw();
});
