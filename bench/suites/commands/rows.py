"""A request for every data command, or the reason why there is none."""
import hashlib

from harness import repeated
from suites.commands.model import LARGE, SMALL, TENFOLD, Family, Row, Size

UNTIMED = {
    "bf.* ft.*": "the peers have them only as modules; the suites bloom and search time them",
    "*subscribe pubsub|*": "they manage or list subscriptions; the suite pubsub times delivery",
    "script|* function|*": "they manage code, once at deployment",
    "flushall flushdb swapdb": "each is one call for a whole database",
    "migrate restore-asking": "they need a second server",
    "trimslots": "it drops whole slots of a cluster",
    "wait waitaof": "they wait for a replica or a disk",
    "pfdebug pfselftest": "they are for testing a server",
    "object|freq": "it needs an LFU policy, and otherwise does what OBJECT IDLETIME does",
}

LATER_S, LATER_MS = "{rand:90000+4000000000}", "{rand:90000000+4000000000000}"
SECONDS, MILLISECONDS = "{rand:90000+600}", "{rand:90000000+600000}"


def any_value(*more: Row) -> list[Row]:
    """Commands that take a value of any type, and cost more for a larger one."""
    return [
        *more,
        Row("MEMORY USAGE $key", "USAGE"),
        Row("DUMP $key", whole=True),
        Row("RESTORE $first_key", whole=True),
        Row("COPY $key $out REPLACE", whole=True),
        Row("DEL $each_key", whole=True, takes_key=True),
    ]


STRINGS = Family("string", "SET $each_key $value", any_value(
    Row("GET $key", whole=True, tenfold=True),
    Row("SET $key $value", whole=True, tenfold=True),
    Row("GETSET $key $value", whole=True),
    Row(f"MGET {repeated('$key', 6)}", work=6, whole=True),
    Row(f"MSET {repeated('$key $value', 3)}", work=3, whole=True),
    Row("STRLEN $key"),
    Row("GETRANGE $key 2 $half", whole=True),
    Row("SUBSTR $key 1 9"),
    Row("DIGEST $key", whole=True),
    Row("DELEX $key IFEQ other", "that keeps"),
    Row("DELEX $each_key IFNE other", takes_key=True),
    Row("GETDEL $each_key", whole=True, takes_key=True),
    Row("APPEND $key {bytes:3:20}", changes=True, tenfold=True),
    Row("SETRANGE $key {rand:$half} {bytes:7}", changes=True, tenfold=True),
    Row(f"GETEX $key EX {SECONDS}", whole=True, changes=True),
    Row(f"SETEX $key {SECONDS} $value", whole=True, changes=True),
    Row(f"PSETEX $key {MILLISECONDS} $value", whole=True, changes=True),
    Row(f"MSETEX 2 $key $value $key $value EX {SECONDS}", work=2, whole=True, changes=True),
    Row("SETNX $fresh_key $value", whole=True, changes=True),
    Row("MSETNX $fresh_key $value $fresh_key $value", work=2, whole=True, changes=True),
), (Size(SMALL, 60_013, 40), Size(LARGE, 1021, 24_000), Size(TENFOLD, 251, 240_000)),
    {"value": "{bytes:$half:$items}"}, items_per_work=100)

TEXTS = Family("text", "SET $each_key {bytes:$items}", [
    Row("LCS $pair", work=30),
    Row("LCS $pair IDX MINMATCHLEN 2", "IDX", work=30, misses=True),
], (Size(SMALL, 5003, 30),))
LONG_TEXTS = Family("text", TEXTS.filling, [Row("LCS $pair", work=100_000)], (Size(LARGE, 11, 1500),))

COUNTERS = Family("counter", "SET $each_key {rand:100000}", [
    Row("INCR $key"),
    Row("DECR $key"),
    Row("INCRBY $key {rand:900}"),
    Row("DECRBY $key {rand:900}"),
    Row(f"INCREX $key BYINT 3 UBOUND 900000 EX {SECONDS}", changes=True),
    Row("INCRBYFLOAT $key {float:0:9}", changes=True),
], (Size(SMALL, 100_003, 1),))

SCRIPT = "return redis.call('GET', KEYS[1])"
SHA = hashlib.sha1(SCRIPT.encode()).hexdigest()
LIBRARY = ("#!lua name=timed\nredis.register_function{function_name='peek', flags={'no-writes'}, "
           "callback=function(keys) return redis.call('GET', keys[1]) end}")
