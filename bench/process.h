/* Spawns processes, and locates the tools of the library under test. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include "bench.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>

enum { DISCARD_OUTPUT = -1 };

/* Returns the exit status of `command`, or -1. Its stdout is `output_fd`; DISCARD_OUTPUT drops stdout and stderr. */
static inline int run_command(char **command, int output_fd) {
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status = -1;
    posix_spawn_file_actions_init(&actions);
    if (output_fd == DISCARD_OUTPUT) posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_fd == DISCARD_OUTPUT ? STDERR_FILENO : output_fd, STDOUT_FILENO);
    if (posix_spawnp(&child, command[0], &actions, NULL, command, environ) == 0) waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static inline void run_or_exit(char **command, int output_fd) {
    if (run_command(command, output_fd) != 0) ASSERT_OK(PAPI_ESYS);
}

/* The path of a program in the bin/ directory of the loaded libpapi's prefix. */
static inline char *get_tool_path(const char *name) {
    Dl_info library;
    char *path;
    if (!dladdr(dlsym(RTLD_DEFAULT, "PAPI_strerror"), &library)) ASSERT_OK(PAPI_ESYS);
    if (asprintf(&path, "%s/../bin/%s", dirname(strdup(library.dli_fname)), name) < 0) ASSERT_OK(PAPI_ENOMEM);
    return path;
}

#endif
