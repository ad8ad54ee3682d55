#include "store/history/history.h"

#include <pthread.h>

#include "core/base/hash.h"
#include "store/engine/journal.h"
#include "store/keyspace/custody.h"
#include "store/persist/capture.h"

static void note_backlog_size(void);
SETTING(
    repl_backlog_size, .name = "repl-backlog-size", .type = SETTING_BYTES, .min = 1, .max = INT64_MAX,
    .initial = "10mb", .flags = SETTING_LIVE, .stored = note_backlog_size,
    .doc = "How much of the latest writes is kept, so that a replica that comes back needs no full sync.");

enum { BLOCK_BYTES = (64 << 10) - CACHE_LINE, NO_DB = -1, FREED_AT_ONCE_MAX = 64 };

/* Every block but the last is full. */
struct history_block {
    struct history_block *next;
    int64_t start;
    int reader_count;
    char bytes[BLOCK_BYTES];
};

static struct {
    pthread_mutex_t lock;
    struct history_status status;
    int db_index; /* Or NO_DB, if the next write must state its own. */
    int64_t backlog_size;
    struct history_block *first, *last, *spare;
    struct link readers;
    _Atomic int64_t offset;
} history = {PTHREAD_MUTEX_INITIALIZER, .readers = {&history.readers, &history.readers}};

void (*history_moved)(void);

static void note_backlog_size(void) {
    pthread_mutex_lock(&history.lock);
    history.backlog_size = setting_repl_backlog_size.number;
    pthread_mutex_unlock(&history.lock);
}

static void name_anew(void) {
    random_hex(history.status.now.id, HISTORY_ID_LEN);
    history.status.now.id[HISTORY_ID_LEN] = '\0';
}

static void start_afresh(void) {
    name_anew();
    memset(history.status.previous_id, '0', HISTORY_ID_LEN);
    history.status.previous_end = -1;
}
AT_START(name_history) { start_afresh(); }

static void add_block(void) {
    struct history_block *block = history.spare ? history.spare : mem_realloc_buffer(NULL, sizeof *block);
    history.spare = NULL;
    block->next = NULL;
    block->start = history.status.now.offset;
    block->reader_count = 0;
    *(history.last ? &history.last->next : &history.first) = block;
    history.last = block;
    history.status.bytes += sizeof *block;
}

static void drop_first_block(void) {
    mem_free_buffer(history.spare);
    history.spare = history.first;
    history.first = history.first->next;
    history.status.bytes -= sizeof *history.first;
}

static void trim(void) {
    for (int i = 0; i < FREED_AT_ONCE_MAX && history.first->next && !history.first->reader_count &&
                    history.status.now.offset - history.first->next->start >= history.backlog_size;
         i++)
        drop_first_block();
}

static void append(struct str bytes) {
    while (bytes.len) {
        size_t used = (size_t)(history.status.now.offset - history.last->start),
               len = MIN(bytes.len, BLOCK_BYTES - used);
        memcpy(history.last->bytes + used, bytes.ptr, len);
        history.status.now.offset += (int64_t)len;
        bytes = (struct str){bytes.ptr + len, bytes.len - len};
        if (used + len < BLOCK_BYTES) break;
        trim();
        add_block();
    }
    history.offset = history.status.now.offset;
}

static void unlock_and_tell(void) {
    bool is_read = !link_alone(&history.readers);
    pthread_mutex_unlock(&history.lock);
    if (is_read) history_moved();
}

/* A journal entry always begins with a SELECT, which the stream needs only where the database changes. */
static struct str without_needless_select(struct str commands) {
    if (history.db_index == NO_DB) return commands;
    char text[64], *end = resp_put_header(text, '*', 2);
    end = resp_put_bulk(resp_put_bulk(end, STR("SELECT")), INT_STR(history.db_index));
    struct str select = {text, (size_t)(end - text)};
    if (!str_starts_with(commands, select)) return commands;
    return (struct str){commands.ptr + select.len, commands.len - select.len};
}

static int64_t read_journal(struct journal_entry entry, uint64_t mark) {
    if (!entry.commands.len) return 0;
    pthread_mutex_lock(&history.lock);
    append(without_needless_select(entry.commands));
    history.db_index = entry.last_db_index;
    history.status.mark = MAX(history.status.mark, mark);
    int64_t offset = history.status.now.offset;
    unlock_and_tell();
    return offset;
}

void history_relay(struct str bytes, int last_db_index, uint64_t mark) {
    pthread_mutex_lock(&history.lock);
    if (history.status.is_kept) append(bytes);
    history.db_index = last_db_index;
    history.status.mark = MAX(history.status.mark, mark);
    unlock_and_tell();
}

void history_say(struct str command) {
    pthread_mutex_lock(&history.lock);
    if (history.status.is_kept) append(command);
    unlock_and_tell();
}

