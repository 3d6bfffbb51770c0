/* A log line is `CLIENT TIME PATH STATUS MILLIS`. */
#include "logstat.h"

static int is_digit(char c)
{
    return (unsigned)(c - '0') < 10;
}

static const char *parse_number(const char *p, uint32_t *out)
{
    uint32_t number = 0;
    while (is_digit(*p))
        number = number * 10 + (uint32_t)(*p++ - '0');
    *out = number;
    return *p ? p + 1 : p;
}

/* Drops the query, and writes each number in the path as `#`. */
static const char *parse_route(const char *p, char *route)
{
    size_t length = 0;
    for (; *p && *p != ' ' && *p != '?' && *p != ';'; p++) {
        char c = is_digit(*p) ? '#' : *p;
        if (c == '#' && length > 0 && route[length - 1] == '#')
            continue;
        if (length < MAX_ROUTE - 1)
            route[length++] = c;
    }
    route[length] = '\0';
    while (*p && *p != ' ')
        p++;
    return *p ? p + 1 : p;
}

int parse_request(const char *line, struct request *request)
{
    uint32_t status;
    line = parse_number(line, &request->client);
    line = parse_number(line, &request->time);
    line = parse_route(line, request->route);
    line = parse_number(line, &status);
    parse_number(line, &request->millis);
    request->status = (int)status;
    return status >= 100 && status < 600;
}
