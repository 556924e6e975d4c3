// For tests/render/test_page_access.py: opens each view of some reports in Firefox. Prints as JSON the text of
// each, whether its canvas has been painted, and every error.
import { pathToFileURL } from 'node:url';
import puppeteer from 'puppeteer-core';

const [executablePath, ...paths] = process.argv.slice(2);
const browser = await puppeteer.launch({ browser: 'firefox', executablePath, timeout: 120000 });
const page = await browser.newPage();
const faults = [];
page.on('pageerror', (error) => faults.push(String(error)));
page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
await page.setViewport({ width: 1280, height: 720 });

/** Runs in the page. */
async function visitViews() {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const views = {};
  for (let place = 0, tab; (tab = document.querySelectorAll('nav button')[place]); place++) {
    tab.click();
    await drawn();
    const canvas = document.querySelector('canvas');
    views[tab.textContent] = {
      text: document.querySelector('main').innerText,
      painted: canvas?.getContext('2d').getImageData(0, 0, canvas.width, 60).data.some(Boolean) ?? null,
    };
  }
  return views;
}

const pages = {};
try {
  for (const path of paths) {
    await page.goto(pathToFileURL(path).href);
    await page.waitForSelector('main', { timeout: 60000 });
    pages[path] = await page.evaluate(visitViews);
  }
} catch (error) {
  faults.push(String(error));
}
console.log(JSON.stringify({ pages, faults }));
await browser.close();
