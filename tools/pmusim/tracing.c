/* The ptrace loop. */
#include "internal.h"

/* Returns the signal to deliver to the task, or 0. */
static int handle_signal(struct task *task, struct user_regs_struct *regs, int signal) {
    if (signal == SIGTRAP && task->step_address) {
        if (regs->rip != task->step_address) retire_instruction(task); /* A rep prefix traps on each iteration. */
        return 0;
    }
    translate_overflow_signal(task);
    long word = ptrace(PTRACE_PEEKTEXT, task->tid, regs->rip, 0);
    uint16_t opcode = word;
    if (options.uses_rdtsc && signal == SIGSEGV && opcode == RDPMC)
        return ptrace(PTRACE_POKETEXT, task->tid, regs->rip, word ^ RDPMC ^ RDTSC) ? signal : 0;
    if (!(signal == SIGSEGV && opcode == RDPMC && emulate_rdpmc(task, regs))
        && !(signal == SIGILL && opcode == UD2 && emulate_cpuid(regs)))
        return signal;
    ptrace(PTRACE_SETREGS, task->tid, 0, regs);
    retire_instruction(task);
    return 0;
}

/* `status` is 0 for a task's first stop. */
static void handle_stop(struct task *task, int status) {
    struct user_regs_struct regs;
    if (ptrace(PTRACE_GETREGS, task->tid, 0, &regs)) return;
    task->address = regs.rip;
    int signal = 0, ptrace_event = status >> 16;
    if (WSTOPSIG(status) == (SIGTRAP | 0x80)) {
        task->is_in_syscall = !task->is_in_syscall;
        (task->is_in_syscall ? enter_syscall : exit_syscall)(task, &regs);
    } else if (ptrace_event == PTRACE_EVENT_EXEC) {
        task->clock_address = find_clock_gettime(task->tid);
        apply_exec(task);
    } else if (ptrace_event) {
        unsigned long tid;
        ptrace(PTRACE_GETEVENTMSG, task->tid, 0, &tid);
        /* trace_tasks discards the child's first stop if it comes before this event. */
        if (ptrace(PTRACE_GETSIGINFO, tid, 0, &(siginfo_t){0})) waitpid(tid, NULL, __WALL);
        handle_stop(add_task(tid, task), 0);
    } else if (status) {
        signal = handle_signal(task, &regs, WSTOPSIG(status));
    }
    resume_task(task, &regs, signal);
}

int trace_tasks(pid_t root) {
    int status, exit_code = SIMULATOR_FAILURE;
    waitpid(root, &status, 0);
    if (ptrace(PTRACE_SETOPTIONS, root, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE
               | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL))
        err(SIMULATOR_FAILURE, "cannot trace process %d", root);
    handle_stop(add_task(root, NULL), 0);
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        struct task *task = find_task(tid);
        if (task && WIFSTOPPED(status)) handle_stop(task, status);
        if (!task || WIFSTOPPED(status)) continue;
        task->tid = -1 - task->tid; /* Events and children still refer to the struct. */
        if (tid == root) exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return exit_code;
}
