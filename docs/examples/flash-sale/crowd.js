// The buyers, and a record of what they were told.
import { setTimeout as sleep } from 'node:timers/promises';
import { WITHDRAWN } from './shop.js';

const AT_ONCE = 256;
const BOT_CLICKS = 20;
const BACK_OFF_MS = 5;
// The answers that use up one of a buyer's attempts.
const COUNTED = new Set(['won', 'sold out', 'too early', 'too late']);

export class Crowd {
  outcomes = new Map();
  promises = new Map(); // From each order that a buyer was told of, to its item and buyer.
  madeUpIds = 0;
  mostAttempts = 0;
  onPromise = () => {};

  constructor(shop) {
    this.shop = shop;
  }

  async click(item, buyer) {
    for (;;) {
      const { outcome, order } = await this.shop.buy(item, buyer);
      this.outcomes.set(outcome, (this.outcomes.get(outcome) ?? 0) + 1);
      if (order) {
        this.promises.set(order, { item, buyer });
        this.onPromise();
      }
      if (outcome !== 'queue full') return outcome;
      await sleep(BACK_OFF_MS);
    }
  }

  // One in 20 clicks twice, one in 500 is a bot, one in 50 first follows a link to a withdrawn item,
  // and one in 50 first makes an ID up.
  async visit(item, number) {
    const buyer = `buyer${number}`;
    if (number % 50 === 0) await this.click(WITHDRAWN[number / 50 % WITHDRAWN.length], buyer);
    if (number % 50 === 25) await this.click(`made-up${this.madeUpIds++}`, buyer);
    const clicks = number % 500 === 499 ? BOT_CLICKS : number % 20 === 7 ? 2 : 1;
    const outcomes = await Promise.all(Array.from({ length: clicks }, () => this.click(item, buyer)));
    this.mostAttempts = Math.max(this.mostAttempts, outcomes.filter((outcome) => COUNTED.has(outcome)).length);
  }

  async rush(item, buyers, onProgress) {
    let [arrived, left] = [0, 0];
    await Promise.all(Array.from({ length: AT_ONCE }, async () => {
      while (arrived < buyers) {
        await this.visit(item, arrived++);
        onProgress(++left);
      }
    }));
  }

  // New buyers keep coming from before a sale opens until after it has closed.
  async trickle(item) {
    for (let number = 0; await this.click(item, `passer-by${number}`) !== 'too late'; number++) await sleep(1);
  }
}
