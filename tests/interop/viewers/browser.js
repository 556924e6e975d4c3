// Opens an export in Chromium, with no network, and prints what it shows as JSON.
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const [executablePath, viewer, file, name] = process.argv.slice(2);

const viewers = {
  // The rows of the sandwich view: total, self and name. It lays out only those that fit.
  async speedscope(page) {
    await page.setViewportSize({ width: 900, height: 2000 });
    await page.goto(import.meta.resolve('speedscope/dist/release/index.html'));
    await page.locator('input[type=file]').setInputFiles(file);
    await page.getByText('Sandwich').click();
    await page.getByText('Symbol Name').waitFor();
    await page.waitForFunction(() => document.querySelectorAll('tr').length > 1);
    return page.locator('tr').evaluateAll((rows) => rows.slice(1).map((row) => [...row.cells].map((cell) => cell.innerText)));
  },

  // The width of each frame in percent, after a click on the one of this name.
  async flame(page) {
    await page.goto(pathToFileURL(file).href);
    await page.locator('[data-span]').filter({ has: page.getByText(name, { exact: true }) }).locator('rect').first().click();
    return page.locator('[data-span] rect').evaluateAll((boxes) => boxes.map((box) =>
      [box.nextSibling.textContent, Math.round(100 * box.getBoundingClientRect().width / window.innerWidth)]));
  },
};

const browser = await chromium.launch({ executablePath, args: ['--enable-unsafe-swiftshader'] });
try {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(90000);
  page.on('pageerror', (error) => console.error(error.stack));
  console.log(JSON.stringify(await viewers[viewer](page)));
} finally {
  await browser.close();
}
