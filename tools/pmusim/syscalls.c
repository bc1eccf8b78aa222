/* Dispatches system calls: emulates those on events, and observes the others. */
#include "internal.h"

static void emulate_result(struct task *task, long result) {
    task->is_emulated = true;
    task->syscall_result = result;
}

/* Turns an accepted perf_event_open into a memfd_create. Other PMUs' events are left to the real kernel. */
static void enter_open(struct task *task, struct user_regs_struct *regs) {
    struct event event = {.cpu_index = regs->rdx};
    struct perf_event_attr *attr = &event.attr;
    if (!read_memory(task, regs->rdi, attr, PERF_ATTR_SIZE_VER0) || attr->type > PERF_TYPE_RAW || attr->type == PERF_TYPE_TRACEPOINT) return;
    long result = read_memory(task, regs->rdi, attr, MIN(attr->size, sizeof *attr)) ? validate_open(task, &event, regs->rsi, regs->r10) : -EFAULT;
    if (result) return emulate_result(task, result);
    *(task->opening = malloc(sizeof event)) = event;
    regs->orig_rax = SYS_memfd_create; /* attr.type, at rdi, is a NUL-terminated name. */
    regs->rsi = regs->r8 & PERF_FLAG_FD_CLOEXEC ? MFD_CLOEXEC : 0;
}

static void enter_descriptor_call(struct task *task, struct user_regs_struct *regs) {
    struct event *event = find_event(task, regs->orig_rax == SYS_mmap ? regs->r8 : regs->rdi);
    long result;
    if (!event) return;
    switch (regs->orig_rax) {
    case SYS_read: return emulate_result(task, read_event(task, event, regs->rsi, regs->rdx));
    case SYS_write: return emulate_result(task, -EINVAL);
    case SYS_ioctl: return emulate_result(task, control_event(task, event, regs->rsi, regs->rdx));
    case SYS_fcntl: return track_fcntl(task, event, regs->rdi, regs->rsi, regs->rdx);
    case SYS_mmap: if ((result = map_event(event, regs->rsi, regs->rdx))) emulate_result(task, result);
    }
}

static void enter_kernel_call(struct task *task, struct user_regs_struct *regs) {
    task->totals.syscall_count++;
    release_closed_events();
    switch (regs->orig_rax) {
    case SYS_perf_event_open: return enter_open(task, regs);
    case SYS_read: case SYS_write: case SYS_ioctl: case SYS_fcntl: case SYS_mmap: return enter_descriptor_call(task, regs);
    case SYS_prctl:
        if ((int)regs->rdi == PR_TASK_PERF_EVENTS_ENABLE) control_opened_events(task, PERF_EVENT_IOC_ENABLE);
        if ((int)regs->rdi == PR_TASK_PERF_EVENTS_DISABLE) control_opened_events(task, PERF_EVENT_IOC_DISABLE);
    }
}

static bool needs_task_state(void) {
    FOR_EACH_EVENT(event) if (event->cpu_index >= 0 || is_page_faults(event)) return true;
    return false;
}

void enter_syscall(struct task *task, struct user_regs_struct *regs) {
    bool is_request = regs->orig_rax == PMUSIM_SYSCALL;
    task->entry = *regs;
    task->is_emulated = false;
    if (needs_task_state()) refresh_task(task);
    if (task->is_stepping || !is_request) retire_instruction(task);
    if (is_request) emulate_result(task, handle_request(task, regs));
    else enter_kernel_call(task, regs);
    if (task->is_emulated) regs->orig_rax = -1;
    if (task->is_emulated || task->opening) ptrace(PTRACE_SETREGS, task->tid, 0, regs);
}

/* Only a relative sleep that ran to its end has a known duration. */
static void finish_sleep(struct task *task, uint64_t duration_address, bool is_duration_known) {
    struct timespec duration;
    if (is_duration_known && read_memory(task, duration_address, &duration, sizeof duration))
        run_background_load(duration.tv_sec * NS_PER_SECOND + duration.tv_nsec);
    switch_task(task);
}

static void finish_real_call(struct task *task, long result) {
    struct user_regs_struct *entry = &task->entry;
    /* The call may have blocked, so the clock jumps and the pages show a context switch. */
    task->clock_base = 0;
    FOR_EACH_EVENT(event) if (event->target == task && event->is_active) event->page->lock += 2;
    switch (entry->orig_rax) {
    case SYS_mmap: if (entry->rdx & PROT_EXEC) patch_cpuid(task, result, entry); break;
    case SYS_nanosleep: return finish_sleep(task, entry->rdi, !result);
    case SYS_clock_nanosleep: return finish_sleep(task, entry->rdx, !result && !(entry->rsi & TIMER_ABSTIME));
    case SYS_sched_yield: return switch_task(task);
    case SYS_sched_setaffinity: return refresh_task(task);
    case SYS_uname:
        if (!result) write_memory(task, entry->rdi + offsetof(struct utsname, release), options.kernel_release, strlen(options.kernel_release) + 1);
    }
}

/* Makes the task repeat its PMUSIM_ADVANCE for the remaining instructions, after the signal's handler. */
static void restart_advance(struct task *task, struct user_regs_struct *regs) {
    regs->rip -= 2;
    regs->rax = PMUSIM_SYSCALL;
    regs->rdx = task->pending_advance - task->is_stepping; /* The repeated `syscall` is one of them. */
    task->pending_advance = 0;
}

void exit_syscall(struct task *task, struct user_regs_struct *regs) {
    if (task->opening) {
        if ((long)regs->rax >= 0) install_event(task, task->opening, regs->rax);
        else free(task->opening);
        task->opening = NULL;
        regs->rsi = task->entry.rsi;
    } else if (task->pending_advance) {
        restart_advance(task, regs);
    } else if (task->is_emulated) {
        regs->rax = task->syscall_result;
    } else {
        return finish_real_call(task, regs->rax);
    }
    ptrace(PTRACE_SETREGS, task->tid, 0, regs);
}
