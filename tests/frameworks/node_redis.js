// node-redis and its client-side cache.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { BasicClientSideCache, createClient, WatchError } from 'redis';

const keys = Array.from({ length: 40 }, (_, i) => `key:${i}`);

// Once a write is acknowledged, its invalidation is ahead of any later reply: `settle` needs no sleep.
function scenario(title, body) {
  test(title, { timeout: 30_000 }, async (t) => {
    const connect = async (options) => {
      const client = await createClient({ url: process.env.REDIS_URL, RESP: 3, ...options }).connect();
      t.after(() => client.destroy());
      return client;
    };
    const cache = new BasicClientSideCache({ recordStats: true });
    const [reader, writer] = [await connect({ clientSideCache: cache }), await connect()];
    await writer.flushAll();
    await body({ reader, writer, cache, connect, settle: () => reader.ping() });
  });
}

scenario('repeated reads stay local until the key changes', async ({ reader, writer, cache, settle }) => {
  for (const value of [null, 'old', 'new']) {
    if (value) await writer.mSet(keys.map((key) => [key, value]));
    await settle();
    for (const key of [...keys, ...keys]) assert.equal(await reader.get(key), value);
  }
  const { hitCount, missCount } = cache.stats();
  assert.deepEqual([hitCount, missCount], [3 * keys.length, 3 * keys.length]);
});

scenario('a read of many keys is dropped when any one changes', async ({ reader, writer, settle }) => {
  for (const [index, key] of keys.entries()) {
    assert.equal((await reader.mGet(keys))[index], null);
    await writer.set(key, 'set');
    await settle();
    assert.equal((await reader.mGet(keys))[index], 'set');
  }
});

scenario('every kind of writer invalidates', async ({ reader, writer, settle }) => {
  const writes = [
    [() => writer.hSet('user', 'name', 'plain'), 'plain'],
    [() => reader.hSet('user', 'name', 'itself'), 'itself'],
    [() => writer.multi().hSet('draft', 'name', 'renamed').rename('draft', 'user').exec(), 'renamed'],
    [() => writer.eval("return redis.call('HSET', 'us' .. 'er', 'name', 'script')"), 'script'],
    [() => writer.unlink('user'), undefined],
    [() => writer.hSet('user', 'name', 'again'), 'again'],
    [() => writer.flushAll(), undefined],
  ];
  for (const [write, name] of writes) {
    await reader.hGetAll('user');
    await write();
    await settle();
    assert.equal((await reader.hGetAll('user')).name, name, String(write));
  }
});

scenario('a key that expires unread leaves the cache', async ({ reader, writer, settle }) => {
  // It must be read before it expires, however slow the machine is.
  for (let value = 100, cached = null; cached !== 'here'; value *= 2) {
    await writer.set('brief', 'here', { expiration: { type: 'PX', value } });
    await settle();
    cached = await reader.get('brief');
  }
  while (await writer.dbSize()) await sleep(20);
  await settle();
  assert.equal(await reader.get('brief'), null);
});

scenario('reads that race with writes leave nothing stale', async ({ reader, connect, settle }) => {
  const writers = await Promise.all([connect(), connect(), connect()]);
  for (let round = 1; round <= 100; round++) {
    await Promise.all(keys.flatMap((key) => [
      ...writers.map((writer) => writer.incr(key)),
      reader.get(key).then(settle).then(() => reader.get(key)),
    ]));
    await settle();
    assert.deepEqual(await Promise.all(keys.map((key) => reader.get(key))), keys.map(() => String(3 * round)));
  }
});

scenario('WATCH spans shards', async ({ reader, writer }) => {
  await writer.watch(keys);
  await reader.set(keys.at(-1), 'theirs');
  await assert.rejects(writer.multi().set(keys[0], 'mine').exec(), WatchError);
  assert.equal(await writer.get(keys[0]), null);
});

scenario('messages and invalidations share a connection', async ({ reader, writer, settle }) => {
  const heard = [];
  await reader.pSubscribe('key:*', (message, channel) => heard.push([channel, message]));
  assert.equal(await reader.get('news'), null);
  await Promise.all(keys.map((key) => writer.multi().set('news', key).publish(key, 'changed').exec()));
  await settle();
  assert.deepEqual(heard, keys.map((key) => [key, 'changed']));
  assert.equal(await reader.get('news'), keys.at(-1));
});

for (const RESP of [2, 3]) {
  scenario(`Bloom filters and suggestions, in RESP${RESP}`, async ({ connect }) => {
    const client = await connect({ RESP });
    if (!(await client.commandInfo(['bf.add']))[0]) return; // A Redis without its modules.
    await client.bf.reserve('f', 0.001, 1000, { EXPANSION: 4 });
    assert.equal(await client.bf.add('f', 'a'), true);
    assert.deepEqual(await client.bf.insert('f', ['a', 'b'], { NOCREATE: true }), [false, true]);
    assert.deepEqual(await client.bf.mExists('f', ['b', 'c']), [true, false]);
    const info = await client.bf.info('f');
    assert.deepEqual([info.Capacity, info['Expansion rate'], await client.bf.card('f')], [1000, 4, 2]);
    await client.ft.sugAdd('s', 'Badger', 4, { PAYLOAD: 'animal' });
    assert.deepEqual(await client.ft.sugGetWithScoresWithPayloads('s', 'bad', { FUZZY: true, MAX: 3 }),
      [{ suggestion: 'Badger', score: 2, payload: 'animal' }]);
  });
}