WITH_DEADLINE = f"EXPIRE $each_key {SECONDS}"

KEYS = Family("key", "SET $each_key $value", [
    *(Row(f"{command} $key") for command in ("EXISTS", "TYPE", "TOUCH")),
    *(Row(f"OBJECT {what} $key", what) for what in ("ENCODING", "IDLETIME", "REFCOUNT")),
    Row("DBSIZE"),
    Row("RANDOMKEY"),
    Row("SCAN 0 COUNT 20", work=20, misses=True),
    Row("SCAN 0 COUNT 500 MATCH *77*", "MATCH", work=500, misses=True),
    Row("KEYS key/*777", work=60_000),
    *(Row(f"{command} $key", before=WITH_DEADLINE) for command in ("TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME")),
    Row(f"EXPIRE $key {SECONDS}", changes=True),
    Row(f"PEXPIRE $key {MILLISECONDS}", changes=True),
    Row(f"EXPIREAT $key {LATER_S}", changes=True),
    Row(f"PEXPIREAT $key {LATER_MS}", changes=True),
    Row("PERSIST $each_key", before=WITH_DEADLINE, takes_key=True),
    Row("UNLINK $each_key", takes_key=True),
    Row("RENAME $each_key $fresh_key", takes_key=True),
    Row("RENAMENX $each_key $fresh_key", takes_key=True),
    Row("MOVE $each_key 2", takes_key=True),
    Row("MULTI ; GET $key ; STRLEN $key ; EXEC", "and EXEC", work=4),
    Row("MULTI ; GET $key ; DISCARD", "and DISCARD", work=3),
    Row("WATCH $key ; UNWATCH", "and UNWATCH", work=2),
    Row("PUBLISH $key $value", "to nobody"),
    Row("SPUBLISH $key $value", "to nobody"),
    *(Row(f'{command} "{SCRIPT}" 1 $key', work=10) for command in ("EVAL", "EVAL_RO")),
    *(Row(f"{command} {SHA} 1 $key", work=10) for command in ("EVALSHA", "EVALSHA_RO")),
    *(Row(f"{command} peek 1 $key", work=10) for command in ("FCALL", "FCALL_RO")),
], (Size(SMALL, 60_013, 1),), once=(f'SCRIPT LOAD "{SCRIPT}"', f'FUNCTION LOAD "{LIBRARY}"'))

BITMAPS = Family("bitmap", "SET $each_key {bytes:$items}", [
    Row("GETBIT $key $bit"),
    Row("BITCOUNT $key", whole=True, tenfold=True),
    Row("BITFIELD_RO $key GET u11 $bit GET i5 $bit"),
    *(Row(f"BITOP {operation} $out $pair", operation, whole=True, tenfold=operation == "AND")
      for operation in ("AND", "XOR")),
    Row("BITOP NOT $out $key", "NOT", whole=True),
    Row("SETBIT $key $bit {rand:2}"),
    Row("BITFIELD $key INCRBY u9 $bit 3 SET i6 $bit -4"),
    Row("BITPOS $key 1", whole=True, before="DEL $each_key ; SETBIT $same_key {rand:$items*8} 1", tenfold=True),
], (Size(SMALL, 30_011, 96), Size(LARGE, 101, 150_000), Size(TENFOLD, 23, 1_500_000)),
    {"bit": "{rand:$most*8+3}"}, items_per_work=200)

SKETCHES = Family("sketch", "PFADD $each_key $each_item.{same:1}", [
    Row("PFCOUNT $key"),
    Row("PFCOUNT $pair", "of two", work=300),
    Row("PFMERGE $out $pair", work=300),
    Row("PFADD $key $fresh_item", changes=True, takes=1),
], (Size(SMALL, 3001, 40), Size(LARGE, 53, 6000)))

ONE_FIELD, EACH_FIELD = "FIELDS 1 $item", "FIELDS 1 $each_item"

