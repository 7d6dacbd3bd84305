#include "base/problem.h"

#include "base/log.h"

void problem_init(struct problem *problem, const char *part, ...)
{
    *problem = (struct problem){.lock = PTHREAD_MUTEX_INITIALIZER};
    va_list arguments;
    va_start(arguments, part);
    vsnprintf(problem->part, sizeof problem->part, part, arguments);
    va_end(arguments);
}

static void set(struct problem *problem, const char *cause, bool anew)
{
    pthread_mutex_lock(&problem->lock);
    bool stood = problem->standing;
    problem->standing = true;
    bd_explain(&problem->cause, "%s", cause);
    pthread_mutex_unlock(&problem->lock);
    if (!stood || anew)
        log_line(BD_ERROR, "%s: %s", problem->part, cause);
}

void problem_set(struct problem *problem, const char *cause)
{
    set(problem, cause, false);
}

void problem_set_anew(struct problem *problem, const char *cause)
{
    set(problem, cause, true);
}

void problem_clear(struct problem *problem)
{
    pthread_mutex_lock(&problem->lock);
    bool stood = problem->standing;
    problem->standing = false;
    pthread_mutex_unlock(&problem->lock);
    if (stood)
        log_line(BD_INFO, "%s works again", problem->part);
}

bool problem_get(struct problem *problem, struct bd_error *sentence)
{
    pthread_mutex_lock(&problem->lock);
    bool standing = problem->standing;
    if (standing)
        bd_explain(sentence, "%s: %s", problem->part, problem->cause.text);
    pthread_mutex_unlock(&problem->lock);
    return standing;
}
