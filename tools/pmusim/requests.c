/* Answers the requests of pmusim.h. */
#include "internal.h"

void apply_injection(struct task *task) {
    long argument = task->injection_argument;
    switch (task->injection) {
    case PMUSIM_ADVANCE: return retire_instructions(task, argument);
    case PMUSIM_RELOAD:
        FOR_EACH_EVENT(event) {
            if (event->target != task) continue;
            deactivate_event(event);
            event->period_left = argument;
        }
        return schedule_events(task);
    case PMUSIM_HIDE_INDEX: is_index_hidden = argument; break;
    case PMUSIM_RESERVE_COUNTERS: reserved_count = MIN(argument, cpu->core->general_count); break;
    case PMUSIM_RESCHEDULE: break;
    }
    task->switch_count++;
    rotate_groups(task);
}

static long inject_action(struct task *task, enum pmusim_action action, long argument, long delay) {
    if (action > PMUSIM_RESERVE_COUNTERS) return -EINVAL;
    task->injection = action;
    task->injection_argument = argument;
    task->injection_delay = delay;
    if (delay) return 0;
    if (action == PMUSIM_ADVANCE) task->pending_advance = retire_until_signal(task, argument);
    else apply_injection(task);
    return 0;
}

long handle_request(struct task *task, struct user_regs_struct *regs) {
    switch (regs->rdi) {
    case PMUSIM_SET_STEPPING: task->is_stepping_forced = regs->rsi; return 0;
    case PMUSIM_GET_TOTALS: return write_memory(task, regs->rsi, &task->totals, sizeof task->totals) ? 0 : -EFAULT;
    case PMUSIM_GET_WEIGHT: return get_weight(get_encoding(regs->rsi, regs->rdx));
    case PMUSIM_INJECT: return inject_action(task, regs->rsi, regs->rdx, regs->r10);
    case PMUSIM_GET_ATTR: {
        struct event *event = find_event(task, regs->rsi);
        if (!event) return -EBADF;
        return write_memory(task, regs->rdx, &event->attr, sizeof event->attr) ? 0 : -EFAULT;
    }
    }
    return -EINVAL;
}
