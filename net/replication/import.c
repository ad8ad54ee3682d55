#include "net/replication/import.h"

#include <semaphore.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "net/replication/follower.h"
#include "net/replication/transfer.h"
#include "store/keyspace/chores.h"
#include "store/keyspace/custody.h"
#include "store/memory/evict.h"
#include "store/rdb/decode.h"
#include "store/rdb/payload.h"
#include "store/search/hooks.h"

enum { SHIPMENT_KEYS = 1024, SHIPMENT_BYTES = 256 << 10, SILENCE_US = 1000000 };

struct import {
    struct follower follower;
    struct slot_set slots;
    _Atomic enum import_state state;
    _Atomic int64_t copied_keys;
    char error[sizeof(struct import_status){0}.error]; /* Written before the state says so. */
    sem_t is_ended;                                    /* Then its thread frees it. */
};

static void set_custody(struct import *import, bool importing) {
    custody.import_count += importing ? 1 : -1;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (slot_set_has(&import->slots, slot))
            (importing ? slot_set_add : slot_set_remove)(&custody.importing, slot);
    evict_reset_offers();
    chores_reschedule_all();
}

static void begin(void *context) {
    struct import *import = context;
    link_settings_read(&import->follower.settings);
    set_custody(import, true);
}

static void end(void *context) {
    struct import *import = context;
    follower_stop(&import->follower);
    set_custody(import, false);
}

/* Their bytes must last as long as the shipment. */
static void add_command(struct shipment *shipment, const struct str *argv, int argc) {
    size_t size = (size_t)argc * sizeof *argv;
    const struct str *copy = memcpy(arena_alloc(&shipment->arena, size), argv, size);
    shipment_add(shipment, (struct parcel_item){command_named(argv, argc), copy, argc});
}

static void add_definitions(struct shipment *shipment, const struct rdb_item *item, struct buf *why) {
    if (item->kind == RDB_ITEM_FUNCTION)
        add_command(shipment, (struct str[]){STR("FUNCTION"), STR("LOAD"), STR("REPLACE"), item->body}, 4);
    if (item->kind != RDB_ITEM_AUX || !str_equal(item->name, STR(SEARCH_SNAPSHOT_FIELD))) return;
    struct parcel_item definition;
    for (size_t at = 0; feed_next_definition(item->body, &at, &shipment->arena, &definition, why);)
        shipment_add(shipment, definition);
}

/* As a RESTORE, which the log and replicas can take as it is. */
static void add_key(struct shipment *shipment, const struct rdb_item *item, int version,
                    struct output *payload) {
    payload->len = 0;
    struct rdb_writer writer = rdb_begin_payload(payload);
    writer.version = version;
    output_raw(payload, (struct str){&(char){(char)item->type}, 1});
    output_raw(payload, item->body);
    rdb_end_payload(&writer, 0);

    const struct str argv[] = {STR("RESTORE"),
                               item->name,
                               item->deadline_ms == DEADLINE_NONE
                                   ? STR("0")
                                   : arena_keep(&shipment->arena, INT_STR(MAX(item->deadline_ms, 1))),
                               arena_keep(&shipment->arena, (struct str){payload->bytes, payload->len}),
                               STR("REPLACE"),
                               STR("ABSTTL")};
    add_command(shipment, argv, ARRAY_LEN(argv));
}

/* The file has been verified. */
static void copy_keys(struct import *import, const struct mapped_file *file, struct position *position) {
    struct follower *f = &import->follower;
    struct rdb_reader reader;
    struct rdb_item item = {0};
    struct output payload = {0};
    struct buf why = {0};
    int64_t key_count = 0, heard_of_us = clock_monotonic_us();
    rdb_open(&reader, file->bytes, &why);
    while (item.kind != RDB_ITEM_END && !why.len && !f->conveyor.stopped) {
        struct shipment *shipment = conveyor_open(&f->conveyor);
        for (size_t end = reader.at + SHIPMENT_BYTES;
             reader.at < end && shipment->parcel.items.count < SHIPMENT_KEYS &&
             rdb_next(&reader, &shipment->arena, &item, &why) && item.kind != RDB_ITEM_END;) {
            if (item.kind == RDB_ITEM_AUX) position_read_aux(position, item.name, item.body);
            if (item.kind == RDB_ITEM_KEY)
                add_key(shipment, &item, reader.version, &payload);
            else if (f->takes_definitions)
                add_definitions(shipment, &item, &why);
            key_count += item.kind == RDB_ITEM_KEY;
        }
        import->copied_keys = key_count;
        while (!follower_await_turn(f)) follower_show_life(f);
        conveyor_ship(&f->conveyor);
        if (clock_monotonic_us() - heard_of_us < SILENCE_US) continue;
        follower_show_life(f);
        heard_of_us = clock_monotonic_us();
    }
    if (!conveyor_drain(&f->conveyor)) peer_fail(&f->peer, "%s", f->conveyor.fault.ptr);
    if (why.len) peer_fail(&f->peer, "%s", why.ptr);
    output_free(&payload);
    buf_free(&why);
}

static void *run(void *context) {
    struct import *import = context;
    struct follower *f = &import->follower;
    struct sync_offer offer;
    struct transfer transfer;
    if (follower_connect(f, &(struct position){0}, false, &offer) && transfer_open(&transfer, f, false)) {
        copy_keys(import, &transfer.file, &offer.position);
        transfer_close(&transfer);
    }
    if (!f->peer.error.len && !f->conveyor.stopped) {
        follower_start_at(f, offer.position.offset, offer.position.db_index);
        import->state = IMPORT_FOLLOWING;
        follower_apply_stream(f);
    }
    snprintf(import->error, sizeof import->error, "%s",
             f->peer.error.len ? f->peer.error.ptr : "it was ended");
    import->state = IMPORT_FAILED;
    peer_close(&f->peer);
    while (sem_wait(&import->is_ended)) continue;
    follower_free(f);
    sem_destroy(&import->is_ended);
    mem_free(import);
    return NULL;
}

static void on_faulted(struct conveyor *conveyor) {
    follower_interrupt(CONTAINER_OF(conveyor, struct follower, conveyor));
}

struct import *import_start(struct import_source source, const struct slot_set *slots) {
    struct import *import = mem_zalloc(sizeof *import);
    import->slots = *slots;
    import->follower.slots = &import->slots;
    import->follower.takes_definitions = source.with_definitions;
    import->follower.conveyor.faulted = on_faulted;
    import->follower.conveyor.excuses = command_defines;
    sem_init(&import->is_ended, 0, 0);
    follower_init(&import->follower, source.host, source.port);
    gate_run_and_wait(begin, import);
    import->follower.settings.group.len = 0;
    buf_append(&import->follower.settings.group, str_of(source.group));
    thread_start("import", run, import);
    return import;
}

struct import_status import_status(struct import *import) {
    struct import_status status = {import->state, import->copied_keys};
    if (status.state == IMPORT_FOLLOWING) status.offset = follower_offset(&import->follower);
    if (status.state == IMPORT_FAILED) memcpy(status.error, import->error, sizeof status.error);
    /* The offset may cover a write that failed. */
    if (status.state == IMPORT_FOLLOWING && import->follower.conveyor.stopped) status.offset = -1;
    return status;
}

void import_end(struct import *import) {
    gate_run_and_wait(end, import);
    sem_post(&import->is_ended);
}
