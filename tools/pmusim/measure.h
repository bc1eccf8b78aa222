/* Counts what a statement executes under pmusim. */
#ifndef PMUSIM_MEASURE_H
#define PMUSIM_MEASURE_H

#include <limits.h>

#include "pmusim.h"

#define MEASURE_ITERATION_COUNT 4

/* Evaluates to the struct pmusim_totals of the run of the statements that has the fewest instructions.
 * They are user instructions, and include argument setup and the jump through the PLT. */
#define MEASURE_TOTALS(...) ({ \
        struct pmusim_totals measured_ = MEASURE_WITH_MARKERS(__VA_ARGS__); \
        measured_.instructions -= MEASURE_WITH_MARKERS().instructions; \
        measured_; \
    })

#define MEASURE_WITH_MARKERS(...) ({ \
        static struct pmusim_totals before_, after_; \
        struct pmusim_totals minimum_ = {.instructions = LONG_MAX}; \
        call_pmusim(PMUSIM_SET_STEPPING, 1, 0, 0); \
        for (int iteration_ = 0; iteration_ < MEASURE_ITERATION_COUNT; iteration_++) { \
            call_pmusim(PMUSIM_GET_TOTALS, (long)&before_, 0, 0); \
            __VA_ARGS__; \
            call_pmusim(PMUSIM_GET_TOTALS, (long)&after_, 0, 0); \
            keep_minimum_totals(&minimum_, &before_, &after_); \
        } \
        call_pmusim(PMUSIM_SET_STEPPING, 0, 0, 0); \
        minimum_; \
    })

static inline void keep_minimum_totals(struct pmusim_totals *minimum, const struct pmusim_totals *before,
                                       const struct pmusim_totals *after) {
    if (after->instructions - before->instructions >= minimum->instructions) return;
    *minimum = (struct pmusim_totals){after->instructions - before->instructions, after->rdpmc_count - before->rdpmc_count,
                                      after->syscall_count - before->syscall_count, after->clock_count - before->clock_count,
                                      after->locked_count - before->locked_count};
}

#endif
