#include "net/cluster/libcurl.h"

#include <dlfcn.h>

struct libcurl libcurl;

bool libcurl_load(struct buf *why) {
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
#define FOUND(name) &&(libcurl.name = dlsym(library, "curl_" #name))
    if (!(library LIBCURL_FUNCTIONS(FOUND))) {
        buf_printf(why, "libcurl 7.68 or later is needed to reach etcd: %s", dlerror());
        return false;
    }
    CURLcode code = libcurl.global_init(CURL_GLOBAL_DEFAULT);
    if (code) buf_printf(why, "libcurl cannot start: %s", libcurl.easy_strerror(code));
    return !code;
}
