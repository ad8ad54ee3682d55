#include "net/connection/outgoing.h"

enum { PIECES_MAX = 256 };

void outgoing_start(struct outgoing *outgoing, struct output replies) {
    outgoing->output = replies;
    outgoing->left = output_size(&replies);
    outgoing->at = outgoing->next_splice = outgoing->at_in_splice = 0;
}

/* The contiguous bytes at the present position. */
static struct iovec next_piece(const struct outgoing *o) {
    const struct output *output = &o->output;
    if (o->next_splice == output->splices.count)
        return (struct iovec){output->bytes + o->at, output->len - o->at};
    const struct splice *splice = &output->splices.items[o->next_splice];
    if (o->at < splice->at) return (struct iovec){output->bytes + o->at, splice->at - o->at};
    struct str rest = str_after(splice->bytes, o->at_in_splice);
    return (struct iovec){(char *)rest.ptr, rest.len};
}

/* Moves on by no more than next_piece(). */
static void pass(struct outgoing *o, size_t len) {
    o->left -= len;
    if (o->next_splice == o->output.splices.count || o->at < o->output.splices.items[o->next_splice].at) {
        o->at += len;
    } else if ((o->at_in_splice += len) == o->output.splices.items[o->next_splice].bytes.len) {
        o->at_in_splice = 0;
        o->next_splice++;
    }
}

const struct msghdr *outgoing_message(struct outgoing *outgoing) {
    outgoing->piece = next_piece(outgoing);
    outgoing->message.msg_iov = &outgoing->piece;
    outgoing->message.msg_iovlen = 1;
    if (outgoing->piece.iov_len == outgoing->left) return &outgoing->message;

    size_t most = MIN(2 * outgoing->output.splices.count + 1, (size_t)PIECES_MAX), count = 0;
    if (!outgoing->pieces) outgoing->pieces = mem_alloc(most * sizeof *outgoing->pieces);
    for (struct outgoing ahead = *outgoing; ahead.left && count < most; count++) {
        outgoing->pieces[count] = next_piece(&ahead);
        pass(&ahead, outgoing->pieces[count].iov_len);
    }
    outgoing->message.msg_iov = outgoing->pieces;
    outgoing->message.msg_iovlen = count;
    return &outgoing->message;
}

void outgoing_advance(struct outgoing *outgoing, size_t sent) {
    if (sent == outgoing->left) {
        outgoing_free(outgoing);
        return;
    }
    while (sent) {
        size_t len = next_piece(outgoing).iov_len;
        len = MIN(len, sent);
        pass(outgoing, len);
        sent -= len;
    }
}

void outgoing_free(struct outgoing *outgoing) {
    output_free(&outgoing->output);
    mem_free(outgoing->pieces);
    outgoing->pieces = NULL;
    outgoing->left = 0;
}
