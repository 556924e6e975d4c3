// Drives Chromium for tests/support/browser.py. Each line of stdin is a JSON request, [method, ...arguments],
// and is answered by a line with its result and what the page has done wrong since the last one.
import { createInterface } from 'node:readline';
import axe from 'axe-core';
import { chromium } from 'playwright-core';

const browser = await chromium.launch({ executablePath: process.argv[2], args: ['--disable-gpu'] });
const viewport = { width: 1280, height: 720 };
const page = await browser.newPage({ viewport });
const faults = [];
page.setDefaultTimeout(60000);
page.on('pageerror', (error) => faults.push(error.stack));
page.on('console', (message) => ['error', 'warning'].includes(message.type()) && faults.push(message.text()));
page.on('dialog', (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
page.on(
  'request',
  (request) =>
    request.isNavigationRequest() ||
    /^(blob|data):/.test(request.url()) ||
    faults.push(`a request: ${request.url()}`),
);

const methods = {
  async open(url) {
    await page.goto('about:blank');
    if (page.viewportSize().width !== viewport.width) await page.setViewportSize(viewport);
    await page.goto(url);
    await page.waitForFunction(
      () => document.querySelector('main') || document.body.firstChild.nodeValue?.trim(),
    );
  },
  evaluate: (code) => page.evaluate(code),
  click: (selector) => page.locator(selector).first().click(),
  fill: (selector, text) => page.locator(selector).first().fill(text),
  select: (selector, label) => page.locator(selector).first().selectOption({ label }),
  press: (key) => page.keyboard.press(key),
  mouse: (action, ...values) => page.mouse[action](...values),
  resize: (width) => page.setViewportSize({ ...viewport, width }),
  back: () =>
    page.evaluate(
      () =>
        new Promise((done) => {
          addEventListener('popstate', () => done(), { once: true });
          history.back();
        }),
    ),
  /** What axe-core finds wrong with the view, a line for each element. */
  async axe() {
    if (!(await page.evaluate('window.axe !== undefined'))) await page.evaluate(axe.source);
    const { violations } = await page.evaluate(`axe.run({ preload: false, resultTypes: ['violations'] })`);
    return violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
  },
  screenshot: async (path) => void (await page.screenshot({ path })),
  texts: (selector) => page.locator(selector).allInnerTexts(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...values] = JSON.parse(line);
  let result = null;
  try {
    result = await methods[method](...values);
    // Views draw once they have a size, which is in the next frame.
    if (method !== 'texts')
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  } catch (error) {
    faults.push(String(error));
  }
  console.log(JSON.stringify({ result: result ?? null, faults: faults.splice(0) }));
}
await browser.close();
