/* Single-steps a task, and emulates rdpmc, the vDSO's clock and countdown loops. */
#include "internal.h"

static bool is_valid_rdpmc_index(uint32_t index) {
    if (index == RDPMC_METRICS) return cpu->core->metric_count;
    return index < cpu->core->general_count || (index ^ RDPMC_FIXED) < cpu->core->fixed_count;
}

bool emulate_rdpmc(struct task *task, struct user_regs_struct *regs) {
    uint32_t index = regs->rcx;
    if (!options.has_rdpmc || !is_valid_rdpmc_index(index)) return false;
    uint64_t value = 0x5a5a5a5a5a5a; /* An unassigned counter holds another task's count. */
    FOR_EACH_EVENT(event)
        if (event->target == task && is_on_counter(event) && get_rdpmc_index(event) == index)
            value = index == RDPMC_METRICS ? get_metrics_register() : (uint64_t)event->raw_count & COUNTER_MASK;
    regs->rax = (uint32_t)value;
    regs->rdx = value >> 32;
    regs->rip += 2;
    task->totals.rdpmc_count++;
    return true;
}

static long get_nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* A single-stepped vDSO would retry its seqlock, and would make every deadline expire. */
static bool emulate_clock_gettime(struct task *task, struct user_regs_struct *regs) {
    clockid_t clock = regs->rdi;
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW) return false;
    long real_time = get_nanoseconds(CLOCK_MONOTONIC);
    if (!task->clock_base) task->clock_base = real_time - task->totals.instructions;
    long time = task->clock_base + task->totals.instructions + (clock == CLOCK_MONOTONIC ? 0 : get_nanoseconds(clock) - real_time);
    write_memory(task, regs->rsi, &(struct timespec){time / NS_PER_SECOND, time % NS_PER_SECOND}, sizeof(struct timespec));
    read_memory(task, regs->rsp, &regs->rip, 8);
    regs->rsp += 8;
    regs->rax = 0;
    task->totals.clock_count++;
    return true;
}

uint64_t find_clock_gettime(pid_t tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", tid);
    FILE *auxv = fopen(path, "r");
    uint64_t entry[2] = {0};
    while (fread(entry, sizeof entry, 1, auxv) && entry[0] != AT_SYSINFO_EHDR) {}
    fclose(auxv);
    void *own_function = dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD), "__vdso_clock_gettime");
    return entry[1] + (uint64_t)own_function - getauxval(AT_SYSINFO_EHDR);
}

/* If `code` starts with "1: dec %r64; jnz 1b", retires its iterations at once, except for the last
 * one and those from the next interrupt on. Returns whether it changed `regs`. */
static bool skip_countdown_loop(struct task *task, struct user_regs_struct *regs, uint64_t code) {
    if ((code & 0xfffff8fffe) != 0xfb75c8ff48) return false;
    unsigned long long *registers[] = {&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx, &regs->rsp, &regs->rbp, &regs->rsi, &regs->rdi,
                                       &regs->r8,  &regs->r9,  &regs->r10, &regs->r11, &regs->r12, &regs->r13, &regs->r14, &regs->r15};
    unsigned long long *counter = registers[(code & 1) << 3 | (code >> 16 & 7)];
    long iteration_count = MIN(*counter - 1, (unsigned long)(get_interrupt_distance(task) - 1) / 2);
    if (task->injection_delay || !iteration_count) return false;
    *counter -= iteration_count;
    retire_instructions(task, 2 * iteration_count);
    return true;
}

static bool needs_stepping(struct task *task) {
    if (task->is_stepping_forced) return true;
    if (options.tick >= 0) return task->injection_delay;
    FOR_EACH_EVENT(event)
        if (is_enabled(event) && (covers_task(event, task) || event->target == get_cpu_context(task->cpu_index))) return true;
    return false;
}

void resume_task(struct task *task, struct user_regs_struct *regs, int signal) {
    bool needs_step = task->is_stepping = needs_stepping(task);
    if (!needs_step) task->clock_base = 0;
    needs_step &= !task->is_in_syscall;
    while (needs_step && !signal) {
        uint64_t code = ptrace(PTRACE_PEEKTEXT, task->tid, regs->rip, 0);
        uint16_t opcode = code;
        task->totals.locked_count += (opcode & 0xff) == LOCK_PREFIX;
        needs_step = opcode != SYSCALL;
        bool is_emulated = (opcode == RDPMC && emulate_rdpmc(task, regs))
                           || (regs->rip == task->clock_address && emulate_clock_gettime(task, regs));
        if (is_emulated || skip_countdown_loop(task, regs, code)) ptrace(PTRACE_SETREGS, task->tid, 0, regs);
        if (!is_emulated) break;
        retire_instruction(task);
    }
    task->step_address = needs_step ? regs->rip : 0;
    ptrace(needs_step ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, task->tid, 0, signal);
}
