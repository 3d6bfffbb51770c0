#ifndef LOGSTAT_H
#define LOGSTAT_H

#include <stddef.h>
#include <stdint.h>

#define MAX_ROUTE 64
#define ROUTE_SLOTS 1024
#define SESSION_SLOTS 8192
#define SESSION_SECONDS 1800
#define LATENCY_BUCKETS 64

struct request {
    uint32_t client;
    uint32_t time;
    char route[MAX_ROUTE];
    int status;
    uint32_t millis;
};

struct route {
    char name[MAX_ROUTE];
    uint32_t hits;
    uint32_t errors;
    uint32_t latency[LATENCY_BUCKETS];
};

struct sessions {
    uint32_t last_seen[SESSION_SLOTS];
    uint32_t last_sweep;
    uint32_t open;
    uint32_t peak;
};

int parse_request(const char *line, struct request *request);
void count_request(struct route *routes, const struct request *request);
void print_routes(const struct route *routes);
void touch_session(struct sessions *sessions, const struct request *request);

#endif
