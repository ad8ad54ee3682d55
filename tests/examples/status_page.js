// Watches the status page while a client works. test_status_page.py starts it.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { test } from 'node:test';
import { browser } from './browser.js';

const { PAGE, PORT } = process.env;
const page = await browser.newPage();
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
// A 503 is the right answer while the machine stalls.
page.on('console', (message) => message.type() === 'error' && !/status of 503/.test(message.text())
  && faults.push(message.text()));
page.on('request', (request) => request.url().startsWith(PAGE) || faults.push(request.url()));
await page.goto(PAGE);

test('the plots follow the traffic', async (t) => {
  const client = connect(PORT, '127.0.0.1').resume();
  const round = `SET private-key private-value\r\n${'GET private-key\r\n'.repeat(3)}GET none\r\n`;
  const timer = setInterval(() => client.write(round.repeat(50)), 20);
  t.after(() => { clearInterval(timer); client.destroy(); });

  await page.locator('#hits b', { hasText: /^7[45](\.\d)?%$/ }).waitFor();
  await page.locator('#throughput b', { hasText: /^[1-9]/ }).waitFor();
  await page.locator('#latency b', { hasText: /\d [nµm]s$/ }).nth(1).waitFor();
  await page.locator('#memory b', { hasText: /\d [KM]B$/ }).nth(1).waitFor();
  for (const id of ['throughput', 'latency', 'hits', 'memory', 'cores']) {
    await page.locator(`#${id} .line[d*=L]`).first().waitFor({ state: 'attached' });
  }
  assert.equal(await page.locator('#cores .plot').count(), 2);
  await page.locator('#commands td').first().filter({ hasText: /^get$/ }).waitFor();
  await page.locator('#state.ok').waitFor();
  assert.doesNotMatch(await page.content(), /private/);
});

test('what clients chose stays text', async () => {
  assert.ok((await page.locator('#errors td').allTextContents()).includes('<img/src=x>'));
  assert.deepEqual(await page.locator('#unknown td').allTextContents(), ['no.such', '1']);
  assert.equal(await page.locator('img').count(), 0);
});

test('it fits a phone, and has needed nothing from elsewhere', async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  await page.waitForFunction(() => globalThis.document.documentElement.scrollWidth <= 360);
  assert.deepEqual(faults, []);
});

test('it says when the server has gone, and carries on when it is back', async () => {
  await page.route(/metrics|healthz/, (route) => route.abort());
  await page.getByText('unreachable').waitFor();
  await page.unrouteAll();
  await page.locator('#state.ok').waitFor();
});
