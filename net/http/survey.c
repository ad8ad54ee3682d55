#include "net/http/survey.h"

#include <pthread.h>
#include <time.h>

#include "core/config/info.h"
#include "net/server/worker.h"
#include "store/engine/rules.h"
#include "store/observe/watchdog.h"

enum { PATIENCE_S = 2 };

struct question {
    struct signal signal;
    bool open;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    struct question *questions; /* By worker. */
    int open_count;
    bool wants_info;
    struct buf info;
} survey = {.lock = PTHREAD_MUTEX_INITIALIZER, .answered = PTHREAD_COND_INITIALIZER};

static void answer(struct signal *signal) {
    struct question *question = CONTAINER_OF(signal, struct question, signal);
    pthread_mutex_lock(&survey.lock);
    survey.open_count -= question->open;
    question->open = false;
    bool writes_info = survey.wants_info;
    survey.wants_info = false;
    pthread_cond_signal(&survey.answered);
    pthread_mutex_unlock(&survey.lock);
    if (!writes_info) return;

    struct buf info = {0};
    info_write(&info, info_sections_named(STR("all")) & ~(1U << INFO_LATENCYSTATS));
    pthread_mutex_lock(&survey.lock);
    buf_free(&survey.info);
    survey.info = info;
    pthread_cond_signal(&survey.answered);
    pthread_mutex_unlock(&survey.lock);
}

void survey_init(void) {
    survey.questions = mem_zalloc((size_t)worker_count * sizeof *survey.questions);
    for (int i = 0; i < worker_count; i++) survey.questions[i].signal.run = answer;
}

/* With the lock held. */
static bool ask_all_until(bool (*is_enough)(void)) {
    survey.open_count = worker_count;
    for (int i = 0; i < worker_count; i++) {
        survey.questions[i].open = true;
        loop_signal(workers[i].loop, &survey.questions[i].signal);
    }
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += PATIENCE_S;
    while (!is_enough() && !pthread_cond_timedwait(&survey.answered, &survey.lock, &limit)) continue;
    return is_enough();
}

static bool has_info(void) { return survey.info.len; }
static bool all_have_answered(void) { return !survey.open_count; }

bool survey_info(struct buf *text) {
    pthread_mutex_lock(&survey.lock);
    buf_free(&survey.info); /* It came too late. */
    survey.wants_info = true;
    bool answered = ask_all_until(has_info);
    *text = survey.info;
    survey.info = (struct buf){0};
    survey.wants_info = false;
    pthread_mutex_unlock(&survey.lock);
    return answered;
}

const char *survey_trouble(void) {
    if (rules_now() & 1U << RULE_LOADING) return "loading\n";
    if (rules_now() & 1U << RULE_BUSY) return "busy with a script\n";
    if (watchdog_sees_stuck_shard()) return "a shard is stuck\n";
    pthread_mutex_lock(&survey.lock);
    bool answered = ask_all_until(all_have_answered);
    pthread_mutex_unlock(&survey.lock);
    return answered ? NULL : SURVEY_UNANSWERED;
}
