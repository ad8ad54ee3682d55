/* Error texts that several command families share, in Redis's exact words. */
#pragma once

#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NOT_POSITIVE "ERR value is out of range, must be positive"
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_INDEX_RANGE "ERR index out of range"
#define ERR_OVERFLOW "ERR increment or decrement would overflow"
#define ERR_DB_RANGE "ERR DB index is out of range"
#define ERR_NUMKEYS "ERR numkeys should be greater than 0"
#define ERR_REPLY_TOO_LARGE "ERR reply is larger than 1 GB, or than maxmemory-clients allows"
#define ERR_ARITY_OF "wrong number of arguments for '%s' command"

/* The most of a client's own text that an error repeats. */
enum { ERR_QUOTE_MAX = 128 };
#define ERR_DISCARDED_FOR "EXECABORT Transaction discarded because of: "
#define ERR_LOADING "LOADING Redis is loading the dataset in memory"
