/* The readers of the config and of the ACL file either say what is wrong, or store what reads back as itself.
 */
#include "core/config/reader.h"
#include "core/config/setting.h"
#include "store/access/user_file.h"

static void check_reads_back(const struct setting *setting) {
    struct setting_value value = {0};
    struct buf why = {0};
    ASSERT(setting_parse(setting, setting->text, &value, &why));
    ASSERT(value.number == setting->number && str_equal(buf_str(&value.text), setting->text));
    buf_free(&value.text);
    buf_free(&why);
}

static void check_users_read_back(const struct roster *roster) {
    struct roster again = {0};
    struct buf first = {0}, second = {0}, errors = {0};
    user_file_write(roster, &first);
    ASSERT(user_file_read("written", buf_str(&first), &again, &errors));
    user_file_write(&again, &second);
    ASSERT(str_equal(buf_str(&first), buf_str(&second)));
    roster_free(&again);
    buf_free(&first);
    buf_free(&second);
}

static void read_users(struct str text) {
    struct roster declared = {0}, from_file = {0};
    struct buf why = {0}, errors = {0};
    if (users_take_declared(&declared, &why)) check_users_read_back(&declared);
    if (user_file_read("input", text, &from_file, &errors)) check_users_read_back(&from_file);
    roster_free(&declared);
    roster_free(&from_file);
    buf_free(&why);
    buf_free(&errors);
}

/* Chance seldom spells a name, so a NUL and the byte after it stand for one. */
static struct buf with_names(const uint8_t *data, size_t size) {
    struct buf text = {0};
    for (size_t i = 0; i < size; i++) {
        if (data[i] || i + 1 == size)
            buf_append(&text, (struct str){(const char *)&data[i], 1});
        else
            buf_printf(&text, "\n%s ", setting_at(data[++i] % setting_count())->name);
    }
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    commands_seal();
    /* At the greatest depth `include` is refused, so no input can open a file. */
    struct config_reader reader = {.include_depth = CONFIG_INCLUDE_MAX_DEPTH};
    struct buf text = with_names(data, size), ignored = {0};
    bool ok = config_read_text(&reader, "input", buf_str(&text)) && config_read_finish(&reader, &ignored);
    ASSERT(ok == !reader.error.len);
    read_users(buf_str(&text));
    config_reader_free(&reader);
    buf_free(&text);
    buf_free(&ignored);

    for (size_t i = 0; i < setting_count(); i++) {
        struct setting *setting = setting_at(i);
        if (!setting_was_given(setting)) continue;
        check_reads_back(setting);
        setting->source = SETTING_FROM_DEFAULT;
        setting_set_default(setting, str_of(setting->initial));
    }
    return 0;
}
