// BullMQ over ioredis. Its scripts make up key names as they run, and no queue here has a hash tag.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';
import { Redis } from 'ioredis';

const range = (length) => Array.from({ length }, (_, i) => i);
let queues = 0;

async function until(condition) {
  const deadline = Date.now() + 20_000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `still false: ${condition}`);
    await sleep(10);
  }
}

// Gives the test a queue of its own, and fails it if any part of BullMQ reports an error.
function scenario(title, body) {
  test(title, { timeout: 30_000 }, async (t) => {
    const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
    const name = `queue${++queues}`;
    const [parts, errors] = [[], []];
    const own = (part) => {
      parts.unshift(part.on('error', (error) => errors.push(error)));
      return part;
    };
    t.after(async () => {
      for (const part of parts) await part.close(true);
      connection.disconnect();
    });
    const queue = own(new Queue(name, { connection }));
    const events = own(new QueueEvents(name, { connection, lastEventId: '0' }));
    await body({
      queue,
      events,
      flows: () => own(new FlowProducer({ connection })),
      work: (processor, options, from = name) => own(new Worker(from, processor, { connection, ...options })),
      completed: (count) => until(async () => await queue.getCompletedCount() === count),
    });
    assert.deepEqual(errors, []);
  });
}

scenario('competing workers run each job once', async ({ queue, work, completed }) => {
  const done = [];
  range(3).forEach(() => work(async (job) => done.push(job.data), { concurrency: 10 }));
  await queue.addBulk(range(2000).map((data) => ({ name: 'job', data })));
  await completed(2000);
  assert.deepEqual(done.sort((a, b) => a - b), range(2000));
  await until(async () => await queue.getWorkersCount() === 3);
});

scenario('progress and results arrive as events', async ({ queue, events, work }) => {
  const progress = once(events, 'progress');
  const data = { text: 'é\u0000"\n😀', big: 2 ** 53 - 1, nested: [null, {}, 0.1] };
  work(async (job) => {
    await job.log('half way');
    await job.updateProgress({ percent: 50 });
    return job.data;
  });
  const job = await queue.add('echo', data);
  assert.deepEqual(await job.waitUntilFinished(events), data);
  assert.deepEqual((await progress)[0].data, { percent: 50 });
  assert.deepEqual((await queue.getJobLogs(job.id)).logs, ['half way']);
});

scenario('delayed jobs run in order of time, and never early', async ({ queue, work, completed }) => {
  const timestamp = Date.now();
  const delays = [600, 200, 400, 400, 400, 300];
  await queue.addBulk(delays.map((delay, data) => ({ name: 'job', data, opts: { delay, timestamp } })));
  const distant = await queue.add('job', 6, { delay: 3_600_000 });
  const ran = [];
  work(async (job) => ran.push([job.data, Date.now() - timestamp]));
  await completed(6);
  assert.deepEqual(ran.map(([index]) => index), [1, 5, 2, 3, 4, 0]);
  for (const [index, after] of ran) assert(after >= delays[index]);
  await distant.promote();
  await completed(7);
});

scenario('a job is retried with back-off until its attempts run out', async ({ queue, events, work }) => {
  work(async (job) => {
    if (job.attemptsMade < job.data) throw new Error(`attempt ${job.attemptsMade + 1}`);
    return job.attemptsMade;
  });
  const options = { attempts: 3, backoff: { type: 'exponential', delay: 50 } };
  const [lucky, doomed] = [await queue.add('job', 2, options), await queue.add('job', 9, options)];
  assert.equal(await lucky.waitUntilFinished(events), 2);
  assert(Date.now() - lucky.timestamp >= 50 + 100);
  await assert.rejects(doomed.waitUntilFinished(events), /attempt 3/);
  assert.deepEqual((await queue.getFailed()).map((job) => [job.id, job.stacktrace.length]), [[doomed.id, 3]]);
});

// The largest priority makes scores of 16 digits, which a script must pass on unrounded.
scenario('priorities decide, then the order of arrival', async ({ queue, work, completed }) => {
  const priority = (index) => [2_097_151, 1, 70_000, 5][index % 4];
  await queue.addBulk(range(200).map((data) => ({ name: 'job', data, opts: { priority: priority(data) } })));
  const ran = [];
  work(async (job) => ran.push(job.data));
  await completed(200);
  assert.deepEqual(ran, range(200).sort((a, b) => priority(a) - priority(b)));
});

scenario('a flow adds up a tree that spans queues', async ({ queue, events, flows, work }) => {
  const names = [queue.name, 'branches', 'leaves'];
  const tree = (depth) => ({
    name: 'sum', queueName: names[depth], data: 1, children: depth < 2 ? range(5).map(() => tree(depth + 1)) : undefined,
  });
  const sum = async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data);
  const { job } = await flows().add(tree(0));
  assert.equal(await job.getState(), 'waiting-children');
  for (const name of names) work(sum, { concurrency: 4 }, name);
  assert.equal(await job.waitUntilFinished(events), 1 + 5 + 25);
});

scenario('a failed child can fail its parent', async ({ queue, events, flows, work }) => {
  const { job } = await flows().add({
    name: 'parent', queueName: queue.name,
    children: [{ name: 'child', queueName: 'doomed', opts: { failParentOnFailure: true } }],
  });
  work(async () => assert.fail('broken'), {}, 'doomed');
  work(async () => 'ran');
  await assert.rejects(job.waitUntilFinished(events), /child .* failed/);
});

scenario("a dead worker's job goes to another", async ({ queue, events, work }) => {
  const options = { lockDuration: 300, stalledInterval: 100 };
  const job = await queue.add('job', {});
  const dead = work(null, { ...options, skipStalledCheck: true, skipLockRenewal: true });
  assert.equal((await dead.getNextJob('token')).id, job.id);
  work(async () => 'rescued', { ...options, lockDuration: 30_000 });
  assert.equal(await job.waitUntilFinished(events), 'rescued');
});

scenario('a rate limit is shared by all workers', async ({ queue, work, completed }) => {
  await queue.addBulk(range(15).map((data) => ({ name: 'job', data })));
  const started = Date.now();
  range(2).forEach(() => work(async () => {}, { limiter: { max: 5, duration: 200 } }));
  await completed(15);
  assert(Date.now() - started >= 400);
});

scenario('a scheduler repeats a job', async ({ queue, work, completed }) => {
  work(async () => {});
  await queue.upsertJobScheduler('tick', { every: 100, limit: 3 });
  await completed(3);
  assert(await queue.removeJobScheduler('tick'));
});

scenario('a queue deduplicates, pauses and is removed without trace', async ({ queue, work, completed }) => {
  await queue.pause();
  const worker = work(async () => {});
  for (const id of ['a', 'b', 'a']) await queue.add('job', {}, { deduplication: { id } });
  await sleep(100);
  assert.equal(await queue.count(), 2);
  await queue.resume();
  await completed(2);
  await worker.close();
  await queue.obliterate();
  const inspector = new Redis(process.env.REDIS_URL);
  assert.deepEqual(await inspector.keys(`bull:${queue.name}:*`).finally(() => inspector.disconnect()), []);
});
