#include "core/order/gate.h"

#include <pthread.h>
#include <semaphore.h>

#include "core/memory/memory.h"

struct member {
    struct loop *loop;
    struct signal look;
    bool drained;
};

struct awaited_job {
    struct gate_job job;
    void (*run)(void *context);
    void *context;
    sem_t done;
};

static struct {
    _Atomic(struct gate_job *) jobs;
    atomic_bool closed;
    atomic_int drained_count;
    int thread_count;
    struct member *members;
    pthread_barrier_t barrier;
    pthread_mutex_t turn;
} gate = {.turn = PTHREAD_MUTEX_INITIALIZER};

/* The turn that follows any task does the looking. */
static void just_wake(struct signal *signal) { (void)signal; }

void gate_init(int thread_count) {
    gate.thread_count = thread_count;
    gate.members = mem_zalloc((size_t)thread_count * sizeof *gate.members);
    pthread_barrier_init(&gate.barrier, NULL, (unsigned)thread_count);
}

void gate_join(int thread, struct loop *loop) {
    gate.members[thread] = (struct member){.loop = loop, .look = {.run = just_wake}};
}

static void wake_all(void) {
    for (int i = 0; i < gate.thread_count; i++) loop_signal(gate.members[i].loop, &gate.members[i].look);
}

void gate_close(void) {
    if (!atomic_exchange(&gate.closed, true)) wake_all();
}

bool gate_is_closed(void) { return atomic_load(&gate.closed); }

void gate_post(struct gate_job *job) {
    if (atomic_exchange(&job->is_posted, true)) return;
    job->next = NULL;
    while (!atomic_compare_exchange_weak(&gate.jobs, &job->next, job)) continue;
    gate_close();
}

static void run_awaited(struct gate_job *job) {
    struct awaited_job *awaited = CONTAINER_OF(job, struct awaited_job, job);
    awaited->run(awaited->context);
    sem_post(&awaited->done);
}

void gate_run_and_wait(void (*run)(void *context), void *context) {
    struct awaited_job awaited = {{run_awaited}, run, context};
    sem_init(&awaited.done, 0, 0);
    gate_post(&awaited.job);
    while (sem_wait(&awaited.done)) continue;
    sem_destroy(&awaited.done);
}

void gate_run_jobs(void) {
    /* One at a time, since a job may itself wait for the next. */
    for (struct gate_job *job; (job = atomic_load(&gate.jobs));) {
        if (!atomic_compare_exchange_strong(&gate.jobs, &job, job->next)) continue;
        atomic_store(&job->is_posted, false);
        job->run(job);
    }
}

bool gate_pass(int thread, void (*alone)(void *context), void *context) {
    struct member *member = &gate.members[thread];
    if (!member->drained) {
        member->drained = true;
        if (atomic_fetch_add(&gate.drained_count, 1) + 1 == gate.thread_count) wake_all();
    }
    if (atomic_load(&gate.drained_count) < gate.thread_count) return false;

    pthread_barrier_wait(&gate.barrier);
    pthread_mutex_lock(&gate.turn);
    atomic_store(&gate.drained_count, 0);
    atomic_store(&gate.closed, false);
    member->drained = false;
    gate_run_jobs(); /* After opening: a job that comes later closes the gate again. */
    alone(context);
    pthread_mutex_unlock(&gate.turn);
    pthread_barrier_wait(&gate.barrier);
    return true;
}
