#include "core/loop/busy_poll.h"

#include <liburing.h>
#include <stdatomic.h>

#include "core/config/info.h"
#include "core/config/setting.h"

SETTING(busy_poll, .name = "busy-poll", .type = SETTING_BOOL, .initial = "no",
        .doc = "Serve without system calls, by keeping two CPUs busy for each shard. It needs io_uring.");
SETTING(busy_poll_idle_ms, .name = "busy-poll-idle-ms", .type = SETTING_INT, .min = 1, .max = INT32_MAX,
        .initial = "200", .doc = "With busy-poll, how long a shard goes on polling after its latest event.");

/* Our liburing is older than these. */
enum { REGISTER_NAPI = 27 };
struct napi_request {
    uint32_t timeout_us;
    uint8_t prefer_busy_poll, unused[11];
};

enum { NAPI_TIMEOUT_US = 50 };

static atomic_bool uses_napi;

int64_t busy_poll_idle_ms(void) { return setting_busy_poll.number ? setting_busy_poll_idle_ms.number : 0; }

void busy_poll_add_napi(int ring_fd) {
    struct napi_request request = {.timeout_us = NAPI_TIMEOUT_US, .prefer_busy_poll = true};
    uses_napi = io_uring_register((unsigned)ring_fd, REGISTER_NAPI, &request, 1) == 0;
}

INFO_FIELDS(busy_poll, INFO_SERVER) {
    info_text(out, "busy_poll", "%s",
              !setting_busy_poll.number ? "no"
              : uses_napi               ? "sqpoll+napi"
                                        : "sqpoll");
}
