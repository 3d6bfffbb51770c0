/* Summarizes an access log, which it makes up as it goes. */
#include <stdio.h>

#include "logstat.h"

#define REQUESTS 3000000
#define REQUESTS_PER_SECOND 50

static const char *const PATHS[] = {
    "/api/v2/orders/",  "/api/v2/customers/", "/static/images/thumbnails/",
    "/search?page=",    "/account/invoices/", "/catalogue/garden/tools/",
};

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

static char *write_number(char *out, uint32_t number)
{
    if (number >= 10)
        out = write_number(out, number / 10) - 1;
    out[0] = (char)('0' + number % 10);
    out[1] = ' ';
    return out + 2;
}

static void write_line(char *out, uint32_t time)
{
    out = write_number(write_number(out, next_random() % 5000), time);
    for (const char *path = PATHS[next_random() % 6]; *path; path++)
        *out++ = *path;
    out = write_number(out, next_random() % 100000);
    out = write_number(out, next_random() % 50 ? 200 : 500);
    *write_number(out, next_random() % 400) = '\0';
}

int main(void)
{
    static struct route routes[ROUTE_SLOTS];
    static struct sessions sessions;
    char line[256];
    struct request request;

    for (uint32_t i = 0; i < REQUESTS; i++) {
        write_line(line, 1700000000 + i / REQUESTS_PER_SECOND);
        if (!parse_request(line, &request))
            continue;
        count_request(routes, &request);
        touch_session(&sessions, &request);
    }
    print_routes(routes);
    printf("at most %u sessions at once\n", sessions.peak);
    return 0;
}
