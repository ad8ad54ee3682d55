#include "store/commands/geo/geo_text.h"

#include "store/exec/real.h"

#define ERR_BAD_POINT "ERR invalid longitude,latitude pair %f,%f"
#define ERR_BAD_UNIT "ERR unsupported unit provided. please use M, KM, FT, MI"

bool arg_point(struct call *c, int index, struct geo_point *point) {
    if (!arg_double(c, index, &point->longitude) || !arg_double(c, index + 1, &point->latitude)) return false;
    if (geo_is_valid(*point)) return true;
    reply_errorf(c, ERR_BAD_POINT, point->longitude, point->latitude);
    return false;
}

bool arg_unit(struct call *c, int index, double *unit_m) {
    *unit_m = geo_unit_m(c->argv[index]);
    if (*unit_m > 0) return true;
    reply_error(c, ERR_BAD_UNIT);
    return false;
}

void reply_point(struct call *c, struct geo_point point) {
    reply_array(c, 2);
    reply_double(c, point.longitude);
    reply_double(c, point.latitude);
}

void reply_distance(struct call *c, double distance) {
    enum { SCALE = 10000 };
    uint64_t scaled = (uint64_t)rint(distance * SCALE);
    char text[2 * INT64_TEXT_MAX];
    size_t whole_len = format_uint64(text, scaled / SCALE);
    /* The leading 1 keeps the fraction's zeros, and gives way to the point. */
    size_t len = whole_len + format_uint64(text + whole_len, SCALE + scaled % SCALE);
    text[whole_len] = '.';
    reply_bulk(c, (struct str){text, len});
}