HASHES = Family("hash", "HSET $each_key $next_item {rand:900000000}", any_value(
    Row("HGET $key $item", tenfold=True),
    *(Row(f"{command} $key $item") for command in ("HEXISTS", "HSTRLEN")),
    Row("HLEN $key"),
    Row(f"HMGET $key {repeated('$item', 5)}", work=5),
    Row("HGETALL $key", whole=True, tenfold=True),
    *(Row(f"{command} $key", whole=True) for command in ("HKEYS", "HVALS")),
    Row("HRANDFIELD $key"),
    Row("HRANDFIELD $key 5 WITHVALUES", "of 5", work=5, tenfold=True),
    Row("HRANDFIELD $key $most", "of most", whole=True),
    Row("HSCAN $key 0 COUNT 40", work=40, tenfold=True),
    Row("HINCRBY $key $item {rand:50}"),
    Row("HINCRBYFLOAT $key $item {float:0:9}", changes=True),
    Row("HSET $key $item $value", changes=True, tenfold=True),
    Row(f"HMSET $key {repeated('$item $value', 3)}", work=3, changes=True),
    Row("HSETNX $key $fresh_item $value", takes=1),
    Row("HDEL $each_key $each_item", takes=1, tenfold=True),
    Row(f"HGETDEL $each_key {EACH_FIELD}", takes=1),
    Row(f"HGETEX $key EX {SECONDS} {ONE_FIELD}", changes=True),
    Row(f"HSETEX $key EX {SECONDS} {ONE_FIELD} $value", changes=True),
    Row(f"HEXPIRE $key {SECONDS} {ONE_FIELD}", changes=True, tenfold=True),
    Row(f"HPEXPIRE $key {MILLISECONDS} {ONE_FIELD}", changes=True),
    Row(f"HEXPIREAT $key {LATER_S} {ONE_FIELD}", changes=True),
    Row(f"HPEXPIREAT $key {LATER_MS} {ONE_FIELD}", changes=True),
))

TIMED_HASHES = Family("timed hash", f"HSETEX $each_key EX {SECONDS} FIELDS 1 $next_item $value", [
    *(Row(f"{command} $key {ONE_FIELD}") for command in ("HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME")),
    Row("HGETALL $key", whole=True),
    Row(f"HPERSIST $each_key {EACH_FIELD}", takes=1),
])

SETS = Family("set", "SADD $each_key $next_item", any_value(
    Row("SISMEMBER $key $item", tenfold=True),
    Row(f"SMISMEMBER $key {repeated('$item $fresh_item', 3)}", work=6),
    Row("SCARD $key"),
    Row("SMEMBERS $key", whole=True, tenfold=True),
    Row("SRANDMEMBER $key"),
    Row("SRANDMEMBER $key -7", "of 7", work=7),
    Row("SRANDMEMBER $key $most", "of most", whole=True),
    Row("SSCAN $key 0 COUNT 40", work=40),
    Row("SORT $key ALPHA LIMIT 0 5", "ALPHA", whole=True),
    Row("SADD $key $fresh_item", takes=1, tenfold=True),
    Row("SREM $each_key $each_item", takes=1),
    Row("SMOVE $each_key $out $each_item", takes=1),
    Row("SPOP $each_key", takes=1, tenfold=True),
    Row("SPOP $each_key $half", "of half", whole=True, takes_key=True),
    Row("SPOP $each_key $most", "of most", whole=True, takes_key=True, tenfold=True),
))


def algebra(prefix: str, count: str) -> list[Row]:
    operations = [prefix + operation for operation in ("INTER", "UNION", "DIFF")]
    return [*(Row(f"{command} {count} $pair", whole=True, misses=True) for command in operations),
            *(Row(f"{command}STORE $out {count} $pair", whole=True, tenfold=True) for command in operations),
            Row(f"{prefix}INTERCARD 2 $pair", whole=True)]


# Any two of these share about a third of their members.
DRAWN = {"next_item": "sku-{rand:$items*2}.{rand:2}"}
OVERLAPPING_SETS = Family("overlapping set", "SADD $each_key $next_item", algebra("S", ""), words=DRAWN)
INTEGER_SETS = Family("integer set", "SADD $each_key $next_item", [
    Row("SISMEMBER $key $next_item"),
    Row("SMEMBERS $key", whole=True),
    Row("SINTER $pair", whole=True, misses=True),
    Row("SUNIONSTORE $out $pair", whole=True),
    Row("SADD $key $next_item", takes=1),
], words={"next_item": "{rand:$items*70}{rand:2}"})

SCORE = "{rand:$items}.25"
RANKED = {"score": SCORE, "scores": "{rand:$items} {same+7}"}
OVERLAPPING_SORTED_SETS = Family("overlapping sorted set", "ZADD $each_key $score $next_item", algebra("Z", "2"),
                                 words={**DRAWN, **RANKED})

