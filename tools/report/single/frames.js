// The stack tree without inlined frames, or without the code that is not the program's own. It follows
// lib/profile/fold.c, so that the switches give what --fold-inlined and --own-code give.

import { FUNCTION, linkTree } from './profile.js';

/** @import { Table } from './packed.js' */
/** @import { Fn, Profile } from './profile.js' */

/** @type {Fn} */
const SYSTEM_CODE = {
  id: 0,
  name: '[system code]',
  short: '[system code]',
  module: '',
  file: '',
  line: 0,
  flags: FUNCTION.synthetic,
  aliases: '',
  own: false,
};

/** A frame such as [truncated] or [lock: futex] is nobody's code, and always stays. @param {Fn} fn */
const isLabel = ({ flags }) => (flags & (FUNCTION.synthetic | FUNCTION.kernel)) === FUNCTION.synthetic;

/**
 * Nodes are only left out, never joined, so those that stay are still in preorder.
 * @param {Profile} profile @param {(node: number) => boolean} stays
 */
function keepNodes({ tree, functions }, stays) {
  const [up, site, fn] = [[0], [0], [0]];
  /** @param {number} parent @param {number} itsSite @param {number} itsFunction */
  const add = (parent, itsSite, itsFunction) => {
    site.push(itsSite);
    fn.push(itsFunction);
    return up.push(up.length - parent) - 1;
  };
  const [nearest, nodeOf] = [0, 0].map(() => new Uint32Array(tree.fn.length));
  const [hasCode, lostCode] = [0, 0].map(() => new Uint8Array(tree.fn.length));
  for (let node = 1; node < nodeOf.length; node++) {
    const parent = tree.parent[node];
    const kept = stays(node);
    hasCode[node] = hasCode[parent] | Number(kept && !isLabel(functions[tree.fn[node]]));
    lostCode[node] = lostCode[parent] | Number(!kept);
    const at = lostCode[node] && !hasCode[node] ? add(nearest[parent], 0, functions.length) : nearest[parent];
    nodeOf[node] = kept ? add(at, tree.site[node], tree.fn[node]) : at;
    nearest[node] = kept ? nodeOf[node] : nearest[parent];
    if (kept && at !== nearest[parent]) lostCode[node] = 0; // what it calls is under [system code] already
  }
  return { tree: linkTree(up, site, Uint32Array.from(fn)), nodeOf };
}

/** @type {{from: Profile, key: string, folded: Profile} | undefined} */
let latest;

/** @param {Profile} profile @param {boolean} ownCode @param {boolean} foldInlined @returns {Profile} */
export function withFrames(profile, ownCode, foldInlined) {
  const key = `${ownCode} ${foldInlined}`;
  if (!ownCode && !foldInlined) return profile;
  if (latest?.from === profile && latest.key === key) return latest.folded;
  const { functions, sites, tree: all } = profile;
  const { tree, nodeOf } = keepNodes(profile, (node) => {
    const fn = functions[all.fn[node]];
    if (foldInlined && all.parent[node] && sites.inlined[all.site[node]]) return false;
    return !ownCode || fn.own || isLabel(fn);
  });
  const moved = (/** @type {Table} */ table) => ({ ...table, node: table.node.map((node) => nodeOf[node]) });
  const folded = {
    ...profile,
    folded: true,
    tree,
    functions: [...functions, SYSTEM_CODE],
    totals: moved(profile.totals),
    samples: profile.samples.map((table) => table && moved(table)),
  };
  latest = { from: profile, key, folded };
  return folded;
}
