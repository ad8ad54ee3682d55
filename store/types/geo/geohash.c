#include "store/types/geo/geohash.h"

static uint64_t spread(uint64_t bits) {
    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    return (bits | bits << 1) & 0x5555555555555555;
}

static uint32_t gather(uint64_t bits) {
    bits &= 0x5555555555555555;
    bits = (bits | bits >> 1) & 0x3333333333333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
    return (uint32_t)(bits | bits >> 16);
}

uint64_t geo_interleave(struct geo_cell cell) { return spread(cell.x) << 1 | spread(cell.y); }

struct geo_cell geo_cell_of_score(double score) {
    /* What an unchecked conversion gives on x86-64, on every machine. */
    uint64_t bits = score < 0x1p63   ? (uint64_t)(int64_t)MAX(score, -0x1p63)
                    : score < 0x1p64 ? (uint64_t)score
                                     : 0;
    return (struct geo_cell){gather(bits >> 1), gather(bits)};
}

static double middle_of(uint32_t line, double max) {
    double middle = (geo_degrees_of(line, max, GEO_BITS) + geo_degrees_of(line + 1, max, GEO_BITS)) / 2;
    return MIN(middle, max);
}

struct geo_point geo_centre_of(struct geo_cell cell) {
    return (struct geo_point){middle_of(cell.x, GEO_LONGITUDE_MAX), middle_of(cell.y, GEO_LATITUDE_MAX)};
}

void geohash_text(struct geo_point point, char text[GEOHASH_TEXT_LEN]) {
    uint64_t bits =
        geo_interleave((struct geo_cell){geo_line_of(point.longitude, GEO_LONGITUDE_MAX, GEO_BITS),
                                         geo_line_of(point.latitude, 90, GEO_BITS)});
    for (int i = 0; i < GEOHASH_TEXT_LEN - 1; i++)
        text[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[bits >> (2 * GEO_BITS - 5 * (i + 1)) & 31];
    text[GEOHASH_TEXT_LEN - 1] = '0'; /* A score has too few bits for it. */
}

struct geo_origin geo_origin_of(struct geo_point point) {
    double latitude_rad = point.latitude * GEO_RADIANS_PER_DEGREE;
    return (struct geo_origin){point.longitude * GEO_RADIANS_PER_DEGREE, latitude_rad, cos(latitude_rad)};
}

double geo_distance_m(const struct geo_origin *from, struct geo_point to) {
    double latitude_rad = to.latitude * GEO_RADIANS_PER_DEGREE, north_rad = latitude_rad - from->latitude_rad;
    double east = sin((to.longitude * GEO_RADIANS_PER_DEGREE - from->longitude_rad) / 2);
    if (east == 0) return GEO_EARTH_RADIUS_M * fabs(north_rad);
    double north = sin(north_rad / 2);
    double haversine = north * north + from->cos_latitude * cos(latitude_rad) * east * east;
    return 2 * GEO_EARTH_RADIUS_M * asin(sqrt(MIN(haversine, 1)));
}

double geo_unit_m(struct str name) {
    static const struct {
        struct str name;
        double metres;
    } units[] = {
        {STR_INIT("m"), 1}, {STR_INIT("km"), 1000}, {STR_INIT("ft"), 0.3048}, {STR_INIT("mi"), 1609.34}};
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (str_equal_nocase(name, units[i].name)) return units[i].metres;
    return 0;
}
