// Uses the number-search page as a person would. test_number_search.py starts it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { browser } from './browser.js';

const { PAGE, COUNT, MATCHES_1882 } = process.env;
const matches = MATCHES_1882.split(' ');

const page = await browser.newPage();
const field = page.getByLabel('First digits');

async function shown() {
  await page.waitForSelector('#numbers[aria-busy=false]', { state: 'attached' });
  return page.locator('#numbers li').allTextContents();
}

for (const [label, recipe] of [['ZRANGE BYLEX', 'bylex'], ['Sentinels', 'sentinels']]) {
  test(`${label} completes a prefix as it is typed`, async () => {
    await page.goto(PAGE);
    await page.getByText(`${Number(COUNT).toLocaleString('en-US')} numbers`).waitFor();
    await page.getByLabel(label).check();
    await Promise.all([page.waitForRequest(`${PAGE}search?prefix=1882&recipe=${recipe}`), field.pressSequentially('1882')]);
    assert.deepEqual(await shown(), matches);
    assert.equal(await page.textContent('#summary'), `${matches.length} matches`);
    assert.match(await page.textContent('#time'), /^\d+\.\d\d ms$/);
  });
}

test('a pasted number may have punctuation', async () => {
  await field.fill(matches[0].replace(/(.)(...)(...)/, '+$1 ($2) $3-'));
  assert.deepEqual(await shown(), [matches[0]]);
});

test('markup stays text', async () => {
  await field.fill('<b>18</b>');
  assert.deepEqual(await shown(), []);
  assert.match(await page.textContent('#summary'), /<b>18<\/b>/);
  assert.equal(await page.locator('b').count(), 0);
});

test('a late answer does not replace a newer one', async () => {
  const held = new Promise((resolve) => page.route(/prefix=17&/, resolve));
  await field.fill('17');
  const route = await held;
  await field.fill('1882');
  await shown();
  await Promise.all([page.waitForEvent('requestfinished', (request) => request === route.request()), route.continue()]);
  await page.waitForTimeout(100);
  assert.deepEqual(await shown(), matches);
});

test('the page says so when the server has gone', async () => {
  await page.route(/search\?/, (route) => route.abort());
  await field.fill('19');
  assert.deepEqual(await shown(), []);
  assert.match(await page.textContent('#summary'), /does not answer/);
});