SORTED_SETS = Family("sorted set", "ZADD $each_key $score $next_item", any_value(
    Row("ZSCORE $key $item"),
    Row(f"ZMSCORE $key {repeated('$item', 4)}", work=4),
    Row("ZCARD $key"),
    Row("ZRANK $key $item", tenfold=True),
    Row("ZREVRANK $key $item WITHSCORE"),
    Row("ZCOUNT $key $index +inf", tenfold=True),
    Row("ZRANGE $key $span", work=8, tenfold=True),
    Row("ZRANGE $key 0 -1 WITHSCORES", "of all", whole=True),
    Row("ZREVRANGE $key $span WITHSCORES", work=8),
    Row("ZRANGEBYSCORE $key $scores", work=8, misses=True),
    Row("ZREVRANGEBYSCORE $key +inf -inf LIMIT $index 4", work=4, tenfold=True),
    Row("ZRANGESTORE $out $key 0 $half", whole=True),
    Row("ZRANDMEMBER $key"),
    Row("ZRANDMEMBER $key 5 WITHSCORES", "of 5", work=5),
    Row("ZRANDMEMBER $key $most", "of most", whole=True),
    Row("ZSCAN $key 0 COUNT 40", work=40),
    Row("ZADD $key $score $item", "that moves", changes=True),
    Row("ZADD $key $score $fresh_item", takes=1, tenfold=True),
    Row("ZINCRBY $key {rand:40} $item", changes=True),
    Row("ZREM $each_key $each_item", takes=1, tenfold=True),
    *(Row(f"{command} $each_key", takes=1) for command in ("ZPOPMIN", "ZPOPMAX")),
    *(Row(f"{command} $each_key 1", takes=1) for command in ("BZPOPMIN", "BZPOPMAX")),
    Row("ZMPOP 1 $each_key MIN COUNT 3", takes=3),
    Row("BZMPOP 1 1 $each_key MAX", takes=1),
    Row("ZREMRANGEBYRANK $each_key {rand:$half} {same+1}", takes=2),
    Row("ZREMRANGEBYRANK $each_key 1 $most", "of most", whole=True, takes_key=True),
    Row("ZREMRANGEBYSCORE $each_key {shuffle:$items} {same+1}", takes=1),
), words=RANKED)

NAMES = Family("lexical set", "ZADD $each_key 0 $next_item", [
    Row("ZLEXCOUNT $key [$item +"),
    Row("ZRANGEBYLEX $key [$item + LIMIT 0 6", work=6),
    Row("ZREVRANGEBYLEX $key [$item - LIMIT 0 6", work=6),
    Row("ZREMRANGEBYLEX $each_key [$each_item [sku-{same*37+1000}", takes=1),
])

LISTS = Family("list", "RPUSH $each_key $next_item", any_value(
    Row("LLEN $key"),
    Row("LINDEX $key $index", tenfold=True),
    Row("LRANGE $key $span", work=8),
    Row("LRANGE $key 0 -1", "of all", whole=True, tenfold=True),
    Row("LPOS $key $item", whole=True, tenfold=True),
    Row("SORT_RO $key ALPHA", whole=True, tenfold=True),
    Row("LSET $key $index $value", changes=True, tenfold=True),
    Row("LINSERT $key BEFORE $item $value", whole=True, takes=1),
    Row("LREM $each_key 1 $each_item", whole=True, takes=1),
    Row("LTRIM $each_key 1 -2", takes=2),
    *(Row(f"{command} $key $value", takes=1) for command in ("LPUSH", "RPUSH", "LPUSHX", "RPUSHX")),
    *(Row(f"{command} $each_key", takes=1) for command in ("LPOP", "RPOP")),
    Row("LPOP $each_key $most", "of most", whole=True, takes_key=True),
    *(Row(f"{command} $each_key 1", takes=1) for command in ("BLPOP", "BRPOP")),
    Row("LMPOP 1 $each_key LEFT COUNT 3", takes=3),
    Row("BLMPOP 1 1 $each_key RIGHT", takes=1),
    Row("LMOVE $each_key $out LEFT RIGHT", takes=1),
    Row("BLMOVE $each_key $out LEFT LEFT 1", takes=1),
    Row("RPOPLPUSH $each_key $out", takes=1),
    Row("BRPOPLPUSH $each_key $out 1", takes=1),
))

NUMBER_LISTS = Family("number list", "RPUSH $each_key $next_item", [
    Row("SORT $key DESC", whole=True),
    Row("SORT $key LIMIT 0 4 GET absent/*", "GET", whole=True, misses=True),
    Row("LRANGE $key 0 -1", "of all", whole=True),
], words={"next_item": "{rand:90000000}"})

