/* Overflow interrupts, their signals, and the throttling of events that overflow too often. */
#include "internal.h"

static long get_increment(struct event *event) { return event->counter_mask ? get_weight(event->encoding) : 1; }

/* Returns 0 if the event does not sample. A frequency has its steady-state period from the start. */
int64_t get_sample_period(struct event *event) {
    if (!event->attr.freq || !event->attr.sample_freq) return event->attr.sample_period;
    return get_increment(event) * NS_PER_SECOND / event->attr.sample_freq;
}

/* The instructions until the event's next sampling interrupt: 0 if it is due, LONG_MAX if none will come. */
long get_overflow_distance(struct event *event) {
    if (!event->attr.sample_period || !event->is_active || event->is_throttled || event->attr.exclude_user) return LONG_MAX;
    if (!event->counter_mask) return is_clock(event) ? MAX(event->period_left, 0) : LONG_MAX;
    return howmany(MAX(OVERFLOW_SKID - event->raw_count, 0), get_increment(event));
}

/* From Linux 6.16 only a leader logs throttling. */
static void set_throttled(struct event *event, struct task *task, bool is_throttled) {
    event->is_throttled = is_throttled;
    if (!options.throttles_groups || event == event->leader)
        log_throttling(event, task, is_throttled ? PERF_RECORD_THROTTLE : PERF_RECORD_UNTHROTTLE);
}

/* From Linux 6.16 the whole group stops. The pages are not updated, so rdpmc reads the stopped registers. */
static void throttle_event(struct event *event, struct task *task) {
    FOR_EACH_MEMBER(member, event->leader)
        if (member->is_active && (options.throttles_groups || member == event)) set_throttled(member, task, true);
}

void unthrottle_event(struct event *event, struct task *task) {
    if (!event->is_throttled) return;
    event->interrupt_count = 0;
    set_throttled(event, task, false);
}

/* A process cannot send another the si_code POLL_IN, so translate_overflow_signal sets it on delivery. */
static bool send_overflow_signal(struct event *event) {
    struct task *owner = find_task(event->async.owner.pid);
    if (!event->async.is_enabled || !owner) return false;
    siginfo_t info = {.si_code = SI_QUEUE, .si_int = event->async.fd};
    info.si_pid = getpid(); /* In the initializer it would select another member of the union. */
    int signal = event->async.signal ?: SIGIO;
    if (event->async.owner.type == F_OWNER_TID) return !syscall(SYS_rt_tgsigqueueinfo, owner->tgid, owner->tid, signal, &info);
    return !syscall(SYS_rt_sigqueueinfo, owner->tgid, signal, &info);
}

void translate_overflow_signal(struct task *task) {
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, task->tid, 0, &info) || info.si_code != SI_QUEUE || info.si_pid != getpid()) return;
    ptrace(PTRACE_SETSIGINFO, task->tid, 0, &(siginfo_t){.si_signo = info.si_signo, .si_code = POLL_IN, .si_fd = info.si_int});
}

/* Takes the interrupt of `event` in `task`. Returns whether it sent a signal. */
bool handle_overflow(struct event *event, struct task *task) {
    long tick = (task->totals.instructions - 1) / TIMER_INTERVAL;
    update_count(event);
    bool is_period_over = event->period_left <= 0; /* A period may be longer than the register. */
    reload_counter(event);
    update_page(event);
    if (!is_period_over) return false;
    event->interrupt_count = tick == event->interrupt_tick ? event->interrupt_count + 1 : 1;
    event->interrupt_tick = tick;
    if (event->interrupt_count >= howmany(read_setting(SAMPLE_RATE_PATH), TIMER_HZ)) throttle_event(event, task);
    log_sample(event, task);
    return send_overflow_signal(event);
}
