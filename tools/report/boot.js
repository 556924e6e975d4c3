// Starts the page. Its modules are embedded as plain text, and a file: page may not import from files, so
// they are joined into one blob, which also starts sooner than a blob for each. Only a running script can
// make one, which lets the policy refuse every other script. Joining relies on the two forms that the modules
// use: `import { a, b } from './x.js'`, and `export` before a declaration.

/**
 * Appends a module as a function, after those that it imports. Gives the constant that holds its exports.
 * @param {string} path from the root of the modules
 * @param {Map<string, string>} joined the code of each module so far
 * @returns {string}
 */
function join(path, joined) {
  const constant = path.replace(/\W/g, '$$');
  if (joined.has(path)) return constant;
  const source = document.querySelector(`script[data-module="${path}"]`)?.textContent ?? '';
  const exported = [...source.matchAll(/^export (?:async )?\w+ (\w+)/gm)].map(([, name]) => name);
  const body = source
    .replace(
      /^import (\{[^}]*\}) from '([^']+)';$/gm,
      (_, names, relative) =>
        `const ${names} = ${join(new URL(relative, `file://${path}`).pathname, joined)};`,
    )
    .replace(/^export /gm, '');
  joined.set(path, `const ${constant} = (() => {${body}\nreturn { ${exported} };\n})();\n`);
  return constant;
}

/** @param {string} path @returns {Promise<{main: (data: unknown) => unknown}>} */
function load(path) {
  const joined = new Map();
  const entry = join(path, joined);
  const code = [...joined.values(), `export const { main } = ${entry};\n//# sourceURL=dfprof.js`].join('');
  return import(URL.createObjectURL(new Blob([code], { type: 'text/javascript' })));
}

try {
  const data = document.getElementById('data');
  if (!data) throw new Error('the file is cut short');
  const loading = load(`/${data.dataset.entry}`);
  const parsed = JSON.parse(data.textContent ?? '');
  await (await loading).main(parsed);
} catch (error) {
  document.body.prepend(
    `This report cannot be shown (${error}). It needs a whole file and a browser from 2023 or later.`,
  );
  throw error;
}

export {};
