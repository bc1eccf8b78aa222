/* Alternative formulas on a hybrid CPU. Each event of the fake PMUs counts page faults. */
#include "fake_pmus.h"

enum { ALDER_LAKE = 151, PAGE_COUNT = 500, MAX_EXTRA_FAULTS = 40 };

TEST(the_presets_of_one_core_type_share_counters) {
    /* The sum of the factors in each formula. The first formula of PAPI_FP_OPS would give 15. */
    const long factors[] = {20, 7, 13};
    long long values[3];
    pin_to_cpu(1);
    pin_to_cpu(0);
    hide_real_pmus();
    mount_intel_cpuinfo(ALDER_LAKE);
    add_core_pmu("cpu_core", PERF_TYPE_RAW, 0);
    add_core_pmu("cpu_atom", FIRST_FAKE_TYPE, 1);
    fake_pmus[PERF_TYPE_RAW].max_group_size = 7;
    int set = CREATE_SET("PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS");
    ASSERT_OK(PAPI_start(set));
    touch_pages(PAGE_COUNT);
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < ARRAY_LENGTH(values); index++)
        ASSERT_BETWEEN(values[index], factors[index] * PAGE_COUNT, factors[index] * (PAGE_COUNT + MAX_EXTRA_FAULTS));
}
