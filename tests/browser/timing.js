// For bench/report.py: opens a report in Chromium, and prints as JSON how many milliseconds each thing took.
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const [executablePath, path] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'] });
const SETTLING_MS = 2000;

/** Runs in the page. Each figure ends when a frame has been drawn. */
async function measure(onlyOpening) {
  const drawn = () =>
    new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  while (!document.querySelector('.ranking .body .line')) await drawn();
  const result = { usable: await drawn(), views: {}, frames: {} };
  if (onlyOpening) return result;

  async function show(name, fragment) {
    const start = await drawn();
    location.hash = fragment;
    result.views[name] = (await drawn()) - start;
  }

  async function scroll(name, selector) {
    const element = document.querySelector(selector);
    const frames = [];
    for (let step = 1, start = await drawn(); step <= 60; step++) {
      element.scrollTop = (step * 40) % (element.scrollHeight - element.clientHeight);
      frames.push((await drawn()) - start);
      start += frames.at(-1);
    }
    result.frames[name] = frames.sort((a, b) => a - b)[Math.floor(frames.length * 0.9)];
  }

  await show('filter', 'filter=find');
  await scroll('ranking', '.ranking');
  await show('flame graph', 'tab=flame');
  await scroll('flame graph', '.canvas');
  await show('inverted flame graph', 'tab=flame&mode=inverted');
  await show('timeline', 'tab=timeline&stacks=open');
  await scroll('timeline', '.canvas');
  await show('range', 'from=1000000000&to=60000000000');
  await show('call graph', 'tab=calls');
  await show('source', 'tab=source');
  return result;
}

/** Each page has a context of its own, and so no cache. A new window keeps the browser busy for a while. */
async function open(atOnce) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.on('pageerror', (error) => {
    throw error;
  });
  if (!atOnce) await page.waitForTimeout(SETTLING_MS);
  await page.goto(pathToFileURL(path).href, { waitUntil: 'commit' });
  const result = await page.evaluate(measure, atOnce);
  await page.close();
  return result;
}

const { usable: usableAtStart } = await open(true);
console.log(JSON.stringify({ usableAtStart, ...(await open(false)) }));
await browser.close();