PLACE = "{float:-9:3} {float:37:43}"
PLACES = Family("place", f"GEOADD $each_key {PLACE} $next_item", [
    *(Row(f"{command} $key $item") for command in ("GEOPOS", "GEOHASH")),
    Row("GEODIST $key $item $item km"),
    *(Row(f"{command} $key {PLACE} 12 km ASC", work=60, misses=True) for command in ("GEORADIUS", "GEORADIUS_RO")),
    *(Row(f"{command} $key $item 12 km WITHDIST", work=60)
      for command in ("GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER_RO")),
    Row("GEOSEARCH $key FROMMEMBER $item BYBOX 300 200 km ASC COUNT 5 WITHCOORD", whole=True, tenfold=True),
    Row("GEOSEARCHSTORE $out $key FROMMEMBER $item BYRADIUS 150 km", whole=True),
    Row(f"GEOADD $key {PLACE} $item", changes=True),
])

GROUP = "XGROUP CREATE $each_key crew 0"
DELIVERED = f"{GROUP} ; XREADGROUP GROUP crew ann COUNT $items STREAMS $same_key >"

# The IDs are 7-0, 7-1 and so on.
STREAMS = Family("stream", "XADD $each_key 7-* sku $next_item note $value", any_value(
    Row("XLEN $key"),
    Row("XRANGE $key 7-$index + COUNT 6", work=20, tenfold=True),
    Row("XRANGE $key - +", "of all", whole=True),
    Row("XREVRANGE $key 7-$index - COUNT 6", work=20),
    Row("XREAD COUNT 3 STREAMS $key 7-{rand:$half}", work=10),
    Row("XINFO STREAM $key", "STREAM", work=20),
    Row("XADD $key * sku $item note $value", takes=1),
    Row("XADD $key MAXLEN $items * sku $item note $value", "MAXLEN", changes=True, tenfold=True),
    Row("XSETID $key 9-9", changes=True),
    Row("XCFGSET $key IDMP-MAXSIZE {rand:900+9}", changes=True),
    Row("XIDMPRECORD $each_key maker $fresh_item 7-$index", takes=1),
    Row("XDEL $each_key $each_id", takes=1, tenfold=True),
    Row("XDELEX $each_key DELREF IDS 1 $each_id", takes=1),
    Row("XTRIM $each_key MAXLEN $half", whole=True, takes_key=True),
    Row("XGROUP CREATE $key $fresh_key 0", "CREATE", takes=6),
    Row("XGROUP CREATECONSUMER $key crew $fresh_item", "CREATECONSUMER", before=GROUP, takes=2),
    Row("XGROUP SETID $key crew 7-$index", "SETID", before=GROUP),
    Row("XGROUP DELCONSUMER $each_key crew ann", "DELCONSUMER", before=DELIVERED, whole=True, takes_key=True),
    Row("XGROUP DESTROY $each_key crew", "DESTROY", before=DELIVERED, whole=True, takes_key=True),
    Row("XREADGROUP GROUP crew ann COUNT 2 STREAMS $each_key >", before=GROUP, work=8, takes=2),
    Row("XINFO GROUPS $key", "GROUPS", before=DELIVERED, work=8),
    Row("XINFO CONSUMERS $key crew", "CONSUMERS", before=DELIVERED, work=8),
    Row("XPENDING $key crew 7-$index + 4", before=DELIVERED, work=12),
    Row("XACK $each_key crew $each_id", before=DELIVERED, takes=1, tenfold=True),
    Row("XACKDEL $each_key crew IDS 1 $each_id", before=DELIVERED, takes=1),
    Row("XNACK $each_key crew FAIL IDS 1 $each_id", before=DELIVERED, takes=1),
    Row("XCLAIM $key crew hand{rand:4} 0 7-$index", before=DELIVERED, work=4),
    Row("XAUTOCLAIM $key crew hand{rand:4} 0 7-$index COUNT 3", before=DELIVERED, work=12, misses=True),
), words={"each_id": "7-{shuffle:$items}"})

FAMILIES = [STRINGS, TEXTS, LONG_TEXTS, COUNTERS, KEYS, BITMAPS, SKETCHES, HASHES, TIMED_HASHES, SETS,
            OVERLAPPING_SETS, INTEGER_SETS, SORTED_SETS, OVERLAPPING_SORTED_SETS, NAMES, LISTS, NUMBER_LISTS, PLACES,
            STREAMS]
