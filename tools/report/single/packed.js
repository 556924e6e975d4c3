// Reads the tables that lib/render/page/packed.c packs.

/** @typedef {Record<string, Float64Array>} Table */

/** Browsers from 2025 do it themselves, and sooner. @param {string} base64 */
function bytesOf(base64) {
  if ('fromBase64' in Uint8Array)
    return /** @type {(text: string) => Uint8Array<ArrayBuffer>} */ (Uint8Array.fromBase64)(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 */
async function inflate(base64) {
  const stream = new Response(bytesOf(base64)).body?.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Gives where the next column starts.
 * @param {Uint8Array} bytes
 * @param {number} at
 * @param {Float64Array} column
 * @param {boolean} summed
 */
function readColumn(bytes, at, column, summed) {
  let previous = 0;
  for (let row = 0; row < column.length; row++) {
    let byte = bytes[at++];
    const negative = byte & 1;
    let size = (byte & 0x7f) >> 1;
    for (let scale = 64; byte & 0x80; scale *= 128) size += ((byte = bytes[at++]) & 0x7f) * scale;
    column[row] = previous + (negative ? -size - 1 : size);
    if (summed) previous = column[row];
  }
  return at;
}

/**
 * A table is decoded when it is first read, as the first screen needs few.
 * @param {import('./types.js').Packed} packed
 */
export async function unpack({ rows, columns, bytes }) {
  const plain = await inflate(bytes);
  const names = columns.map((column) => column.replace('+', ''));
  /** @type {Table} */
  const table = {};
  function decode() {
    let at = 0;
    names.forEach((name, place) => {
      const value = new Float64Array(rows);
      at = readColumn(plain, at, value, name !== columns[place]);
      Object.defineProperty(table, name, { value });
    });
    return table;
  }
  for (const name of names)
    Object.defineProperty(table, name, { get: () => decode()[name], enumerable: true, configurable: true });
  return table;
}

/**
 * The first place whose value is at least `value`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 */
export function lowerBound(sorted, value, low = 0, high = sorted.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
