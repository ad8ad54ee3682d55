#include "store/engine/journal.h"

#include "store/engine/outlet.h"

journal_reader *journal_reader_in_use;

void journal_set_reader(journal_reader *reader) {
    journal_reader_in_use = reader;
    outlet_use(OUTLET_JOURNAL, reader != NULL);
}

void journal_record(struct lane *lane, int db_index, const struct str *argv, size_t argc) {
    output_command(&lane->journal, argv, argc);
    *VEC_PUSH(&lane->records) = (struct journal_record){lane->journal.len, db_index};
}

struct merger {
    struct output *out;
    int db_index;
};

static void select_db(struct merger *m, int db_index) {
    if (db_index == m->db_index) return;
    m->db_index = db_index;
    output_command(m->out, (const struct str[]){STR("SELECT"), INT_STR(db_index)}, 2);
}

static uint32_t records_start(const struct lane *lane, size_t result) {
    return result ? lane->results.items[result - 1].records_end : 0;
}

/* A step's records go in as one transaction, so that no reader ever holds a part of them. */
static void merge_step(struct merger *m, const struct step *step, struct lane *const *route, int count) {
    size_t records = 0;
    bool split_changed = false;
    for (int i = 0; i < count; i++) {
        struct lane *lane = route[i];
        const struct result *result = &lane->results.items[lane->next_result];
        records += result->records_end - records_start(lane, lane->next_result++);
        split_changed |= step->form == STEP_SPLIT && result->changed;
    }
    if (!records && !split_changed) return;
    bool wrapped = records + split_changed > 1;
    if (m->db_index < 0) select_db(m, step->db_index);
    if (wrapped) output_raw(m->out, STR("*1\r\n$5\r\nMULTI\r\n"));

    for (int i = 0; records && i < count; i++) {
        struct lane *lane = route[i];
        for (; lane->next_record < records_start(lane, lane->next_result); lane->next_record++) {
            const struct journal_record *record = &lane->records.items[lane->next_record];
            size_t start = lane->next_record ? record[-1].end : 0;
            select_db(m, record->db_index);
            output_raw(m->out, (struct str){lane->journal.bytes + start, record->end - start});
        }
    }
    if (split_changed) {
        select_db(m, step->db_index);
        output_command(m->out, step->argv, (size_t)step->argc);
    }
    if (wrapped) output_raw(m->out, STR("*1\r\n$4\r\nEXEC\r\n"));
}

void journal_merge(struct batch *batch) {
    struct merger merger = {&batch->front.journal, -1};
    struct lane *const *route = batch->routes.items;
    const struct step *step = batch->steps.items;
    VEC_EACH (share, &batch->shares) {
        for (; step < batch->steps.items + share->end_step; step++) {
            int count = step_result_count(step);
            size_t len_before = merger.out->len;
            if (step->form != STEP_ANSWERED) merge_step(&merger, step, route, count);
            route += count;
            /* What a read finds expired would be expired after a replay too, so it is no write of its
             * caller's. */
            share->wrote |= merger.out->len != len_before && !(step->command->flags & CMD_READONLY);
        }
    }
    VEC_EACH (part, &batch->parts) CONTAINER_OF(*part, struct lane, part)->next_result = 0;
}

void journal_publish(struct batch *batch) {
    batch->mark = journal_reader_in_use((struct str){batch->front.journal.bytes, batch->front.journal.len});
}
