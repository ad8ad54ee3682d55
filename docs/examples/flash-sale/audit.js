// Compares three separate records: what buyers were told, the database's orders and the server's keys.
import { isDeepStrictEqual } from 'node:util';
import { itemKey } from './catalogue.js';
import { GROUP, ORDERS } from './fulfilment.js';
import { ATTEMPT_LIMIT, saleKey, winnersKey, WITHDRAWN } from './shop.js';

// A crash, or a read that crosses the first load, can each cost one more.
const READS_PER_ITEM = 3;

async function books(shop) {
  return Promise.all([...shop.sales].map(async ([item, sale]) => ({
    ...sale,
    orders: [...shop.database.orders.values()].filter((order) => order.item === item),
    left: Number(await shop.client.hGet(saleKey(item), 'stock')),
    winners: await shop.client.hGetAll(winnersKey(item)),
  })));
}

async function seesNewPrice(shop, item) {
  await shop.catalogue.client.ping();
  const price = (await shop.catalogue.find(item)).price + 1;
  await shop.setPrice(item, price);
  await shop.catalogue.client.ping(); // The invalidation is ahead of this reply.
  return (await shop.catalogue.find(item)).price === price;
}

// Returns each claim, and whether it holds.
export async function audit(shop, crowd, item) {
  const { client, database } = shop;
  const sales = await books(shop);
  const stored = new Map([...database.orders].map(([id, order]) => [id, { item: order.item, buyer: order.buyer }]));
  const missTtls = await Promise.all(WITHDRAWN.map((id) => client.pTTL(itemKey(id))));
  const { hasFilter } = shop.catalogue;
  return Object.entries({
    'nothing oversold': sales.every(({ orders, stock }) => orders.length <= stock),
    'sold and left add up to the stock': sales.every(({ orders, left, stock }) => orders.length + left === stock),
    'the rush took everything': await client.hGet(saleKey(item), 'stock') === '0',
    'nobody served twice': sales.every(({ orders, winners }) =>
      Object.keys(winners).length === orders.length && orders.every(({ id, buyer }) => winners[buyer] === id)),
    // A stream ID begins with the server's time.
    'nothing sold outside its window': sales.every(({ orders, opensMs, closesMs }) =>
      orders.every(({ id }) => opensMs <= parseInt(id, 10) && parseInt(id, 10) < closesMs)),
    'the orders stored are exactly those promised': isDeepStrictEqual(stored, crowd.promises),
    'the queue kept its bound, and is empty': shop.fulfilment.longestQueue <= shop.queueLimit
      && (await client.xPending(ORDERS, GROUP)).pending === 0,
    'nobody passed the rate limit': crowd.mostAttempts <= ATTEMPT_LIMIT,
    [`the database was shielded${hasFilter ? ', from made-up IDs too' : ''}`]:
      database.reads <= READS_PER_ITEM * (sales.length + WITHDRAWN.length + (hasFilter ? 0 : crowd.madeUpIds)),
    'cached misses expire at different times': Math.min(...missTtls) > 0
      && Math.max(...missTtls) - Math.min(...missTtls) > 1000,
    'the local cache follows a change of price': await seesNewPrice(shop, item),
  });
}
