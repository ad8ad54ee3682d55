#include "net/cluster/dossier.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "net/cluster/record.h"

enum { FILE_BYTES_MAX = 64 << 20, LOCK_TRIES = 50, LOCK_PAUSE_US = 10000 };

static const char *file_path;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *offered_text;

/* The file itself is replaced on every save, so it cannot carry the lock. */
static void lock_out_others(void) {
    struct buf path = {0};
    buf_printf(&path, "%s.lock", file_path);
    int fd = open(path.ptr, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0) log_and_exit("Cannot create %s: %m", path.ptr);
    buf_free(&path);
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB); tries++) {
        if (tries == LOCK_TRIES)
            log_and_exit("Another server is using %s. Each cluster node needs a `dir` of its own.",
                         file_path);
        usleep(LOCK_PAUSE_US); /* A server that was just killed holds it for a moment. */
    }
}

static bool decode(struct str text, struct dossier *dossier) {
    json_t *record = json_loadb(text.ptr, text.len, 0, NULL), *layout = NULL;
    const char *id;
    json_int_t data_term = 0, offset = 0;
    bool sound = !json_unpack(record, "{ss,sI,sI,s?o}", "id", &id, "data_term", &data_term, "offset", &offset,
                              "layout", &layout) &&
                 record_read_id(id, &dossier->id) && *id && data_term >= 0 && offset >= 0;
    struct view view;
    view_init(&view);
    sound = sound && (!layout || record_read_layout(layout, &view.layout));
    *dossier = (struct dossier){dossier->id,         data_term,      offset,
                                json_incref(layout), view.layout.id, view.layout.version};
    view_clear(&view);
    json_decref(record);
    return sound;
}

struct dossier dossier_load(const char *path) {
    file_path = path;
    lock_out_others();
    struct dossier dossier = {.id = id_random()};
    struct buf text = {0};
    if (!file_read(path, FILE_BYTES_MAX, &text) && errno != ENOENT) log_and_exit("Cannot read %s: %m", path);
    if (text.len && !decode(buf_str(&text), &dossier))
        log_and_exit("%s is damaged, or is Redis's. Move it away, and this node starts with a new id.", path);
    dossier_offer(&dossier);
    if (!text.len && dossier_save()) exit(EXIT_FAILURE);
    buf_free(&text);
    return dossier;
}

void dossier_offer(const struct dossier *dossier) {
    json_t *record =
        json_pack("{ss,sI,sI,sO*}", "id", dossier->id.text, "data_term", (json_int_t)dossier->data_term,
                  "offset", (json_int_t)dossier->offset, "layout", dossier->layout);
    char *text = json_dumps(record, JSON_INDENT(1));
    ASSERT(text);
    json_decref(record);
    pthread_mutex_lock(&lock);
    free(offered_text);
    offered_text = text;
    pthread_mutex_unlock(&lock);
}

int dossier_save(void) {
    static bool failed_before;
    pthread_mutex_lock(&lock);
    int error = file_replace(file_path, str_of(offered_text)) ? 0 : errno;
    if (error && !failed_before) log_warning("Cannot write %s: %s", file_path, strerrordesc_np(error));
    failed_before = error;
    pthread_mutex_unlock(&lock);
    return error;
}
