/* Places on the Earth as sorted-set scores: 26 bits each of longitude and latitude, interleaved.
 * Scores and distances equal Redis's to the last bit, which fixes the order of the arithmetic. */
#pragma once

#include <math.h>

#include "core/base/str.h"

#define GEO_LONGITUDE_MAX 180.0
#define GEO_LATITUDE_MAX 85.05112878 /* Where the square Mercator map ends. */
#define GEO_EARTH_RADIUS_M 6372797.560856
#define GEO_RADIANS_PER_DEGREE (M_PI / 180.0)

enum { GEO_BITS = 26, GEOHASH_TEXT_LEN = 11 };

struct geo_point {
    double longitude, latitude;
};

/* A square of a grid: x counts eastward and y northward. */
struct geo_cell {
    uint32_t x, y;
};

static inline bool geo_is_valid(struct geo_point point) {
    return fabs(point.longitude) <= GEO_LONGITUDE_MAX && fabs(point.latitude) <= GEO_LATITUDE_MAX;
}

/* On a grid of 2^bits lines from -max to max: the line at or before these degrees, and the reverse. */
static inline uint32_t geo_line_of(double degrees, double max, int bits) {
    return (uint32_t)((degrees + max) / (2 * max) * (double)(1U << bits));
}

static inline double geo_degrees_of(uint32_t line, double max, int bits) {
    return line / (double)(1U << bits) * (2 * max) - max;
}

static inline struct geo_cell geo_cell_of(struct geo_point point, int bits) {
    return (struct geo_cell){geo_line_of(point.longitude, GEO_LONGITUDE_MAX, bits),
                             geo_line_of(point.latitude, GEO_LATITUDE_MAX, bits)};
}

uint64_t geo_interleave(struct geo_cell cell);
/* Any score will do: ZADD may have put it there. */
struct geo_cell geo_cell_of_score(double score);
struct geo_point geo_centre_of(struct geo_cell cell);

static inline double geo_score_of(struct geo_point point) {
    return (double)geo_interleave(geo_cell_of(point, GEO_BITS));
}
static inline struct geo_point geo_point_of(double score) { return geo_centre_of(geo_cell_of_score(score)); }

/* The standard base-32 geohash, whose latitudes run to the poles. */
void geohash_text(struct geo_point point, char text[GEOHASH_TEXT_LEN]);

/* A point to measure from many times. */
struct geo_origin {
    double longitude_rad, latitude_rad, cos_latitude;
};

struct geo_origin geo_origin_of(struct geo_point point);
/* Along a great circle. */
double geo_distance_m(const struct geo_origin *from, struct geo_point to);
/* The length of the unit with this name, or 0 if there is none. */
double geo_unit_m(struct str name);
