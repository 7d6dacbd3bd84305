/* Holds one thread of another process still, as a hang would, until that process dies. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    pid_t thread = argc == 2 ? (pid_t)strtol(argv[1], nullptr, 10) : 0;
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) ||
        ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr)) {
        perror("freeze");
        return EXIT_FAILURE;
    }
    int status = 0;
    while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status))
        continue;
    return EXIT_SUCCESS;
}
