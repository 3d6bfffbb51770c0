/* Hits, errors and latency for each route. */
#include <stdio.h>
#include <string.h>

#include "logstat.h"

static uint32_t hash(const char *name)
{
    uint32_t h = 2166136261u;
    for (; *name; name++)
        h = (h ^ (uint8_t)*name) * 16777619u;
    return h;
}

static int same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static struct route *find_route(struct route *routes, const char *name)
{
    uint32_t slot = hash(name) % ROUTE_SLOTS;
    while (routes[slot].hits && !same(routes[slot].name, name))
        slot = (slot + 1) & (ROUTE_SLOTS - 1);
    if (!routes[slot].hits)
        snprintf(routes[slot].name, MAX_ROUTE, "%s", name);
    return &routes[slot];
}

void count_request(struct route *routes, const struct request *request)
{
    struct route *route = find_route(routes, request->route);
    uint32_t bucket = request->millis / 8;
    route->hits++;
    if (request->status >= 500)
        route->errors++;
    route->latency[bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1]++;
}

static uint32_t percentile(const struct route *route, uint32_t percent)
{
    uint32_t seen = 0, bucket = 0;
    while (100ull * (seen += route->latency[bucket]) < (uint64_t)percent * route->hits)
        bucket++;
    return bucket * 8;
}

void print_routes(const struct route *routes)
{
    for (size_t slot = 0; slot < ROUTE_SLOTS; slot++) {
        const struct route *route = &routes[slot];
        if (route->hits)
            printf("%-32s %8u hits %6u errors  p50 %u ms  p99 %u ms\n", route->name, route->hits,
                   route->errors, percentile(route, 50), percentile(route, 99));
    }
}
