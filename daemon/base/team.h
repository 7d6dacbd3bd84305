/* A fixed set of threads that all run one function. The thread that calls is member 0. */
#pragma once

struct team;

struct team *team_create(int size);
void team_destroy(struct team *team);

/* Returns when every member has. */
void team_run(struct team *team, void (*work)(void *context, int member), void *context);

/* Inside `work`: waits until every member has come this far. */
void team_meet(struct team *team);
