// Reviewing a change, and leaving each kind of stop.
const assert = require('node:assert/strict');
const { execSync } = require('node:child_process');
const { look, run, token, url } = require('./browser.cjs');

const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
const heading = (page, name) => page.getByRole('heading', { name, exact: true }).waitFor({ timeout: 120_000 });

async function open(page, place) {
  await page.goto(`${url}/#token=${token}`);
  await heading(page, 'Loops');
  await page.goto(`${url}/#/${place}`);
}

async function readChange(page) {
  const file = name => page.locator('.file', { has: page.locator('summary', { hasText: name }) });
  await file('test_stats.py').locator('.concern', { hasText: 'Before' }).getByText('== 4').first().waitFor();
  await file(/^stats.py/).locator('.line.marked.good', { hasText: '/ 2' }).waitFor();
  await file(/^stats.py/).locator('.line.marked.bad', { hasText: 'max(values)' }).waitFor();
  const removed = file('nötes.sql').locator('.line.removed', { hasText: '--- a note' });
  assert.equal(await removed.locator('.number').first().innerText(), '1');
  await file('nötes.sql').locator('.line.added', { hasText: '+++ counter' }).waitFor();
}

run({
  async review(page) {
    await open(page, 'loops/job');
    await heading(page, 'Concerns to decide');
    await readChange(page);
    await look(page, 'review');
    await page.getByLabel('A comment').fill('Say why in the test');
    await page.getByLabel('Guidance').fill('Be brief');
    await press(page, 'Send back');
    await page.getByText('gave guidance: Be brief').waitFor();
    await page.getByText('# The mean of both').first().waitFor({ timeout: 120_000 });
    await press(page, 'Accept');
    await heading(page, 'Proven');
    await page.getByText('Accepted by token').waitFor();
    await look(page, 'accepted');
    await page.getByLabel('starts a follow-up').fill('Test the spread');
    await press(page, 'Start the follow-up');
    await heading(page, 'Test the spread');
    await heading(page, 'Proven');
  },

  async verification(page) {
    await page.goto(url);
    await readChange(page);
    await look(page, 'verification');
  },

  async stops(page) {
    await open(page, 'loops/costly');
    await heading(page, 'Out of money');
    await look(page, 'out-of-money');
    await page.getByLabel('New budget').fill('5');
    await press(page, 'Raise it and continue');
    await heading(page, 'Proven');
    execSync('git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m later');
    await press(page, 'Rebase and prove again');
    await page.getByText('rebased it onto').waitFor();

    await page.goto(`${url}/#/loops/vague`);
    await heading(page, 'Nothing proves it');
    await look(page, 'inconclusive');
    await press(page, 'Close the loop');
    await heading(page, 'Closed');
    const tab = await page.context().newPage();
    await tab.goto(url);
    await tab.getByText('Nothing does.').waitFor();

    await page.goto(`${url}/#/loops/none`);
    await heading(page, 'No such loop');

    await page.goto(`${url}/#/new`);
    await page.getByLabel('Goal', { exact: true }).fill('Mend it');
    await page.getByLabel('Checks').fill('pytset');
    await press(page, 'Start');
    await page.locator('form').getByRole('alert').getByText('is not installed').waitFor();
    await page.getByLabel('Project').fill('mistyped');
    await press(page, 'Start');
    await page.getByText('Is it a new project?').waitFor();
    assert.equal(await page.getByLabel('Goal', { exact: true }).inputValue(), 'Mend it');
    await look(page, 'mistyped');

    const api = await (await page.request.get(`${url}/openapi.json`)).json();
    const values = schema => schema.enum ?? schema.const ?? (schema.oneOf ?? schema.anyOf ?? []).flatMap(values);
    const causes = values(api.components.schemas.Summary.properties.cause).filter(Boolean);
    assert.ok(causes.includes('out-of-money') && causes.includes('closed'), causes);
    const deadEnds = await page.evaluate(causes => causes.filter(cause => {
      const detail = { id: 'any', cause, outcome: cause === 'proven' ? 'proven' : 'not-proven', reason: 'Why', report: { elapsedMs: 1 } };
      const ways = verdict(detail, [], { may: () => true }).querySelectorAll('button, a');
      return [...ways].every(way => way.textContent === 'Close the loop');
    }), causes);
    assert.deepEqual(deadEnds, []);
  },

  async limit(page) {
    await open(page, 'loops/job');
    await heading(page, 'Waiting');
    await page.getByText('is at a limit').first().waitFor();
    await page.getByRole('img', { name: /\$0\.01 of \$1\.00/ }).waitFor();
    await look(page, 'waiting');
    await press(page, 'Cancel');
    await heading(page, 'Interrupted');
    await page.getByText('cancelled the loop').waitFor();
  },
});
