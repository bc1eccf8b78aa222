/* The list of open events. An event's descriptor is a memfd that holds its mmap page and ring buffer. */
#include "internal.h"

#define PIDFD_OF_THREAD O_EXCL /* PIDFD_THREAD, from Linux 6.9. */

struct event *events;
uint64_t next_id = 1;

struct event *find_event(struct task *task, int fd) {
    struct stat file;
    if (!events || stat(format_fd_path(task, fd), &file)) return NULL;
    FOR_EACH_EVENT(event) if (event->file.st_ino == file.st_ino && event->file.st_dev == file.st_dev) return event;
    return NULL;
}

/* The tracee's open file description gets a flock, which its last close or munmap releases. */
static void share_descriptor(struct task *task, struct event *event, int fd) {
    int pidfd = syscall(SYS_pidfd_open, task->tid, PIDFD_OF_THREAD);
    if (pidfd < 0) pidfd = syscall(SYS_pidfd_open, task->tgid, 0);
    int duplicate = syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    event->memfd = open(format_fd_path(task, fd), O_RDWR | O_CLOEXEC);
    if (flock(duplicate, LOCK_SH) || ftruncate(event->memfd, MAX_MAPPING_SIZE) || fstat(event->memfd, &event->file)
        || (event->page = mmap(NULL, MAX_MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event->memfd, 0)) == MAP_FAILED)
        err(SIMULATOR_FAILURE, "cannot share descriptor %d of task %d", fd, task->tid);
    close(duplicate);
    close(pidfd);
}

/* Takes ownership of a validated `event`, for which `task` has created the memfd `fd`. */
void install_event(struct task *task, struct event *event, int fd) {
    share_descriptor(task, event, fd);
    options.has_rdpmc = read_setting(RDPMC_PATH);
    if (event->cpu_index >= 0 || is_page_faults(event)) refresh_task(event->target->tid ? event->target : task);
    event->id = event->rotation_key = next_id++;
    event->opener = task;
    event->leader = event->leader ?: event;
    event->period_left = get_sample_period(event);
    if (event->counter_mask >> METRIC_BASE) {
        deactivate_event(event->leader);
        event->is_topdown = event->leader->is_topdown = true;
    }
    struct event **tail = &events;
    while (*tail) tail = &(*tail)->next;
    *tail = event;
    if (is_enabled(event) || event->is_topdown) schedule_events(event->target);
}

/* The siblings of a closed leader become groups of their own, but a metric cannot count without its leader. */
void release_closed_events(void) {
    for (struct event **link = &events, *event; (event = *link);) {
        if (flock(event->memfd, LOCK_EX | LOCK_NB)) {
            link = &event->next;
            continue;
        }
        *link = event->next;
        FOR_EACH_MEMBER(sibling, event) {
            sibling->leader = sibling;
            if (!sibling->is_topdown) continue;
            deactivate_event(sibling);
            sibling->state = STATE_ERROR;
        }
        munmap(event->page, MAX_MAPPING_SIZE);
        close(event->memfd);
        free(event);
    }
}

void apply_exec(struct task *task) {
    refresh_task(task);
    FOR_EACH_EVENT(event) {
        if (!covers_task(event, task)) continue;
        if (event->attr.remove_on_exec && event->target == task) event->state = STATE_REMOVED;
        if (!event->attr.enable_on_exec) continue;
        /* An inherited event moves to the first descendant that enables it. */
        event->target = task;
        event->state = STATE_ON;
        event->attr.enable_on_exec = 0;
    }
    schedule_events(task);
}
