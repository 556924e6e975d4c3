// Starts the page. Its modules are embedded as plain text, and a file: page may not import from files, so
// each becomes a blob. Only a running script can make one, which lets the policy refuse every other script.

/** @type {Map<string, string>} */
const blobs = new Map();

/** @param {string} path from the root of the modules */
function moduleUrl(path) {
  let url = blobs.get(path);
  if (!url) {
    const source = document.querySelector(`script[data-module="${path}"]`)?.textContent ?? '';
    const linked = source.replace(
      / from '(\.[^']+)';$/gm,
      (_, relative) => ` from '${moduleUrl(new URL(relative, `file://${path}`).pathname)}';`,
    );
    url = URL.createObjectURL(new Blob([linked, `//# sourceURL=dfprof${path}`], { type: 'text/javascript' }));
    blobs.set(path, url);
  }
  return url;
}

try {
  const data = document.getElementById('data');
  if (!data) throw new Error('the file is cut short');
  const entry = await import(moduleUrl(`/${data.dataset.entry}`));
  await entry.main(JSON.parse(data.textContent ?? ''));
} catch (error) {
  document.body.prepend(
    `This report cannot be shown (${error}). It needs a whole file and a browser from 2023 or later.`,
  );
  throw error;
}

export {};
