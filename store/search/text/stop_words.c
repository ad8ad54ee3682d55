#include "store/search/text/stop_words.h"

#define LIST(language, ...)                                                                                  \
    {                                                                                                        \
        language, {                                                                                          \
            (const struct str[]){__VA_ARGS__}, sizeof((struct str[]){__VA_ARGS__}) / sizeof(struct str)      \
        }                                                                                                    \
    }

static const struct {
    const char *language;
    struct str_list words;
} lists[] = {
#include "store/search/text/stop_words.inc"
};

/* FT.CREATE's documented default, and so part of the protocol. Snowball's English list is five times as long,
 * and would make a query for "down" or "who" find nothing. */
static const struct str documented[] = {
    STR_INIT("a"),     STR_INIT("an"),    STR_INIT("and"),  STR_INIT("are"),   STR_INIT("as"),
    STR_INIT("at"),    STR_INIT("be"),    STR_INIT("but"),  STR_INIT("by"),    STR_INIT("for"),
    STR_INIT("if"),    STR_INIT("in"),    STR_INIT("into"), STR_INIT("is"),    STR_INIT("it"),
    STR_INIT("no"),    STR_INIT("not"),   STR_INIT("of"),   STR_INIT("on"),    STR_INIT("or"),
    STR_INIT("such"),  STR_INIT("that"),  STR_INIT("the"),  STR_INIT("their"), STR_INIT("then"),
    STR_INIT("there"), STR_INIT("these"), STR_INIT("they"), STR_INIT("this"),  STR_INIT("to"),
    STR_INIT("was"),   STR_INIT("will"),  STR_INIT("with")};

struct str_list stop_words_of(const char *language) {
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        if (!strcmp(lists[i].language, language)) return lists[i].words;
    return (struct str_list){documented, ARRAY_LEN(documented)};
}
