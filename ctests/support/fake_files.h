/* Fake files under /sys, /proc and /dev, in a mount namespace of the calling process. */
#ifndef FAKE_FILES_H
#define FAKE_FILES_H

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes the formatted text at offset 0 of `path`, without truncation. Creates the file and its parent directories. */
__attribute__((format(printf, 2, 3))) static inline void write_file(const char *path, const char *format, ...) {
    char *directory = strdup(path), *text;
    for (char *slash = directory; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(directory, 0755);
    }
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments), fd = open(path, O_WRONLY | O_CREAT, 0644);
    va_end(arguments);
    if (length < 0 || write(fd, text, length) != length) {
        perror(path);
        _exit(1);
    }
    close(fd);
    free(directory);
    free(text);
}

static inline void write_number(const char *directory, const char *name, long long number) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    write_file(path, "%lld\n", number);
}

/* Mounts an empty tmpfs over `directory`. Returns 0 if the kernel denies the namespace or the mount. */
static inline int mount_tmpfs(const char *directory) {
    static int has_private_namespace;
    if (!has_private_namespace && unshare(CLONE_NEWNS) != 0) {
        char uid_map[32], gid_map[32];
        snprintf(uid_map, sizeof uid_map, "0 %d 1", geteuid());
        snprintf(gid_map, sizeof gid_map, "0 %d 1", getegid());
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0) return 0;
        write_file("/proc/self/setgroups", "deny");
        write_file("/proc/self/uid_map", "%s", uid_map);
        write_file("/proc/self/gid_map", "%s", gid_map);
    }
    has_private_namespace = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    return has_private_namespace && mount("none", directory, "tmpfs", 0, NULL) == 0;
}

#endif
