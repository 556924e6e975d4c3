// A small service's mix of work: closures, polymorphic calls, regular expressions, JSON, sorting and promises.

/** @type {((side: number) => number)[]} */
const areas = [(side) => side * side, (side) => Math.PI * side * side, (side) => (side * side) / 2];

/** @param {number} n @returns {number} */
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** @param {number} request */
async function handle(request) {
  const records = Array.from({ length: 500 }, (_, id) => ({
    name: `k${(request * id * 7919) % 1000}`,
    area: areas[id % areas.length](id),
  }));
  records.sort((a, b) => (a.name < b.name ? -1 : 1));
  await null;
  const text = JSON.stringify(records.filter((record) => /[1-4]\d*7$/.test(record.name)));
  return JSON.parse(text).length + fibonacci(20);
}

(async () => {
  for (let request = 0, end = Date.now() + 4000; Date.now() < end; request++) await handle(request);
})();
