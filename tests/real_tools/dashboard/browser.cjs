// What all visits share. A script that uses it takes the arguments VISIT URL [TOKEN].
const assert = require('node:assert/strict');
const { chromium } = require('playwright-core');

const [visit, url, token] = process.argv.slice(2);
const { CHROMIUM, SCREENSHOTS } = process.env;

/** It must fit a phone, and no markup may have come alive. */
async function look(page, name) {
  for (const [width, colorScheme] of [[375, 'dark'], [375, 'light'], [1100, 'dark'], [1100, 'light']]) {
    await page.setViewportSize({ width, height: 700 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${width}-${colorScheme}.png`, fullPage: true });
  }
  assert.equal(await page.evaluate(() => window.ran), undefined);
  assert.equal(await page.locator('main script, img[src=x]').count(), 0);
}

async function tabToAndEnter(page, target) {
  await target.waitFor();
  for (let tabs = 0; !await target.evaluate(element => element === document.activeElement); tabs++) {
    assert.ok(tabs < 60, `the keyboard does not reach ${target}`);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
}

async function run(visits) {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const [page, faults] = [await (await browser.newContext()).newPage(), []];
  page.on('pageerror', error => faults.push(error));
  page.on('console', message => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', request => request.url().startsWith(url) || faults.push(request.url()));
  try {
    await visits[visit](page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, await page.locator('body').innerText());
    process.exitCode = 1;
  }
  await browser.close();
}

module.exports = { look, run, tabToAndEnter, token, url };
