/* Decides which groups are on the counters, in the kernel's order: CPU-wide pinned groups, the task's
 * pinned groups, CPU-wide flexible groups, the task's flexible groups. */
#include "internal.h"

struct schedule {
    struct event *list[MAX_SCHEDULED_COUNT];
    int length;
    bool has_exclusive_group;
};

long reserved_count;

void deactivate_event(struct event *event) {
    if (!event->is_active) return;
    update_count(event);
    event->is_active = false;
    update_page(event);
}

static struct event *find_next_leader(struct task *context, bool is_pinned, uint64_t previous_key) {
    struct event *next = NULL;
    FOR_EACH_EVENT(event)
        if (event->target == context && event->leader == event && is_enabled(event) && event->attr.pinned == is_pinned
            && covers_task(event, context) && event->rotation_key > previous_key && (!next || event->rotation_key < next->rotation_key))
            next = event;
    return next;
}

/* Adds the pinned or the flexible groups of `context`. After one fails, only software groups are added.
 * The events change state only if `is_applied`. */
static void add_groups(struct schedule *schedule, struct task *context, bool is_pinned, bool is_applied) {
    int counters[MAX_SCHEDULED_COUNT], first_index = schedule->length;
    bool has_failed = false;
    for (struct event *leader = NULL; (leader = find_next_leader(context, is_pinned, leader ? leader->rotation_key : 0));) {
        int length = append_hardware_members(leader, schedule->list, schedule->length);
        bool is_software = length == schedule->length;
        bool is_excluded = schedule->has_exclusive_group || (leader->attr.exclusive && schedule->length > first_index);
        if (is_software || (!has_failed && !is_excluded && assign_counters(schedule->list, length, 0, counters))) {
            schedule->length = length;
            schedule->has_exclusive_group |= leader->attr.exclusive && !is_software;
            if (is_applied) FOR_EACH_MEMBER(member, leader) member->is_active = member->state == STATE_ON;
            continue;
        }
        has_failed = true;
        if (is_applied && is_pinned) leader->state = STATE_ERROR;
    }
    if (is_applied && !is_pinned) context->is_multiplexing = has_failed;
}

/* A CPU's context is scheduled as if no task ran there. Its tasks then get the counters that are left. */
void schedule_events(struct task *task) {
    struct event watchdog = {.counter_mask = get_counter_mask(get_encoding(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), 0)};
    struct event reserved = {.counter_mask = (1 << cpu->core->general_count) - 1};
    struct task *cpu_context = get_cpu_context(task->cpu_index);
    struct schedule schedule = {.length = 0};
    int counters[MAX_SCHEDULED_COUNT];
    if (options.has_watchdog) schedule.list[schedule.length++] = &watchdog;
    for (int i = 0; i < reserved_count; i++) schedule.list[schedule.length++] = &reserved;
    FOR_EACH_EVENT(event) if (event->target == task) deactivate_event(event);
    for (int is_pinned = 1; is_pinned >= 0; is_pinned--) {
        if (task != cpu_context) add_groups(&schedule, cpu_context, is_pinned, false);
        add_groups(&schedule, task, is_pinned, true);
    }
    if (assign_counters(schedule.list, schedule.length, task->switch_count, counters)
        || assign_counters(schedule.list, schedule.length, 0, counters))
        for (int i = 0; i < schedule.length; i++)
            if (schedule.list[i]->target == task) schedule.list[i]->counter = counters[i];
    FOR_EACH_EVENT(event) {
        if (event->target != task || !is_enabled(event)) continue;
        if (event->is_active) unthrottle_event(event, task), reload_counter(event);
        update_page(event);
    }
    if (task != cpu_context) return;
    for (struct task *other = tasks; other; other = other->next)
        if (other->tid > 0 && other->cpu_index == task->cpu_index) schedule_events(other);
}

void rotate_groups(struct task *task) {
    struct event *first = find_next_leader(task, false, 0);
    if (first && task->is_multiplexing) first->rotation_key = next_id++;
    task->rotation_timer = 0;
    schedule_events(task);
}

/* Switches the task out and in, onto other counters. */
void switch_task(struct task *task) {
    task->switch_count++;
    schedule_events(task);
}
