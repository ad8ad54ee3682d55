#include "store/access/redact.h"

#include "core/config/setting.h"

enum { MIGRATE_FIRST_OPTION = 6 };

bool secret_throughout(const struct str *argv, int index) {
    (void)argv, (void)index;
    return true;
}

bool secret_after_subcommand(const struct str *argv, int index) {
    (void)argv;
    return index > 1;
}

bool secret_in_hello(const struct str *argv, int index) {
    return STR_IS(argv[index - 1], "AUTH") || (index > 2 && STR_IS(argv[index - 2], "AUTH"));
}

bool secret_in_migrate(const struct str *argv, int index) {
    return index > MIGRATE_FIRST_OPTION &&
           (STR_IS(argv[index - 1], "AUTH") || STR_IS(argv[index - 1], "AUTH2") ||
            STR_IS(argv[index - 2], "AUTH2"));
}

bool secret_setting_value(const struct str *argv, int index) {
    if (index < 3) return false;
    const struct setting *setting = setting_find(argv[index - 1]);
    return setting ? setting->flags & SETTING_SECRET : (unsigned)index % 2;
}
