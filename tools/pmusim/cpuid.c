/* Makes cpuid in a shared libpfm report the simulated model. */
#include "internal.h"

enum { MAX_CPUID_COUNT = 1024 };

static uint64_t cpuid_addresses[MAX_CPUID_COUNT], cpuid_count;

/* Replaces each cpuid in a new executable mapping of libpfm with ud2, which has the same length. */
void patch_cpuid(struct task *task, uint64_t address, struct user_regs_struct *entry) {
    uint64_t size = entry->rsi, fd = entry->r8, offset = entry->r9;
    char text[4096] = "";
    if (readlink(format_fd_path(task, fd), text, sizeof text - 1) < 0 || !strstr(text, "/libpfm.")) return;
    snprintf(text, sizeof text, "objdump -d %s | grep -w 'cpuid *$'", format_fd_path(task, fd));
    FILE *listing = popen(text, "r");
    while (fgets(text, sizeof text, listing)) {
        uint64_t position = strtoull(text, NULL, 16) - offset;
        long word = ptrace(PTRACE_PEEKTEXT, task->tid, address + position, 0);
        if (position >= size || (uint16_t)word != CPUID) continue;
        ptrace(PTRACE_POKETEXT, task->tid, address + position, word ^ CPUID ^ UD2);
        cpuid_addresses[cpuid_count++ % MAX_CPUID_COUNT] = address + position;
    }
    if (pclose(listing)) errx(SIMULATOR_FAILURE, "objdump found no cpuid instruction in libpfm; install binutils");
}

bool emulate_cpuid(struct user_regs_struct *regs) {
    if (!memmem(cpuid_addresses, sizeof cpuid_addresses, &regs->rip, sizeof regs->rip)) return false;
    uint32_t leaf = regs->rax, eax, ebx, ecx, edx, vendor[3], base_family = is_intel() ? 6 : 15;
    __cpuid_count(leaf, regs->rcx, eax, ebx, ecx, edx);
    memcpy(vendor, get_vendor(), sizeof vendor);
    if (leaf == 0) ebx = vendor[0], edx = vendor[1], ecx = vendor[2];
    if (leaf == 1) eax = (cpu->family - base_family) << 20 | cpu->number >> 4 << 16 | base_family << 8 | (cpu->number & 15) << 4 | 1;
    regs->rax = eax, regs->rbx = ebx, regs->rcx = ecx, regs->rdx = edx;
    regs->rip += 2;
    return true;
}
