// Usage: visits.cjs VISIT URL [TOKEN]
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { chromium } = require('playwright-core');

const [visit, url, token] = process.argv.slice(2);
const { CHROMIUM, MARKUP, ROOT, SCREENSHOTS } = process.env;

/** It must fit a phone, and no markup may have come alive. */
async function look(page, name) {
  for (const [width, colorScheme] of [[375, 'dark'], [1100, 'light']]) {
    await page.setViewportSize({ width, height: 700 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${colorScheme}.png`, fullPage: true });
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

async function readEvidence(page, name) {
  const unfold = async title => {
    await tabToAndEnter(page, page.locator('summary', { hasText: title }));
    return page.locator('details', { has: page.locator('summary', { hasText: title }) });
  };
  const failed = await unfold('parser, attempt 1');
  for (const place of ['blockquote', 'pre.diff', 'pre:not(.diff)']) await failed.locator(place, { hasText: MARKUP }).waitFor();
  await failed.getByText('exited with 1').last().waitFor();
  const image = (await unfold('chart, attempt 1')).getByRole('img', { name: /chart/ });
  assert.equal(await image.evaluate(image => image.decode().then(() => image.naturalWidth)), 240);
  await (await unfold('All changes')).getByText('+42').waitFor();
  await (await unfold('Receipt')).getByText('predicateType').waitFor();
  await page.getByRole('img', { name: /of \$5\.00/ }).waitFor();
  await look(page, name);
}

const visits = {
  async approve(page) {
    await page.goto(`${url}/#token=${token}`);
    const waiting = page.locator('.card', { hasText: 'Needs a human' }).getByRole('link', { name: /Parse quoted/ });
    await page.getByText(MARKUP).waitFor();
    assert.ok(!page.url().includes(token));
    await look(page, 'home');
    await tabToAndEnter(page, waiting);
    await page.locator('pre.command', { hasText: 'test -f writer.txt' }).waitFor();
    await look(page, 'plan');
    await tabToAndEnter(page, page.getByRole('button', { name: 'Approve and run' }));
    await page.locator('.node.busy', { hasText: 'chart' }).waitFor();
    await look(page, 'running');
    fs.writeFileSync(`${ROOT}/go`, '');
    await page.locator('.badge', { hasText: /^proven$/ }).waitFor();
    await look(page, 'proven');
    await readEvidence(page, 'evidence');
  },
  async report(page) {
    await page.goto(url);
    await readEvidence(page, 'report');
    assert.equal(await page.getByRole('button').count(), 0);
  },
  async start(page) {
    await page.goto(url);
    await page.getByLabel('Token').fill('wrong');
    await page.keyboard.press('Enter');
    await page.getByRole('alert').getByText('unknown').waitFor();
    await look(page, 'sign-in');
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
    await tabToAndEnter(page, page.getByRole('link', { name: 'New goal' }));
    await page.getByLabel('Goal', { exact: true }).fill('Make the answer right');
    await page.getByLabel('Checks').fill('grep -qx 42 answer\n');
    await look(page, 'new');
    await tabToAndEnter(page, page.getByRole('button', { name: 'Start' }));
    await page.getByLabel('Your answer').fill('It is 42');
    await look(page, 'blocked');
    await tabToAndEnter(page, page.getByRole('button', { name: 'Answer and go on' }));
    await page.locator('.badge', { hasText: /^proven$/ }).waitFor();
  },
};

(async () => {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const [page, faults] = [await browser.newPage(), []];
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
})();
