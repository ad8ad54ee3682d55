// node-redis's ft, in both protocols.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createClient } from 'redis';

for (const RESP of [2, 3]) {
  test(`search in RESP${RESP}`, { timeout: 30_000 }, async (t) => {
    const client = await createClient({ url: process.env.REDIS_URL, RESP }).connect();
    t.after(() => client.destroy());
    await client.flushAll();
    const schema = { name: { type: 'TEXT', SORTABLE: true }, age: 'NUMERIC', kind: 'TAG' };
    await client.ft.create('pets', schema, { ON: 'HASH', PREFIX: 'pet:' });
    await assert.rejects(client.ft.create('pets', schema), { message: 'Index already exists' });
    await client.hSet('pet:1', { name: 'Barking Rex', age: 3, kind: 'dog' });
    await client.hSet('pet:2', { name: 'Fido barks', age: 9, kind: 'dog' });

    const found = await client.ft.search('pets', 'bark @kind:{$kind}',
      { PARAMS: { kind: 'dog' }, SORTBY: { BY: 'age', DIRECTION: 'DESC' }, WITHSCORES: true });
    assert.equal(found.total, 2);
    assert.deepEqual({ ...found.documents[0].value }, { name: 'Fido barks', age: '9', kind: 'dog' });
    assert.ok(found.documents[0].score > 0);
    assert.deepEqual((await client.ft.searchNoContent('pets', 'rex')).documents, ['pet:1']);
    const { results } = await client.ft.aggregate('pets', '*', {
      STEPS: [{ type: 'GROUPBY', properties: '@kind', REDUCE: { type: 'AVG', property: '@age', AS: 'mean' } }] });
    assert.deepEqual(results.map((row) => ({ ...row })), [{ kind: 'dog', mean: '6' }]);
    const info = await client.ft.info('pets');
    assert.deepEqual([info.num_docs, info.attributes[0].flags], [2, ['SORTABLE']]);
    assert.deepEqual([...await client.ft._list()], ['pets']);
    await client.ft.dropIndex('pets', { DD: true });
    assert.equal(await client.dbSize(), 0);
  });
}
