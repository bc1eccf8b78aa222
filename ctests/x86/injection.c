/* The kernel may change a counter between any two instructions. Each sweep makes it do so before every
 * instruction of a call in turn. With -t 0, only the instructions up to the injection are single-stepped.
 * pmusim: -w -t 0 -m 1 spr,icx,zen4 */
#include "simulator.h"
#include "stress.h"

enum operation { READ, ACCUM, RESET, STOP_START };

struct sweep {
    const char *names[3];
    bool is_multiplexed;
    bool reads_clock; /* The vDSO's clock follows the instructions only while they are single-stepped. */
    bool is_long;     /* Each action runs on one model, unless STRESS is "long". */
    enum operation operation;
    long tolerance; /* Bounds the skew between a formula's terms, or of scaling. 0 if counts are exact. */
};

/* Returns false if the operation ended before `delay` instructions. */
static bool check_injection(int set, const struct sweep *sweep, const long *weights, enum pmusim_action action, long argument, long delay) {
    enum operation operation = sweep->operation;
    long long first[ARRAY_LENGTH(sweep->names)] = {0}, second[ARRAY_LENGTH(sweep->names)] = {0};
    long begin = get_totals().instructions;
    ASSERT_OK(PAPI_reset(set));
    advance_counters(WORKLOAD);
    long operation_begin = get_totals().instructions;
    inject_action(action, argument, delay);
    if (operation == READ) ASSERT_OK(PAPI_read(set, first));
    if (operation == ACCUM) ASSERT_OK(PAPI_accum(set, first));
    if (operation == RESET) ASSERT_OK(PAPI_reset(set));
    if (operation == STOP_START) ASSERT_OK(PAPI_stop(set, first));
    if (operation == STOP_START) ASSERT_OK(PAPI_start(set));
    long length = get_totals().instructions - operation_begin;
    inject_action(PMUSIM_HIDE_INDEX, 0, 0);
    if (operation != READ) {
        advance_counters(WORKLOAD);
        ASSERT_OK(PAPI_read(set, second));
    }
    long workload = operation == READ || operation == RESET ? WORKLOAD : 2 * WORKLOAD;
    long overhead = get_totals().instructions - begin - (operation == READ ? 1 : 2) * WORKLOAD;
    for (int index = 0; index < ARRAY_LENGTH(sweep->names) && sweep->names[index]; index++) {
        long excess = first[index] + second[index] - workload * weights[index], margin = sweep->tolerance * (weights[index] + 1000) / 1000;
        if (excess < -margin || excess > overhead * weights[index] + margin)
            FAIL("%s: with action %d after %ld instructions, the excess is %ld, expected %ld to %ld", sweep->names[index], action, delay,
                 excess, -margin, overhead * weights[index] + margin);
    }
    return length >= delay;
}

static void run_sweep(struct sweep sweep) {
    bool includes_all = !sweep.is_long || select_iteration_count(false, true);
    const struct { enum pmusim_action action; long argument; bool is_included; } injections[] = {
        {PMUSIM_RESCHEDULE, 0, includes_all || is_model("spr")},
        {PMUSIM_RELOAD, 20, includes_all || is_model("icx")},
        {PMUSIM_HIDE_INDEX, 1, includes_all || is_model("zen4")}};
    long weights[ARRAY_LENGTH(sweep.names)];
    int name_count = 0;
    init_library();
    for (; name_count < ARRAY_LENGTH(sweep.names) && sweep.names[name_count]; name_count++) weights[name_count] = get_expected_weight(sweep.names[name_count]);
    int set = create_set(sweep.names, name_count, sweep.is_multiplexed);
    ASSERT_OK(PAPI_start(set));
    call_pmusim(PMUSIM_SET_STEPPING, sweep.reads_clock, 0, 0);
    for (int index = 0; index < ARRAY_LENGTH(injections); index++) {
        if (!injections[index].is_included) continue;
        long delay = 1;
        while (check_injection(set, &sweep, weights, injections[index].action, injections[index].argument, delay)) delay++;
        ASSERT_BETWEEN(delay, 50, LONG_MAX); /* No call is shorter, so the simulator was stepping. */
    }
}

#define TWO_COUNTERS {"PAPI_TOT_CYC", "PAPI_BR_INS"}

TEST(a_read_is_exact_at_every_instruction) { run_sweep((struct sweep){TWO_COUNTERS, .operation = READ}); }
TEST(an_accum_is_exact_at_every_instruction) { run_sweep((struct sweep){TWO_COUNTERS, .operation = ACCUM}); }
TEST(a_reset_is_exact_at_every_instruction) { run_sweep((struct sweep){TWO_COUNTERS, .operation = RESET}); }
TEST(a_stop_and_start_are_exact_at_every_instruction) { run_sweep((struct sweep){TWO_COUNTERS, .is_long = true, .operation = STOP_START}); }

TEST(derived_preset_read_is_correct_at_every_instruction) {
    run_sweep((struct sweep){{"PAPI_BR_PRC", "PAPI_BR_UCN"}, .tolerance = 1000000});
}

TEST(read_with_the_task_clock_is_correct_at_every_instruction) {
    run_sweep((struct sweep){{"PAPI_BR_INS", TASK_CLOCK}, .reads_clock = true, .is_long = true, .tolerance = 1000});
}

TEST(multiplexed_read_is_correct_at_every_instruction) {
    int free_count = is_model("zen4") ? 5 : 8; /* The general counters that the watchdog leaves. */
    inject_action(PMUSIM_RESERVE_COUNTERS, free_count - 2, 0);
    run_sweep((struct sweep){{"PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_BR_CN"}, .is_multiplexed = true, .is_long = true, .tolerance = 1000000});
}

/* The control: without it, the sweeps could pass because the injections have no effect. */
TEST(the_injections_break_a_reader_that_ignores_the_seqlock) {
    volatile struct perf_event_mmap_page *page = map_event(open_event(RAW_ATTR(0x1c4), -1), 0);
    for (enum pmusim_action action = PMUSIM_RESCHEDULE; action <= PMUSIM_RELOAD; action++) {
        int torn_count = 0;
        for (long delay = 1; delay < 20; delay++) {
            inject_action(action, 1L << (20 + delay), delay);
            long offset = page->offset, count = offset + ((long)(__builtin_ia32_rdpmc(page->index - 1) << 16) >> 16);
            torn_count += count < 0 || count > WORKLOAD / 5;
        }
        ASSERT_BETWEEN(torn_count, 1, 19);
    }
}
