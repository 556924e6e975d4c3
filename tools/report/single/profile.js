// One profile, unpacked and linked: its scopes, functions, stack tree, calls and samples.

import { basename } from '../format.js';
import { lowerBound, unpack } from './packed.js';

/** @import { Table } from './packed.js' */
/** @import { Detail, Model, ModelScope } from './types.js' */
/**
 * @typedef {ModelScope & {children: Scope[], above: Scope | null}} Scope
 * @typedef {{id: number, name: string, short: string, module: string, file: string, line: number, flags:
 *   number,
 *   aliases: string, own: boolean}} Fn
 * @typedef {Awaited<ReturnType<typeof loadProfile>>} Profile
 */

// These three are as in lib/render/page.
export const CALL = {
  visit: 1,
  pinned: 2,
  unclosed: 4,
  detached: 8,
  partial: 16,
  unnoted: 32,
  compared: 64,
  withMean: 128,
};
export const FUNCTION = { unresolved: 1, synthetic: 2, kernel: 4 };
const NOTE = { result: 0, failure: 1, tag: 2, counter: 3 };
const PATH_NAMES = 8;
const LONGEST_COMMAND = 48;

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

/** The values of a column that is made of long runs. @param {Float64Array} column */
function distinctRuns(column) {
  const values = new Set();
  for (let i = 0; i < column.length; i++) if (!i || column[i] !== column[i - 1]) values.add(column[i]);
  return values;
}

/** @param {Detail} detail @returns {Fn[]} */
function listFunctions({ functions, files }) {
  const basenames = files.map(basename);
  return functions.map(([id, name, short, module, file, line, flags, aliases, own]) => ({
    id,
    name,
    short: short || name,
    module: basenames[module],
    file: files[file],
    line,
    flags,
    aliases,
    own,
  }));
}

/**
 * A node's subtree is the ids from itself up to its `end`.
 * @param {ArrayLike<number>} up how far each node is behind its parent, in preorder
 * @param {ArrayLike<number>} site
 * @param {Uint32Array} fn
 */
export function linkTree(up, site, fn) {
  const [parent, end, depth] = [0, 0, 0].map(() => new Uint32Array(up.length));
  for (let node = 1; node < up.length; node++) {
    parent[node] = node - up[node];
    depth[node] = depth[parent[node]] + 1;
  }
  for (let node = up.length - 1; node >= 0; node--) {
    end[node] ||= node + 1;
    end[parent[node]] ||= end[node];
  }
  return { parent, end, depth, fn, site };
}

/** @param {Float64Array} siteOfNode @param {Float64Array} functionOfSite */
function functionsOf(siteOfNode, functionOfSite) {
  const fn = new Uint32Array(siteOfNode.length);
  for (let node = 0; node < fn.length; node++) fn[node] = functionOfSite[siteOfNode[node]];
  return fn;
}

/** Each scope's rows in the calls, without visits. @param {Table} calls */
function groupCalls({ scope, flags }) {
  /** @type {Map<number, number[]>} */
  const rows = new Map();
  for (let row = 1; row < scope.length; row++) {
    if (!(flags[row] & CALL.visit) && !rows.get(scope[row])?.push(row)) rows.set(scope[row], [row]);
  }
  return rows;
}

/** What the program said of one call. @param {Table} notes @param {string[]} texts @param {number} row */
function readNotes({ call, kind, key, value }, texts, row) {
  /**
   * @type {{result: string | null, failed: boolean, tags: [string, string][], counters: [string, number][]}}
   */
  const notes = { result: null, failed: false, tags: [], counters: [] };
  for (let i = lowerBound(call, row); call[i] === row; i++) {
    if (kind[i] === NOTE.tag) notes.tags.push([texts[key[i]], texts[value[i]]]);
    else if (kind[i] === NOTE.counter) notes.counters.push([texts[key[i]], value[i]]);
    else Object.assign(notes, { result: texts[key[i]], failed: kind[i] === NOTE.failure });
  }
  return notes;
}

/** @param {Model} model @param {Detail} detail */
export async function loadProfile(model, detail) {
  const [[sites, nodes, totals, calls, notes, ledgers], samples] = await Promise.all([
    Promise.all(
      [detail.sites, detail.nodes, detail.totals, detail.calls, detail.notes, detail.ledgers].map(unpack),
    ),
    Promise.all(detail.samples.map((series) => series && unpack(series.table))),
  ]);
  const scopes = linkScopes(model, detail.path_count, distinctRuns(totals.scope));
  const functions = listFunctions(detail);
  const hasLine = new Uint8Array(functions.length);
  sites.line.forEach((line, site) => {
    hasLine[sites.function[site]] |= Number(line > 0);
  });
  const waitSeries = (/** @type {string} */ state) =>
    model.series.findIndex(({ name, interval }) => name === state && interval);
  /** @type {Map<number, number[]> | undefined} */
  let grouped;
  return {
    model,
    detail,
    sites,
    totals,
    calls,
    ledgers,
    samples,
    memory: detail.memory && (await unpack(detail.memory.table)),
    scopes,
    functions,
    /** Whether a switch has taken frames out of the tree. */
    folded: false,
    blocked: waitSeries('blocked'),
    runnable: waitSeries('runnable'),
    /** The same as `blocked` when nothing was idle. */
    notIdle: Math.max(waitSeries('blocked'), waitSeries('blocked, not idle')),
    root: /** @type {Scope} */ (scopes.get(0)),
    tree: linkTree(nodes.up, nodes.site, functionsOf(nodes.site, sites.function)),
    withLines: new Set(functions.filter((_, index) => hasLine[index])),
    functionsById: new Map(functions.filter((fn) => fn.id).map((fn) => [fn.id, fn])),
    threads: new Map(model.threads.map((thread) => [thread.id, thread])),
    severalProcesses: model.threads.some(({ pid }) => pid !== model.threads[0].pid),
    callsByScope: () => (grouped ??= groupCalls(calls)),
    /** Null when the page had no room for them. */
    notesOf: (/** @type {number} */ row) =>
      calls.flags[row] & CALL.unnoted ? null : readNotes(notes, detail.texts, row),
  };
}

/**
 * The samples of a series, if they can be put in time order.
 * @param {Profile} profile @param {number} series
 */
export const timedSamples = ({ model, samples }, series) =>
  model.series[series]?.timed ? samples[series] : null;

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

/**
 * Its command line, without folders, tells apart the processes of one program.
 * @param {import('./types.js').Thread} thread
 */
export function processName({ command, process }) {
  const line = command?.replace(/(^| )\/\S*\//g, '$1').trim();
  return line && line.length > LONGEST_COMMAND ? `${line.slice(0, LONGEST_COMMAND)}…` : line || process;
}

/**
 * Among several processes, a main thread goes by its process's name.
 * @param {Profile} profile @param {number} id
 */
export function threadName(profile, id) {
  const thread = profile.threads.get(id);
  if (!thread) return id ? `thread #${id}` : 'No thread';
  const { rank, name, tid, pid, process } = thread;
  const forProcess = profile.severalProcesses && rank === null && tid === pid;
  return [
    rank !== null && `rank ${rank}`,
    (forProcess && processName(thread)) || (name ?? process ?? 'thread'),
    tid,
  ]
    .filter(Boolean)
    .join(' ');
}
