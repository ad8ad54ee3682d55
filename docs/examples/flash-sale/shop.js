// What a web server would do for each request.
import { readFileSync } from 'node:fs';
import { defineScript } from 'redis';
import { Catalogue, itemKey } from './catalogue.js';
import { connect, despiteOutage } from './connection.js';
import { Database } from './database.js';
import { Fulfilment, ORDERS } from './fulfilment.js';

export const WITHDRAWN = Array.from({ length: 10 }, (_, i) => `withdrawn${i}`);
export const ATTEMPT_LIMIT = 5;
const ATTEMPT_WINDOW_MS = 60_000;

export const saleKey = (item) => `sale:${item}`;
export const winnersKey = (item) => `winners:${item}`;

const reserve = defineScript({
  SCRIPT: readFileSync(new URL('reserve.lua', import.meta.url), 'utf8'),
  NUMBER_OF_KEYS: 4,
  parseCommand(parser, item, buyer, queueLimit) {
    parser.pushKeys([saleKey(item), winnersKey(item), `attempts:${buyer}`, ORDERS]);
    parser.push(item, buyer, ...[queueLimit, ATTEMPT_LIMIT, ATTEMPT_WINDOW_MS].map(String));
  },
  transformReply: ([outcome, order]) => ({ outcome, order }),
});

export class Shop {
  database = new Database();
  sales = new Map();

  static async open(server, queueLimit) {
    const shop = new Shop();
    shop.queueLimit = queueLimit;
    shop.client = await connect(server, { scripts: { reserve } });
    shop.catalogue = await Catalogue.open(server, shop.database);
    shop.fulfilment = await Fulfilment.open(server, shop.database);
    await Promise.all(WITHDRAWN.map((id) => shop.catalogue.register(id)));
    return shop;
  }

  // A sale is { stock, opensMs, closesMs }.
  async announce(item, price, sale) {
    this.sales.set(item, sale);
    await this.catalogue.register(item);
    await this.setPrice(item, price);
    await this.client.hSet(saleKey(item), sale);
  }

  async setPrice(item, price) {
    this.database.items.set(item, { price });
    await this.client.del(itemKey(item));
  }

  async buy(item, buyer) {
    if (!(await this.catalogue.find(item))) return { outcome: 'unknown item' };
    return despiteOutage(() => this.client.reserve(item, buyer, this.queueLimit));
  }

  close() {
    return Promise.all([this.client.close(), this.catalogue.client.close()]);
  }
}
