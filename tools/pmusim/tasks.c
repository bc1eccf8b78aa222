/* The traced tasks and the CPUs' contexts, and access to a task's memory and state. */
#include "internal.h"

struct task *tasks;

static pid_t read_thread_group_id(pid_t tid) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", tid);
    FILE *file = fopen(line, "r");
    pid_t tgid = tid;
    while (file && fgets(line, sizeof line, file) && sscanf(line, "Tgid: %d", &tgid) != 1) {}
    if (file) fclose(file);
    return tgid;
}

struct task *add_task(pid_t tid, struct task *parent) {
    struct task *task = malloc(sizeof *task);
    *task = (struct task){.next = tasks, .parent = parent, .tid = tid, .tgid = read_thread_group_id(tid), .first_event_id = next_id};
    if (parent) task->clock_address = parent->clock_address, task->cpu_index = parent->cpu_index;
    return tasks = task;
}

struct task *find_task(pid_t tid) {
    struct task *task = tasks;
    while (task && task->tid != tid) task = task->next;
    return task;
}

struct task *get_cpu_context(int cpu_index) {
    static struct task contexts[CPU_SETSIZE];
    contexts[cpu_index].cpu_index = cpu_index;
    return &contexts[cpu_index];
}

/* Whether `task` is the target of `event` or has inherited it, and is on a CPU that it counts. */
bool covers_task(struct event *event, struct task *task) {
    if (event->cpu_index >= 0 && event->cpu_index != task->cpu_index) return false;
    while (event->attr.inherit && task != event->target && task->parent && event->id < task->first_event_id) {
        if (event->attr.inherit_thread && task->tgid != task->parent->tgid) return false;
        task = task->parent;
    }
    return task == event->target;
}

/* Root is whoever shares the simulator's user namespace, which maps no other user. */
bool is_privileged(struct task *task) {
    char path[64];
    struct stat own, other;
    snprintf(path, sizeof path, "/proc/%d/ns/user", task->tid);
    return !stat("/proc/self/ns/user", &own) && !stat(path, &other) && own.st_ino == other.st_ino;
}

/* Takes the task's CPU and page faults from the real kernel. */
void refresh_task(struct task *task) {
    enum { MINOR_FAULTS_FIELD = 10, MAJOR_FAULTS_FIELD = 12, CPU_FIELD = 39 };
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/task/%d/stat", task->tgid, task->tid);
    FILE *file = fopen(text, "r");
    if (!file) return;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    long fields[CPU_FIELD + 1] = {0};
    char *cursor = strrchr(text, ')'); /* The end of field 2. */
    for (int index = 3; index <= CPU_FIELD && cursor && (cursor = strchr(cursor + 1, ' ')); index++) fields[index] = atol(cursor);
    if (!cursor) return;
    long fault_count = fields[MINOR_FAULTS_FIELD] + fields[MAJOR_FAULTS_FIELD];
    FOR_EACH_EVENT(event)
        if (is_page_faults(event) && event->is_active && covers_task(event, task)) event->count += fault_count - task->fault_count;
    task->fault_count = fault_count;
    if (task->cpu_index == fields[CPU_FIELD]) return;
    task->cpu_index = fields[CPU_FIELD];
    FOR_EACH_EVENT(event) if (event->cpu_index >= 0) return schedule_events(task);
}

bool read_memory(struct task *task, uint64_t address, void *buffer, size_t size) {
    return process_vm_readv(task->tid, &(struct iovec){buffer, size}, 1, &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

bool write_memory(struct task *task, uint64_t address, const void *buffer, size_t size) {
    return process_vm_writev(task->tid, &(struct iovec){(void *)buffer, size}, 1, &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

const char *format_fd_path(struct task *task, int fd) {
    static char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task->tid, fd);
    return path;
}
