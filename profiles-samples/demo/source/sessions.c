/* How many clients are active at once, to the second. */
#include "logstat.h"

static void close_idle_sessions(struct sessions *sessions, uint32_t now)
{
    for (size_t slot = 0; slot < SESSION_SLOTS; slot++) {
        uint32_t seen = sessions->last_seen[slot];
        if (seen && now - seen > SESSION_SECONDS) {
            sessions->last_seen[slot] = 0;
            sessions->open--;
        }
    }
    sessions->last_sweep = now;
}

void touch_session(struct sessions *sessions, const struct request *request)
{
    uint32_t *seen = &sessions->last_seen[request->client % SESSION_SLOTS];
    if (request->time != sessions->last_sweep)
        close_idle_sessions(sessions, request->time);
    if (!*seen)
        sessions->open++;
    *seen = request->time;
    if (sessions->open > sessions->peak)
        sessions->peak = sessions->open;
}
