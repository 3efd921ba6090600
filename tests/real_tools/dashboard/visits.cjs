// Starting, approving and following a loop.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { look, run, tabToAndEnter, token, url } = require('./browser.cjs');

const { MARKUP, ROOT } = process.env;

async function readEvidence(page, name) {
  const unfold = async title => {
    await tabToAndEnter(page, page.locator('summary', { hasText: title }).first());
    return page.locator('details', { has: page.locator('summary', { hasText: title }) });
  };
  const failed = await unfold('parser, attempt 1');
  for (const place of ['blockquote', '.diff', 'pre']) await failed.locator(place, { hasText: MARKUP }).waitFor();
  await failed.getByText('exited with 1').last().waitFor();
  const image = (await unfold('chart, attempt 1')).getByRole('img', { name: /chart/ });
  assert.equal(await image.evaluate(image => image.decode().then(() => image.naturalWidth)), 240);
  await page.locator('.card', { has: page.getByRole('heading', { name: 'The change' }) }).getByText('+42').waitFor();
  await (await unfold('Revision 1')).getByText('Join lines inside quotes').waitFor();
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
    await page.getByLabel('Answers').fill('Mind the commas');
    await tabToAndEnter(page, page.getByRole('button', { name: 'Approve and run' }));
    await page.locator('.node.busy', { hasText: 'chart' }).waitFor();
    await look(page, 'running');
    await page.getByLabel('Guidance').fill('Half a thought');
    fs.writeFileSync(`${ROOT}/go`, '');
    await page.locator('.badge', { hasText: /^proven$/ }).waitFor();
    assert.equal(await page.getByLabel('A comment').inputValue(), 'Half a thought');
    await page.getByText('gave guidance: Mind the commas').waitFor();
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
    await tabToAndEnter(page, page.getByRole('button', { name: 'Answer and continue' }));
    await page.locator('.badge', { hasText: /^proven$/ }).waitFor();
  },
};

run(visits);
