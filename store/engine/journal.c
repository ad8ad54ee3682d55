#include "store/engine/journal.h"

#include "store/engine/outlet.h"

struct journal_readers journal_readers;

static void note_readers(void) {
    journal_readers.any = journal_readers.log || journal_readers.history;
    outlet_use(OUTLET_JOURNAL, journal_readers.any);
}

void journal_set_log_reader(journal_log_reader *reader) {
    journal_readers.log = reader;
    note_readers();
}

void journal_set_history_reader(journal_history_reader *reader) {
    journal_readers.history = reader;
    note_readers();
}

void journal_record(struct lane *lane, int db_index, const struct str *argv, size_t argc) {
    output_command(&lane->journal, argv, argc);
    *VEC_PUSH(&lane->records) = (struct journal_record){lane->journal.len, db_index};
}

void journal_record_framed(struct lane *lane, int db_index, const struct str *argv, size_t argc) {
    size_t len = (size_t)(argv[argc - 1].ptr - argv[0].ptr) + argv[argc - 1].len + 2;
    char *at = output_reserve(&lane->journal, 2 * (size_t)RESP_HEADER_MAX + len);
    at = resp_put_header(resp_put_header(at, '*', argc), '$', argv[0].len);
    output_commit(&lane->journal, mempcpy(at, argv[0].ptr, len));
    *VEC_PUSH(&lane->records) = (struct journal_record){lane->journal.len, db_index};
}

void journal_record_passing(struct lane *lane, int db_index, const struct str *argv, size_t argc) {
    if (!journal_readers.history) return;
    journal_record(lane, db_index, argv, argc);
    lane->records.items[lane->records.count - 1].is_passing = lane->has_passing_records = true;
}

struct merger {
    struct output *out;
    int db_index;
    bool skips_passing;
};

static void select_db(struct merger *m, int db_index) {
    if (db_index == m->db_index) return;
    m->db_index = db_index;
    output_command(m->out, (const struct str[]){STR("SELECT"), INT_STR(db_index)}, 2);
}

static uint32_t records_start(const struct lane *lane, size_t result) {
    return result ? lane->results.items[result - 1].records_end : 0;
}

static ALWAYS_INLINE void merge_record(struct merger *m, struct lane *lane) {
    const struct journal_record *record = &lane->records.items[lane->next_record];
    size_t start = lane->next_record++ ? record[-1].end : 0;
    if (UNLIKELY(record->is_passing) && m->skips_passing) return;
    if (UNLIKELY(record->db_index != m->db_index)) select_db(m, record->db_index);
    output_raw(m->out, (struct str){lane->journal.bytes + start, record->end - start});
}

/* Most steps have one result, with one record or none. */
static ALWAYS_INLINE bool merge_plain_step(struct merger *m, const struct step *step, struct lane *lane) {
    size_t records = lane->results.items[lane->next_result].records_end - lane->next_record;
    if (UNLIKELY(step->form != STEP_WHOLE || records > 1)) return false;
    lane->next_result++;
    if (records) merge_record(m, lane);
    return true;
}

/* A step's records go in as one transaction, so that no reader ever holds a part of them. */
static NOINLINE void merge_step(struct merger *m, const struct step *step, struct lane *const *route,
                                int count) {
    size_t records = 0;
    bool split_changed = false;
    for (int i = 0; i < count; i++) {
        struct lane *lane = route[i];
        const struct result *result = &lane->results.items[lane->next_result];
        uint32_t start = records_start(lane, lane->next_result++);
        records += result->records_end - start;
        for (uint32_t at = start; UNLIKELY(m->skips_passing) && at < result->records_end; at++)
            records -= lane->records.items[at].is_passing;
        split_changed |= step->form == STEP_SPLIT && result->changed;
    }
    if (!records && !split_changed) return;
    bool wrapped = records + split_changed > 1;
    if (m->db_index < 0) select_db(m, step->db_index);
    if (wrapped) output_raw(m->out, STR("*1\r\n$5\r\nMULTI\r\n"));

    for (int i = 0; records && i < count; i++) {
        struct lane *lane = route[i];
        while (lane->next_record < records_start(lane, lane->next_result)) merge_record(m, lane);
    }
    if (split_changed) {
        select_db(m, step->db_index);
        output_command(m->out, step->argv, (size_t)step->argc);
    }
    if (wrapped) output_raw(m->out, STR("*1\r\n$4\r\nEXEC\r\n"));
}

static void merge_batch(struct batch *batch, struct output *out, bool skips_passing) {
    struct merger merger = {out, -1, skips_passing};
    struct lane *const *route = batch->routes.items;
    const struct step *step = batch->steps.items;
    VEC_EACH (share, &batch->shares) {
        for (; step < batch->steps.items + share->end_step; step++) {
            int count = step_result_count(step);
            size_t len_before = merger.out->len;
            if (step->form != STEP_ANSWERED && !merge_plain_step(&merger, step, *route))
                merge_step(&merger, step, route, count);
            route += count;
            /* What a read finds expired would be expired after a replay too, so it is no write of its
             * caller's. */
            share->wrote |= merger.out->len != len_before && !(step->command->flags & CMD_READONLY);
        }
    }
    VEC_EACH (part, &batch->parts) {
        struct lane *lane = CONTAINER_OF(*part, struct lane, part);
        lane->next_result = lane->next_record = 0;
    }
    batch->journal_last_db = merger.db_index;
}

void journal_merge(struct batch *batch) {
    bool has_passing = false;
    VEC_EACH (part, &batch->parts) {
        struct lane *lane = CONTAINER_OF(*part, struct lane, part);
        has_passing |= lane->has_passing_records;
        lane->has_passing_records = false;
    }
    if (!has_passing || journal_readers.log) merge_batch(batch, &batch->front.journal, has_passing);
    if (has_passing) merge_batch(batch, &batch->passing_journal, false);
}

void journal_publish(struct batch *batch) {
    struct str commands = {batch->front.journal.bytes, batch->front.journal.len};
    if (journal_readers.log) batch->mark = journal_readers.log(commands);
    if (batch->passing_journal.len)
        commands = (struct str){batch->passing_journal.bytes, batch->passing_journal.len};
    if (journal_readers.history)
        batch->stream_offset =
            journal_readers.history((struct journal_entry){commands, batch->journal_last_db}, batch->mark);
}
