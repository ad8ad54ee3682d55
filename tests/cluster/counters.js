// Increments counters through ioredis until SIGTERM, and checks that each reply is one more than the last.
import assert from "node:assert/strict";
import { Cluster } from "ioredis";

const cluster = new Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }], { slotsRefreshTimeout: 30_000 });
const counts = Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`ioredis:${i}`, 0]));
let stopping = false;
process.on("SIGTERM", () => {
  stopping = true;
});

async function count(key) {
  while (!stopping) {
    assert.equal(await cluster.incr(key), ++counts[key]);
    await new Promise((resume) => setTimeout(resume, 10));
  }
}

await cluster.ping();
console.log("ready");
await Promise.all(Object.keys(counts).map(count));
console.log(JSON.stringify(counts));
cluster.disconnect();
