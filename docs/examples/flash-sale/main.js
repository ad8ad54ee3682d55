// Runs the sales on each server, and reports.
import { startGyre, startRedis } from '../shared/server.js';
import { fail, grouped, printTable, progressBar, readOptions } from '../shared/terminal.js';
import { audit } from './audit.js';
import { Crowd } from './crowd.js';
import { Shop } from './shop.js';

const ITEM = 'phone';
const PHASE_MS = 300;
const HOUR_MS = 3_600_000;

const { items, buyers } = readOptions('Runs a flash sale on Gyre and on Redis, and checks the books.', {
  items: { initial: 1000, min: 10, max: 1_000_000, help: 'items for sale' },
  buyers: { initial: 100_000, min: 1000, max: 1_000_000, help: 'people who want one' },
});
if (items > buyers) fail('--items must not exceed --buyers', 2);

// The main sale runs out long before it closes. So a brief one with plenty of stock comes first, to try
// both ends of a window. The main one is then brought forward, to open as that closes.
async function openSales(shop, crowd, stock) {
  await shop.announce(ITEM, 199, { stock, opensMs: Date.now() + HOUR_MS, closesMs: Date.now() + 2 * HOUR_MS });
  await crowd.click(ITEM, 'early bird');
  const [opensMs, closesMs] = [Date.now() + PHASE_MS, Date.now() + 2 * PHASE_MS];
  await shop.announce('charger', 9, { stock: 10 * PHASE_MS, opensMs, closesMs });
  await shop.announce(ITEM, 199, { stock, opensMs: closesMs, closesMs: closesMs + HOUR_MS });
  await crowd.trickle('charger');
}

async function runSale(name, start, { stock, crashAt }) {
  console.log(`\n${name}: ${grouped(stock)} items, ${grouped(buyers)} buyers`);
  const server = await start('--appendonly', 'yes', '--appendfsync', 'always');
  const shop = await Shop.open(server, Math.min(2000, Math.ceil(stock / 5)));
  const crowd = new Crowd(shop);
  await openSales(shop, crowd, stock);

  const before = { promises: crowd.promises.size, ms: performance.now() };
  let cpuSeconds = -server.cpuSeconds();
  let outage;
  async function crash() {
    cpuSeconds += server.cpuSeconds();
    const killed = performance.now();
    await server.kill();
    await server.start();
    return performance.now() - killed;
  }
  crowd.onPromise = () => {
    if (crowd.promises.size - before.promises === crashAt) outage ??= crash();
  };
  await crowd.rush(ITEM, buyers, progressBar('  Buyers', buyers));
  await shop.fulfilment.close();
  const seconds = (performance.now() - before.ms) / 1000;
  cpuSeconds += server.cpuSeconds();

  if (outage) console.log(`  Killed after ${grouped(crashAt)} were sold; listening again in ${grouped(await outage)} ms`);
  console.log(`  Answers: ${[...crowd.outcomes].map(([outcome, n]) => `${grouped(n)} ${outcome}`).join(', ')}`);
  console.log(`  Look-ups: ${grouped(shop.catalogue.local.stats().hitCount)} answered in this process, `
    + `${shop.database.reads} by the database`);
  const claims = await audit(shop, crowd, ITEM);
  const balanced = claims.every(([, holds]) => holds);
  for (const [claim, holds] of claims) {
    if (crashAt || !holds) console.log(`  ${holds ? 'ok    ' : 'FAILED'} ${claim}`);
  }
  if (!balanced) process.exitCode = 1;
  await shop.close();
  server.discard();
  return { seconds, cpuSeconds, balanced };
}

const [rushRows, plentyRows] = [[], []];
const row = (name, { seconds, cpuSeconds, balanced }) =>
  [name, grouped(buyers / seconds), grouped(buyers / cpuSeconds), balanced ? 'balance' : 'WRONG'];
for (const [name, start] of [['Gyre', startGyre], ['Redis', startRedis]]) {
  rushRows.push(row(name, await runSale(name, start, { stock: items, crashAt: Math.floor(items / 2) })));
  plentyRows.push(row(name, await runSale(name, start, { stock: buyers })));
}
console.log(`\n${grouped(items)} items, crash included:\n`);
printTable(['server', 'buyers a second', 'a server CPU-second', 'books'], rushRows);
console.log('\nAn item for every buyer:\n');
printTable(['server', 'orders a second', 'a server CPU-second', 'books'], plentyRows);
