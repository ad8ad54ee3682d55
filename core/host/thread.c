#include "core/host/thread.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "core/host/topology.h"
#include "core/memory/memory.h"

enum { STACK_BYTES = 8 << 20, SIGNAL_STACK_BYTES = 256 << 10 };

struct start {
    void *(*run)(void *context);
    void *context;
};

/* A handler cannot report a stack overflow on the stack that overflowed. */
static void *run_with_signal_stack(void *given) {
    struct start start = *(struct start *)given;
    mem_free(given);
    stack_t stack = {.ss_size = SIGNAL_STACK_BYTES}, present;
    if (!sigaltstack(NULL, &present) && present.ss_flags & SS_DISABLE) { /* A sanitizer brings its own. */
        stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, NULL);
    }
    void *result = start.run(start.context);
    if (stack.ss_sp && stack.ss_sp != MAP_FAILED) {
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        munmap(stack.ss_sp, stack.ss_size);
    }
    return result;
}

void thread_start(const char *name, void *(*run)(void *context), void *context) {
    cpu_set_t allowed = topology_background_cpus();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setaffinity_np(&attributes, sizeof allowed, &allowed);
    pthread_t thread;
    struct start start = {run, context};
    int error = pthread_create(&thread, &attributes, run_with_signal_stack, mem_dup(&start, sizeof start));
    if (error) panic("cannot start the thread '%s': %s", name, strerrordesc_np(error));
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    pthread_attr_destroy(&attributes);
}
