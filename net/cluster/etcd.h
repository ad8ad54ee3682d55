/* A blocking client of etcd's v3 HTTP API. One thread uses each. */
#pragma once

#include <jansson.h>

#include "core/base/buf.h"

/* The texts must outlive the client. Those that do not apply are empty. */
struct etcd_options {
    const char
        *endpoints; /* Separated by spaces or commas. One without a scheme is https if a file is given. */
    const char *user, *password;
    const char *ca_file, *cert_file, *key_file;
    int timeout_ms; /* For one request to one endpoint. */
};

/* After libcurl_load(). NULL, with the reason, if the options make no sense. */
struct etcd *etcd_new(struct etcd_options options, struct buf *why);
/* Tries each endpoint once, so the request must bear repeating. Takes over `request`. NULL if it fails. */
json_t *etcd_call(struct etcd *etcd, const char *method, json_t *request);
const char *etcd_error(const struct etcd *etcd);
/* The address from which etcd was last reached. */
const char *etcd_local_ip(const struct etcd *etcd);

/* Returns true as soon as a key in the range may have changed, or false after wait_ms or etcd_interrupt().
 * The range is the same in every call. A change may be missed while etcd is in trouble. */
bool etcd_await_change(struct etcd *etcd, const char *first_key, const char *end_key, int wait_ms);
/* From any thread. */
void etcd_interrupt(struct etcd *etcd);

/* The API sends bytes in base 64 and 64-bit integers as text, and leaves out what is zero or empty. */
json_t *etcd_pack_bytes(const char *text);
json_t *etcd_pack_int(int64_t number);
struct buf etcd_bytes(const json_t *object, const char *field);
int64_t etcd_int(const json_t *object, const char *field);
