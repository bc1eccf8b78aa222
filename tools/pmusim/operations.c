/* The operations on an open event: read, ioctl, prctl, mmap and fcntl. */
#include "internal.h"

long read_event(struct task *task, struct event *event, uint64_t address, size_t size) {
    if (event->state == STATE_ERROR) return 0;
    uint64_t format = event->attr.read_format, values[3 + 3 * MAX_GROUP_SIZE] = {0};
    bool is_group = format & PERF_FORMAT_GROUP;
    struct event *first = is_group ? event->leader : event;
    size_t length = 1;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED) values[length++] = first->time_enabled;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING) values[length++] = first->time_running;
    FOR_EACH_MEMBER(member, event->leader) {
        if (member->is_topdown && event->is_topdown) update_count(member); /* They share their registers. */
        if (!is_group && member != event) continue;
        update_count(member);
        values[0] += is_group;
        values[is_group ? length++ : 0] = member->count;
        if (format & PERF_FORMAT_ID) values[length++] = member->id;
        if (format & FORMAT_LOST) values[length++] = member->lost_count;
    }
    if (size < length * 8) return -ENOSPC;
    return write_memory(task, address, values, length * 8) ? (long)length * 8 : -EFAULT;
}

static void enable_event(struct event *event) {
    bool is_orphaned_metric = event->counter_mask >> METRIC_BASE && event->leader == event;
    if (event->state == STATE_ON || event->state == STATE_REMOVED || is_orphaned_metric) return;
    event->state = STATE_ON;
    if (is_enabled(event)) schedule_events(event->target);
}

static void disable_event(struct event *event) {
    if (event->state != STATE_ON) return;
    event->state = STATE_OFF;
    FOR_EACH_MEMBER(member, event->leader) if (!is_enabled(member)) deactivate_event(member);
}

static void reset_event(struct event *event) {
    update_count(event);
    event->count = 0;
    update_page(event);
}

static void apply_request(struct event *event, unsigned request) {
    (request == PERF_EVENT_IOC_ENABLE ? enable_event : request == PERF_EVENT_IOC_DISABLE ? disable_event : reset_event)(event);
}

static long set_period(struct task *task, struct event *event, uint64_t address) {
    uint64_t period;
    if (!read_memory(task, address, &period, sizeof period)) return -EFAULT;
    if (!event->attr.sample_period || !period || period >> 63) return -EINVAL;
    update_count(event);
    event->attr.sample_period = period;
    event->period_left = 0;
    if (!event->is_active) return 0;
    unthrottle_event(event, event->target);
    reload_counter(event);
    update_page(event);
    return 0;
}

long control_event(struct task *task, struct event *event, unsigned request, uint64_t argument) {
    switch (request) {
    case PERF_EVENT_IOC_ID: return write_memory(task, argument, &event->id, sizeof event->id) ? 0 : -EFAULT;
    case PERF_EVENT_IOC_PERIOD: return set_period(task, event, argument);
    case PERF_EVENT_IOC_REFRESH: enable_event(event); return 0; /* Its limit on overflows is not simulated. */
    case PERF_EVENT_IOC_ENABLE:
    case PERF_EVENT_IOC_DISABLE:
    case PERF_EVENT_IOC_RESET:
        FOR_EACH_MEMBER(member, event->leader) if (member == event || argument & PERF_IOC_FLAG_GROUP) apply_request(member, request);
        return 0;
    }
    return -ENOTTY;
}

/* PR_TASK_PERF_EVENTS_ENABLE and _DISABLE reach every event that the thread opened, whatever its target. */
void control_opened_events(struct task *task, unsigned request) {
    FOR_EACH_EVENT(event) if (event->opener == task) apply_request(event, request);
}

/* A mapping is one page and a ring of 0 or 2^n pages. The real mmap follows if this returns 0. */
long map_event(struct event *event, size_t size, int protection) {
    size_t ring_size = roundup(size, PAGE_SIZE) - PAGE_SIZE;
    if ((event->attr.inherit && event->cpu_index == -1) || !size || !powerof2(ring_size)) return -EINVAL;
    if (size > MAX_MAPPING_SIZE) return -EPERM;
    event->page->data_offset = PAGE_SIZE;
    event->page->data_size = ring_size;
    event->is_ring_writable = protection & PROT_WRITE;
    update_page(event);
    return 0;
}

/* The real fcntl follows, so F_GETSIG and F_GETOWN_EX return what was set. */
void track_fcntl(struct task *task, struct event *event, int fd, int command, uint64_t argument) {
    if (command == F_SETSIG && argument < _NSIG) event->async.signal = argument;
    if (command == F_SETOWN) event->async.owner = (struct f_owner_ex){F_OWNER_PID, argument};
    if (command == F_SETOWN_EX) read_memory(task, argument, &event->async.owner, sizeof event->async.owner);
    if (command != F_SETFL) return;
    if (!event->async.is_enabled) event->async.fd = fd;
    event->async.is_enabled = argument & O_ASYNC;
}