struct history_status history_status(void) {
    pthread_mutex_lock(&history.lock);
    struct history_status status = history.status;
    status.now.db_index = MAX(history.db_index, 0);
    status.backlog_start = history.first ? history.first->start : 0;
    pthread_mutex_unlock(&history.lock);
    return status;
}

int64_t history_offset(void) { return history.offset; }

bool history_position(struct position *position) {
    struct history_status status = history_status();
    *position = status.now;
    return status.is_kept;
}

static void write_position(struct rdb_writer *writer) {
    struct position position;
    if (history_position(&position)) position_write_aux(&position, writer);
}
AT_START(register_position_preamble) { capture_register_preamble(write_position); }

static void detach(struct history_reader *reader) {
    if (!reader->block) return;
    reader->block->reader_count--;
    reader->block = NULL;
    link_remove(&reader->member);
}

static void unlock_and_cut_readers_off(void) {
    bool is_read = !link_alone(&history.readers);
    LINK_EACH (link, &history.readers) {
        struct history_reader *reader = CONTAINER_OF(link, struct history_reader, member);
        reader->is_cut_off = true;
        detach(reader);
    }
    pthread_mutex_unlock(&history.lock);
    if (is_read) history_moved();
}

void history_note_role(void) {
    bool leads = history_status().is_kept && !custody.is_replica;
    if (leads != (journal_readers.history != NULL)) journal_set_history_reader(leads ? read_journal : NULL);
}

void history_keep(void) {
    pthread_mutex_lock(&history.lock);
    if (!history.status.is_kept) add_block();
    history.status.is_kept = true;
    if (!custody.is_replica) history.db_index = NO_DB;
    pthread_mutex_unlock(&history.lock);
    history_note_role();
}

void history_forget(void) {
    pthread_mutex_lock(&history.lock);
    history.status.is_kept = false;
    start_afresh();
    unlock_and_cut_readers_off();

    pthread_mutex_lock(&history.lock);
    while (history.first) drop_first_block();
    mem_free_buffer(history.spare);
    history.last = history.spare = NULL;
    pthread_mutex_unlock(&history.lock);
    history_note_role();
}

void history_branch(const char *id) {
    pthread_mutex_lock(&history.lock);
    struct history_status *status = &history.status;
    if (status->is_kept) {
        memcpy(status->previous_id, status->now.id, sizeof status->previous_id);
        status->previous_end = status->now.offset;
    }
    id ? (void)position_set_id(&status->now, str_of(id)) : name_anew();
    if (!custody.is_replica) history.db_index = NO_DB;
    unlock_and_cut_readers_off();
}

void history_adopt(const struct position *position) {
    history_forget();
    if (!position->id[0]) return;
    pthread_mutex_lock(&history.lock);
    history.status.now = *position;
    history.offset = position->offset;
    history.db_index = position->db_index;
    pthread_mutex_unlock(&history.lock);
    history_keep();
    /* Others may have seen more of that history than was saved here. */
    if (!custody.is_replica) history_branch(NULL);
}

bool history_join(struct history_reader *reader, struct str id, int64_t offset) {
    pthread_mutex_lock(&history.lock);
    const struct history_status *status = &history.status;
    bool is_ours = str_equal_nocase(id, str_of(status->now.id)) ||
                   (str_equal_nocase(id, str_of(status->previous_id)) && offset <= status->previous_end);
    bool joins = status->is_kept && is_ours && offset >= history.first->start && offset <= status->now.offset;
    if (joins) {
        struct history_block *block = offset >= history.last->start ? history.last : history.first;
        while (offset >= block->start + BLOCK_BYTES) block = block->next;
        *reader = (struct history_reader){offset, block};
        block->reader_count++;
        link_append(&history.readers, &reader->member);
    }
    pthread_mutex_unlock(&history.lock);
    return joins;
}

void history_leave(struct history_reader *reader) {
    pthread_mutex_lock(&history.lock);
    detach(reader);
    while (history.first && history.first->next) {
        const struct history_block *first = history.first;
        trim();
        if (first == history.first) break;
    }
    pthread_mutex_unlock(&history.lock);
}

bool history_read(struct history_reader *reader, struct output *out, size_t most, uint64_t *mark) {
    pthread_mutex_lock(&history.lock);
    size_t left = reader->block ? MIN(most, (size_t)(history.status.now.offset - reader->offset)) : 0;
    if (left) output_reserve(out, left);
    while (left) {
        size_t at = (size_t)(reader->offset - reader->block->start), len = MIN(left, BLOCK_BYTES - at);
        output_raw(out, (struct str){reader->block->bytes + at, len});
        reader->offset += (int64_t)len;
        left -= len;
        if (at + len < BLOCK_BYTES) break;
        reader->block->reader_count--;
        reader->block = reader->block->next;
        reader->block->reader_count++;
        trim();
    }
    *mark = history.status.mark;
    bool is_cut_off = reader->is_cut_off;
    pthread_mutex_unlock(&history.lock);
    return !is_cut_off;
}
