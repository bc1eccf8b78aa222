/* Retires instructions: advances clocks and counters, and takes the interrupts that become due. */
#include "internal.h"

static long get_context_interrupt_distance(struct task *context) {
    long distance = context->is_multiplexing ? options.rotation_interval - context->rotation_timer : LONG_MAX;
    FOR_EACH_EVENT(event) {
        if (!(event->attr.sample_period || event->is_throttled) || !event->is_active || !covers_task(event, context)) continue;
        long next = event->is_throttled ? TIMER_INTERVAL - context->totals.instructions % TIMER_INTERVAL : get_overflow_distance(event);
        distance = MIN(distance, next);
    }
    return MAX(distance, 1);
}

/* The instructions, at least 1, until the next overflow, rotation or end of throttling. */
long get_interrupt_distance(struct task *task) {
    return MIN(get_context_interrupt_distance(task), get_context_interrupt_distance(get_cpu_context(task->cpu_index)));
}

/* Advances `context` by `duration` ns, in which no interrupt is due before the end. Each is an
 * instruction unless `is_idle`. Returns whether an overflow sent a signal. */
static bool advance_context(struct task *context, long duration, bool is_idle) {
    bool has_signaled = false;
    context->totals.instructions += duration;
    FOR_EACH_EVENT(event) {
        if (!is_enabled(event) || !covers_task(event, context)) continue;
        event->time_enabled += duration;
        event->page->time_offset += duration;
        if (!event->is_active) continue;
        event->time_running += duration;
        if (!event->is_throttled && (!is_idle || is_clock(event))) increment_counter(event, duration);
    }
    FOR_EACH_EVENT(event)
        if (!get_overflow_distance(event) && covers_task(event, context)) has_signaled |= handle_overflow(event, context);
    FOR_EACH_EVENT(event) {
        if (!event->is_throttled || !event->is_active || context->totals.instructions % TIMER_INTERVAL || !covers_task(event, context)) continue;
        unthrottle_event(event, context);
        update_page(event);
    }
    if (context->is_multiplexing && (context->rotation_timer += duration) >= options.rotation_interval) rotate_groups(context);
    return has_signaled;
}

/* Stops early if an overflow sends a signal. Returns the number of instructions that are left. */
long retire_until_signal(struct task *task, long instruction_count) {
    for (bool has_signaled = false; instruction_count > 0 && !has_signaled;) {
        long distance = get_interrupt_distance(task), count = MIN(instruction_count, distance);
        has_signaled = advance_context(task, count, false);
        has_signaled |= advance_context(get_cpu_context(task->cpu_index), count, false);
        instruction_count -= count;
    }
    return instruction_count;
}

void retire_instructions(struct task *task, long instruction_count) {
    while (instruction_count > 0) instruction_count = retire_until_signal(task, instruction_count);
}

/* Accounts for one single step or, under -t, for one system call or rdpmc. */
void retire_instruction(struct task *task) {
    retire_instructions(task, task->is_stepping ? 1 : options.tick);
    if (task->injection_delay && !--task->injection_delay) apply_injection(task);
}

static void run_cpu(struct task *context, long duration, bool is_idle) {
    for (long step; duration > 0; duration -= step) {
        step = MIN(duration, get_context_interrupt_distance(context));
        advance_context(context, step, is_idle);
    }
}

/* While a task sleeps, other programs run n + 1 instructions per microsecond on CPU n. */
void run_background_load(long duration_ns) {
    cpu_set_t counted_cpus = {0};
    FOR_EACH_EVENT(event) if (!event->target->tid) CPU_SET(event->cpu_index, &counted_cpus);
    for (int cpu_index = 0; cpu_index < CPU_SETSIZE; cpu_index++) {
        if (!CPU_ISSET(cpu_index, &counted_cpus)) continue;
        long instruction_count = MIN(duration_ns / 1000 * (cpu_index + 1), duration_ns);
        run_cpu(get_cpu_context(cpu_index), instruction_count, false);
        run_cpu(get_cpu_context(cpu_index), duration_ns - instruction_count, true);
    }
}
