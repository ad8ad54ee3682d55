// Looks an item up in this process, then in the server, then, if it may exist, in the database.
import { BasicClientSideCache } from 'redis';
import { connect, despiteOutage } from './connection.js';

const ITEM_TTL_MS = 600_000;
const MISS_TTL_MS = 120_000;
const KNOWN_IDS = 'item-ids';
const FILTER = { CAPACITY: 100_000, ERROR: 0.001 };

export const itemKey = (id) => `item:${id}`;

// Entries that were cached together must not expire together, or all their readers reach the database at once.
const jittered = (ms) => Math.round(ms * (0.8 + 0.4 * Math.random()));

export class Catalogue {
  // The server tracks what is in here, and says when it changes.
  local = new BasicClientSideCache({ maxEntries: 10_000, recordStats: true });
  #loading = new Map();

  static async open(server, database) {
    const catalogue = new Catalogue();
    catalogue.database = database;
    catalogue.client = await connect(server, { clientSideCache: catalogue.local });
    // Redis has Bloom filters only if it was built with its modules.
    catalogue.hasFilter = (await catalogue.client.commandInfo(['bf.exists']))[0] !== null;
    return catalogue;
  }

  // Before the item is in the database, or a look-up could miss it.
  async register(id) {
    if (this.hasFilter) await this.client.bf.insert(KNOWN_IDS, id, FILTER);
  }

  // Null if there is no such item.
  async find(id) {
    const cached = await despiteOutage(() => this.client.get(itemKey(id)));
    if (cached !== null) return JSON.parse(cached);
    if (!this.#loading.has(id)) this.#loading.set(id, this.#load(id).finally(() => this.#loading.delete(id)));
    return this.#loading.get(id);
  }

  // The filter stops IDs that never existed, however many differ. It cannot forget a withdrawn item, so a
  // miss is cached too, as "null".
  async #load(id) {
    if (this.hasFilter && !(await despiteOutage(() => this.client.bf.exists(KNOWN_IDS, id)))) return null;
    const item = await this.database.findItem(id);
    const expiration = { type: 'PX', value: jittered(item ? ITEM_TTL_MS : MISS_TTL_MS) };
    await despiteOutage(() => this.client.set(itemKey(id), JSON.stringify(item), { expiration }));
    return item;
  }
}
