// One profile, unpacked and linked: its scopes, functions, stack tree, calls and samples.

import { basename } from '../format.js';
import { unpack } from './packed.js';

/** @import { Detail, Model, ModelScope } from './types.js' */
/**
 * @typedef {ModelScope & {children: Scope[], above: Scope | null}} Scope
 * @typedef {{id: number, name: string, short: string, module: string, file: string, line: number, flags:
 *   number,
 *   aliases: string}} Fn
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 */

export const CALL = { visit: 1, pinned: 2, unclosed: 4, detached: 8 };
export const FUNCTION = { unresolved: 1, synthetic: 2, kernel: 4 };
const PATH_NAMES = 8;

/** @param {Model} model @param {number} pathCount @param {Set<number>} sampledIds */
function linkScopes(model, pathCount, sampledIds) {
  /** @type {Map<number, Scope>} */
  const scopes = new Map();
  /** @param {ModelScope} row */
  function add(row) {
    const scope = { ...row, children: [], above: scopes.get(row.parent) ?? null };
    scope.above?.children.push(scope);
    scopes.set(row.id, scope);
  }

  add({ id: 0, parent: -1, name: model.scopes.length ? 'All operations' : 'All samples', kind: 'all' });
  model.scopes.forEach(add);
  for (const id of sampledIds) {
    if (scopes.has(id)) continue;
    const kind = ['ambiguous', 'unattributed'][id - pathCount];
    add({
      id,
      kind: kind ?? 'merged',
      name: `(${kind ?? 'smaller scopes'})`,
      parent: kind ? 0 : id - pathCount - 2,
    });
  }
  return scopes;
}

/** @param {Detail} detail @returns {Fn[]} */
function listFunctions({ functions, files }) {
  return functions.map(([id, name, short, module, file, line, flags, aliases]) => ({
    id,
    name,
    short: short || name,
    module: basename(files[module]),
    file: files[file],
    line,
    flags,
    aliases,
  }));
}

/**
 * A node's subtree is the ids from itself up to its `end`.
 * @param {import('./packed.js').Table} nodes
 * @param {Float64Array} functionOfSite
 */
function linkTree({ up, site }, functionOfSite) {
  const [parent, end, depth, fn] = [0, 0, 0, 0].map(() => new Uint32Array(up.length));
  for (let node = 1; node < up.length; node++) {
    parent[node] = node - up[node];
    depth[node] = depth[parent[node]] + 1;
    fn[node] = functionOfSite[site[node]];
  }
  for (let node = up.length - 1; node >= 0; node--) {
    end[node] ||= node + 1;
    end[parent[node]] ||= end[node];
  }
  return { parent, end, depth, fn, site };
}

/** @param {Model} model @param {Detail} detail */
export async function loadProfile(model, detail) {
  const [[sites, nodes, totals, calls], samples] = await Promise.all([
    Promise.all([detail.sites, detail.nodes, detail.totals, detail.calls].map(unpack)),
    Promise.all(detail.samples.map((series) => series && unpack(series.table))),
  ]);
  const scopes = linkScopes(model, detail.path_count, new Set(totals.scope));
  const functions = listFunctions(detail);
  const hasLine = new Uint8Array(functions.length);
  sites.line.forEach((line, site) => {
    hasLine[sites.function[site]] |= Number(line > 0);
  });
  const blocked = model.series.findIndex((series) => series.name === 'blocked' && series.interval);
  const runnable = model.series.findIndex((series) => series.name === 'runnable' && series.interval);
  return {
    /** The samples of the series that can be put in time order. */
    timed: samples.map((table, index) => (model.series[index].timed ? table : null)),
    model,
    detail,
    sites,
    totals,
    calls,
    samples,
    scopes,
    functions,
    blocked,
    runnable,
    root: /** @type {Scope} */ (scopes.get(0)),
    tree: linkTree(nodes, sites.function),
    withLines: new Set(functions.filter((_, index) => hasLine[index])),
    functionsById: new Map(functions.filter((fn) => fn.id).map((fn) => [fn.id, fn])),
    threads: new Map(model.threads.map((thread) => [thread.id, thread])),
  };
}

/** From its operation down to itself. @param {Scope} scope */
export function lineage(scope) {
  const scopes = [];
  for (let at = scope; at.above; at = at.above) scopes.push(at);
  return scopes.reverse();
}

/** The middle of a very deep path is left out. @param {Scope} scope */
export function pathName(scope) {
  const names = lineage(scope).map(({ name }) => name);
  if (names.length > PATH_NAMES) names.splice(1, names.length - PATH_NAMES + 1, '…');
  return names.join(' / ') || scope.name;
}

/** Whether the program, and not dfprof, gave it scopes. @param {Profile} profile */
export const hasMarkers = ({ model }) => model.scopes.some(({ calls, implicit }) => calls && !implicit);

/** Itself and its descendants, parents first. @param {Scope} scope */
export function subtree(scope) {
  const scopes = [];
  const waiting = [scope];
  for (let next; (next = waiting.pop()); ) {
    scopes.push(next);
    waiting.push(...[...next.children].reverse());
  }
  return scopes;
}

/** @param {Profile} profile @param {number} id */
export function threadName(profile, id) {
  const thread = profile.threads.get(id);
  if (!thread) return id ? `thread #${id}` : 'No thread';
  return [
    thread.rank !== null && `rank ${thread.rank}`,
    thread.name ?? thread.process ?? 'thread',
    thread.tid,
  ]
    .filter(Boolean)
    .join(' ');
}
