// Counts through Sentinel with ioredis, printing the port of each primary that it has written to.
import Redis from 'ioredis';

const sentinels = process.argv.slice(2).map((port) => ({ host: '127.0.0.1', port: Number(port) }));
const redis = new Redis({ sentinels, name: 'gyre', maxRetriesPerRequest: null });
redis.on('error', () => {});

for (let last; ; ) {
  await redis.incr('node');
  const port = redis.stream.remotePort;
  if (port !== last) console.log((last = port));
  await new Promise((resolve) => setTimeout(resolve, 20));
}
