/* A lasting failure of one part: logged when it starts and when it ends, and shown between. Any
 * thread. */
#pragma once

#include <bearingd/plugin.h>
#include <pthread.h>

struct problem {
    pthread_mutex_t lock;
    char part[256];
    bool standing;
    struct bd_error cause;
};

/* `part` names what can fail, such as "sink sqlite". */
[[gnu::format(printf, 2, 3)]] void problem_init(struct problem *problem, const char *part, ...);

void problem_set(struct problem *problem, const char *cause);

/* For a failure that a person has just brought about: logged even while the last one stands. */
void problem_set_anew(struct problem *problem, const char *cause);

void problem_clear(struct problem *problem);

/* False if all is well. Otherwise gives the part and the latest cause. */
bool problem_get(struct problem *problem, struct bd_error *sentence);
