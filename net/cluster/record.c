#include "net/cluster/record.h"

#include <stdio.h>

#include "core/base/number.h"

/* Raised by a change that an earlier version would misread. */
enum { FORMAT = 1 };

const char *const move_phase_names[MOVE_PHASES] = {"copying", "copied", "closing", "closed"};

static json_t *of_address(const struct node_address *address) {
    return json_pack("{ss,ss,si,si}", "ip", address->ip, "hostname", address->hostname, "port", address->port,
                     "tls_port", address->tls_port);
}

static json_t *of_slots(struct slot_set slots) {
    struct buf text = {0};
    slots_print(&text, &slots);
    json_t *record = json_string(buf_str(&text).ptr);
    buf_free(&text);
    return record;
}

/* A lease goes as text: it is too long for the tools that read JSON numbers as doubles. */
static json_t *of_group(const struct group *group, struct slot_set slots) {
    return json_pack("{ss,so,ss,sI,so,ss,sb,sI}", "id", group->id.text, "slots", of_slots(slots), "primary",
                     group->primary.text, "term", (json_int_t)group->term, "lease",
                     json_sprintf("%ld", group->lease), "successor", group->successor.text, "forced",
                     group->forced, "last_offset", (json_int_t)group->last_offset);
}

static json_t *of_member(const struct member *member) {
    return json_pack("{ss,si,so,sb}", "id", member->id.text, "group", member->group, "address",
                     of_address(&member->address), "behind", member->behind);
}

static json_t *of_move(const struct move *move) {
    return json_pack("{ss,si,si,so,ss,sI,sI}", "id", move->id.text, "from", move->from, "to", move->to,
                     "slots", of_slots(move->slots), "phase", move_phase_names[move->phase], "round",
                     (json_int_t)move->round, "offset", (json_int_t)move->offset);
}

json_t *record_of_layout(const struct layout *layout) {
    json_t *groups = json_array(), *members = json_array(), *moves = json_array();
    for (size_t i = 0; i < layout->groups.count; i++)
        json_array_append_new(groups, of_group(&layout->groups.items[i], layout_slots(layout, (int)i)));
    VEC_EACH (member, &layout->members) json_array_append_new(members, of_member(member));
    VEC_EACH (move, &layout->moves) json_array_append_new(moves, of_move(move));
    return json_pack("{si,ss,sI,so,so,so}", "format", FORMAT, "id", layout->id.text, "version",
                     (json_int_t)layout->version, "groups", groups, "members", members, "moves", moves);
}

json_t *record_of_report(const struct report *report) {
    const struct ballot *ballot = &report->ballot;
    json_t *cast = json_pack("{sb,sI,sb,sI,sI}", "cast", ballot->cast, "term", (json_int_t)ballot->term,
                             "intact", ballot->intact, "data_term", (json_int_t)ballot->data_term, "offset",
                             (json_int_t)ballot->offset);
    json_t *trouble = json_string(report->trouble);
    return json_pack("{ss,ss,so,sb,sb,sb,si,si,so,sI,sI,sI,so}", "id", report->id.text, "cluster",
                     report->cluster.text, "address", of_address(&report->address), "has_keys",
                     report->has_keys, "linked", report->linked, "trimming", report->trimming, "slot_count",
                     report->slot_count, "group_slot_count", report->group_slot_count, "ballot", cast,
                     "round", (json_int_t)report->round, "offset", (json_int_t)report->offset, "copied_keys",
                     (json_int_t)report->copied_keys, "trouble",
                     trouble ? trouble : json_string("an error that is no text"));
}

/* Each of these clears *sound if the field is missing or out of range. */
struct reader {
    json_t *record;
    bool *sound;
};

static struct reader within(struct reader r, const char *field) {
    return (struct reader){json_object_get(r.record, field), r.sound};
}

static int64_t read_int(struct reader r, const char *field, int64_t min, int64_t max) {
    const json_t *value = json_object_get(r.record, field);
    int64_t number = json_integer_value(value);
    if (json_is_integer(value) && number >= min && number <= max) return number;
    *r.sound = false;
    return min;
}

static int64_t read_count(struct reader r, const char *field) { return read_int(r, field, 0, INT64_MAX - 1); }

static bool read_bool(struct reader r, const char *field) {
    const json_t *value = json_object_get(r.record, field);
    *r.sound &= json_is_boolean(value);
    return json_is_true(value);
}

static const char *read_text(struct reader r, const char *field) {
    const char *text = json_string_value(json_object_get(r.record, field));
    *r.sound &= text != NULL;
    return text ? text : "";
}

static void copy_text(struct reader r, const char *field, char *into, size_t room) {
    *r.sound &= (size_t)snprintf(into, room, "%s", read_text(r, field)) < room;
}

bool record_read_id(const char *text, struct id *id) {
    size_t len = strlen(text);
    *id = (struct id){0};
    if (len != strspn(text, "0123456789abcdef") || (len && len != ID_LEN)) return false;
    memcpy(id->text, text, len);
    return true;
}

