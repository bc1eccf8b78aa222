/* A workload with a known instruction count. */
#ifndef LOOP_H
#define LOOP_H

/* Executes two instructions per iteration. */
static void __attribute__((noinline)) execute_loop_instructions(long iteration_count) {
#ifdef __x86_64__
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(iteration_count) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(iteration_count) : : "cc");
#endif
}

#ifdef __x86_64__
#include "../../tools/pmusim/pmusim.h"

/* Under `pmusim -t 0` only stepped code counts. The simulator recognizes this loop, so it takes little time. */
static inline void run_loop(long iteration_count) {
    static int is_simulated = 1; /* Until the first request fails. */
    if (is_simulated) is_simulated = call_pmusim(PMUSIM_SET_STEPPING, 1, 0, 0) == 0;
    execute_loop_instructions(iteration_count);
    if (is_simulated) call_pmusim(PMUSIM_SET_STEPPING, 0, 0, 0);
}
#else
static inline void run_loop(long iteration_count) {
    execute_loop_instructions(iteration_count);
}
#endif

#endif
