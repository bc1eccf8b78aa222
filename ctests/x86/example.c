/* The main example, on matrices small enough to single-step, against the simulator's own count.
 * pmusim: -w spr,icx,zen4 */
#include "simulator.h"

#define N 16
#define main run_example
#include "../../examples/matmul.c"
#undef main

enum { MAX_CALL_OVERHEAD = 2000 }; /* The instructions of PAPI_start and PAPI_stop that a set counts. */

/* Through a pointer, as the example calls it. */
static long count_instructions(void (*volatile function)(void)) {
    call_pmusim(PMUSIM_SET_STEPPING, 1, 0, 0);
    long before = get_totals().instructions;
    function();
    long count = get_totals().instructions - before;
    call_pmusim(PMUSIM_SET_STEPPING, 0, 0, 0);
    return count;
}

TEST(the_example_prints_the_counts_of_its_four_presets) {
    const char *presets[] = {"PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_BR_MSP"};
    char output[2000] = "";
    FILE *original_stdout = stdout;
    stdout = fmemopen(output, sizeof output, "w");
    int status = run_example();
    fclose(stdout);
    stdout = original_stdout;
    ASSERT_EQ(status, 0);
    long expected[] = {count_instructions(multiply_naive), count_instructions(multiply_blocked)};
    init_library();
    for (int index = 0; index < ARRAY_LENGTH(presets); index++) {
        long counts[2], weight = get_expected_weight(presets[index]);
        const char *row = strstr(output, presets[index]);
        if (!row || sscanf(row, "%*s %ld %ld", &counts[0], &counts[1]) != 2) FAIL("no row for %s in:\n%s", presets[index], output);
        for (int column = 0; column < 2; column++) {
            ASSERT_EQ(counts[column] % weight, 0);
            ASSERT_BETWEEN(counts[column] / weight, expected[column], expected[column] + MAX_CALL_OVERHEAD);
        }
    }
}