static struct id read_id(struct reader r, const char *field) {
    struct id id;
    *r.sound &= record_read_id(read_text(r, field), &id);
    return id;
}

static struct node_address read_address(struct reader r) {
    struct node_address address = {.port = (int)read_int(r, "port", 0, UINT16_MAX),
                                   .tls_port = (int)read_int(r, "tls_port", 0, UINT16_MAX)};
    copy_text(r, "ip", address.ip, sizeof address.ip);
    copy_text(r, "hostname", address.hostname, sizeof address.hostname);
    return address;
}

static int read_group_index(struct reader r, const char *field, const struct layout *layout) {
    return (int)read_int(r, field, 0, (int64_t)layout->groups.count - 1);
}

static void read_group(struct reader r, struct layout *layout) {
    struct slot_set slots;
    struct group group = {.id = read_id(r, "id"),
                          .primary = read_id(r, "primary"),
                          .term = read_count(r, "term"),
                          .successor = read_id(r, "successor"),
                          .forced = read_bool(r, "forced"),
                          .last_offset = read_int(r, "last_offset", NO_OFFSET, INT64_MAX)};
    *r.sound &= parse_int64(str_of(read_text(r, "lease")), &group.lease);
    *r.sound &= slots_parse(read_text(r, "slots"), &slots) && layout->groups.count < SLOT_COUNT;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!slot_set_has(&slots, slot)) continue;
        *r.sound &= layout->owners[slot] == GROUP_NONE;
        layout->owners[slot] = (int16_t)layout->groups.count;
    }
    *VEC_PUSH(&layout->groups) = group;
}

static void read_member(struct reader r, struct layout *layout) {
    struct member member = {.id = read_id(r, "id"),
                            .address = read_address(within(r, "address")),
                            .group = read_group_index(r, "group", layout),
                            .behind = read_bool(r, "behind")};
    *r.sound &= *member.id.text && !layout_member(layout, member.id);
    *VEC_PUSH(&layout->members) = member;
}

static void read_move(struct reader r, struct layout *layout) {
    struct move move = {.id = read_id(r, "id"),
                        .from = read_group_index(r, "from", layout),
                        .to = read_group_index(r, "to", layout),
                        .round = read_count(r, "round"),
                        .offset = read_count(r, "offset")};
    const char *phase = read_text(r, "phase");
    while (move.phase < MOVE_PHASES && strcmp(phase, move_phase_names[move.phase]) != 0) move.phase++;
    *r.sound &=
        slots_parse(read_text(r, "slots"), &move.slots) && move.phase < MOVE_PHASES && move.from != move.to;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        *r.sound &= !slot_set_has(&move.slots, slot) || layout->owners[slot] == move.from;
    *VEC_PUSH(&layout->moves) = move;
}

static void read_each(struct reader r, void (*read)(struct reader, struct layout *), struct layout *layout) {
    *r.sound &= json_is_array(r.record);
    for (size_t i = 0; *r.sound && i < json_array_size(r.record); i++)
        read((struct reader){json_array_get(r.record, i), r.sound}, layout);
}

static bool is_member_of(const struct layout *layout, struct id id, size_t group) {
    const struct member *member = layout_member(layout, id);
    return member && member->group == (int)group;
}

bool record_read_layout(json_t *record, struct layout *layout) {
    bool sound = true;
    struct reader r = {record, &sound};
    read_int(r, "format", FORMAT, FORMAT);
    layout->id = read_id(r, "id");
    layout->version = read_count(r, "version");
    read_each(within(r, "groups"), read_group, layout);
    read_each(within(r, "members"), read_member, layout);
    read_each(within(r, "moves"), read_move, layout);
    for (size_t i = 0; i < layout->groups.count; i++) {
        const struct group *group = &layout->groups.items[i];
        sound &= is_member_of(layout, group->primary, i) &&
                 (!*group->successor.text || is_member_of(layout, group->successor, i));
    }
    return sound && *layout->id.text;
}

bool record_read_report(json_t *record, struct report *report) {
    bool sound = true;
    struct reader r = {record, &sound}, ballot = within(r, "ballot");
    *report = (struct report){.id = read_id(r, "id"),
                              .cluster = read_id(r, "cluster"),
                              .address = read_address(within(r, "address")),
                              .has_keys = read_bool(r, "has_keys"),
                              .linked = read_bool(r, "linked"),
                              .trimming = read_bool(r, "trimming"),
                              .slot_count = (int)read_int(r, "slot_count", 0, SLOT_COUNT),
                              .group_slot_count = (int)read_int(r, "group_slot_count", 0, SLOT_COUNT),
                              .ballot = {.cast = read_bool(ballot, "cast"),
                                         .term = read_count(ballot, "term"),
                                         .intact = read_bool(ballot, "intact"),
                                         .data_term = read_count(ballot, "data_term"),
                                         .offset = read_count(ballot, "offset")},
                              .round = read_count(r, "round"),
                              .offset = read_count(r, "offset"),
                              .copied_keys = read_count(r, "copied_keys")};
    copy_text(r, "trouble", report->trouble, sizeof report->trouble);
    return sound && *report->id.text;
}
