#include "store/persist/log_reader.h"

#include "core/base/number.h"
#include "core/resp/request.h"
#include "store/persist/frame.h"

enum { SECTOR = 512, ANNOTATION_LEN_MAX = 1024 };

static enum request_status read_command(struct str text, struct arena *arena, struct request *request) {
    if (text.ptr[0] != '*') return REQUEST_BROKEN;
    enum request_status status = request_parse(&(struct request_parser){0}, text, FROM_LOG, arena, request);
    return status == REQUEST_COMPLETE && !request->argc ? REQUEST_BROKEN : status;
}

/* 0 if the line has no end, or runs into the zeros of a lost sector. */
static size_t annotation_len(struct str text) {
    const char *newline = memchr(text.ptr, '\n', MIN(text.len, (size_t)ANNOTATION_LEN_MAX));
    size_t len = newline ? (size_t)(newline - text.ptr) + 1 : 0;
    return memchr(text.ptr, '\0', len) ? 0 : len;
}

bool log_next_command(struct str whole, size_t *at, struct arena *arena, struct str **argv, int *argc) {
    for (size_t len = 1; *at < whole.len && whole.ptr[*at] == '#' && len; *at += len)
        len = annotation_len(str_after(whole, *at));
    struct request request;
    if (*at == whole.len || read_command(str_after(whole, *at), arena, &request) != REQUEST_COMPLETE)
        return false;
    *at += request.len;
    *argv = request.argv;
    *argc = request.argc;
    return true;
}

/* Whether a frame's header begins here, or did until a lost sector left zeros in its tag. */
static bool begins_frame(struct str text) {
    struct str tag = str_head(text, strlen(FRAME_TAG));
    return memcmp(tag.ptr, FRAME_TAG, strnlen(tag.ptr, tag.len)) == 0;
}

/* A sector that was never written reads as zeros, from where the last write to it ended. */
static bool has_unwritten_sector(struct str file, size_t from, size_t to) {
    static const char zeros[SECTOR];
    for (size_t end = from / SECTOR * SECTOR + SECTOR; end <= to; from = end, end += SECTOR)
        if (memcmp(file.ptr + from, zeros, end - from) == 0) return true;
    return false;
}

/* Without frames, a damaged length looks like a record cut short, but for the whole command at the very end.
 */
static bool ends_with_a_command(struct str text, struct arena *arena) {
    struct request request;
    for (size_t at = text.len; at-- > 2;) {
        if (text.ptr[at] != '*' || memcmp(text.ptr + at - 2, "\r\n", 2) != 0) continue;
        return read_command(str_after(text, at), arena, &request) == REQUEST_COMPLETE &&
               at + request.len == text.len;
    }
    return false;
}

static enum log_verdict judge_fault(struct str file, size_t at, bool cut_short) {
    size_t next_frame = file.len;
    struct frame frame;
    for (const char *tag = file.ptr + at;
         (tag = memmem(tag + 1, (size_t)(file.ptr + file.len - tag - 1), FRAME_TAG, strlen(FRAME_TAG)));) {
        if (!frame_read(file, (size_t)(tag - file.ptr), &frame)) continue;
        if (frame.synced_len > at) return LOG_DAMAGED;
        next_frame = MIN(next_frame, (size_t)(tag - file.ptr));
        tag = frame.body.ptr + frame.body.len - 1;
    }
    if (next_frame == file.len && cut_short) return LOG_TORN;
    /* Only frames can tell that a hole lies in what was never synced. */
    bool framed = next_frame < file.len || begins_frame(str_after(file, at));
    return framed && has_unwritten_sector(file, at, next_frame) ? LOG_TORN : LOG_DAMAGED;
}

static void note_frame(struct log_survey *survey, const struct frame *frame) {
    survey->may_be_synced |= frame->synced_len > 0;
    if (!str_starts_with(frame->body, STR(FRAME_FOLLOWS_TAG))) return;
    size_t line_len = annotation_len(frame->body), tag_len = strlen(FRAME_FOLLOWS_TAG);
    if (line_len > tag_len + 2)
        parse_int64((struct str){frame->body.ptr + tag_len, line_len - tag_len - 2}, &survey->follows_len);
}

struct log_survey log_survey(struct str whole_file, size_t from) {
    struct log_survey survey = {.whole_len = from, .follows_len = -1};
    struct str file = whole_file;
    while (file.len > from && !file.ptr[file.len - 1]) file.len--;

    struct arena arena = {0};
    bool in_transaction = false, cut_short = false;
    size_t at = from;
    for (size_t len; at < file.len; at += len) {
        struct str rest = str_after(file, at);
        struct frame frame = {0};
        struct request request;
        arena_reset(&arena);
        bool sealed = rest.ptr[0] == '#' && frame_read(file, at, &frame);
        /* By its fields too, or damage to the tag would turn a header into a comment. */
        if (begins_frame(rest) || frame.body.ptr) {
            len = sealed ? FRAME_HEADER_LEN + frame.body.len : 0;
            cut_short =
                FRAME_HEADER_LEN + frame.body.len > rest.len && !frame_misstates_len(file, at, &frame);
            if (len) note_frame(&survey, &frame);
        } else if (rest.ptr[0] == '#') {
            len = annotation_len(rest);
            cut_short = rest.len < ANNOTATION_LEN_MAX && !memchr(rest.ptr, '\0', rest.len);
        } else {
            enum request_status status = read_command(rest, &arena, &request);
            len = status == REQUEST_COMPLETE ? request.len : 0;
            cut_short = status == REQUEST_INCOMPLETE && !ends_with_a_command(rest, &arena);
            survey.may_be_synced |= len != 0;
            if (len && STR_IS(request.argv[0], "MULTI")) in_transaction = true;
            if (len && STR_IS(request.argv[0], "EXEC")) in_transaction = false;
        }
        if (!len) break;
        if (!in_transaction) survey.whole_len = at + len;
    }
    arena_free(&arena);

    survey.fault_at = at;
    if (at < file.len)
        survey.verdict = judge_fault(file, at, cut_short);
    else
        survey.verdict = survey.whole_len < whole_file.len ? LOG_TORN : LOG_SOUND;
    return survey;
}
