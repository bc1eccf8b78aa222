/* Every available preset counts what its formula gives for libpfm's encodings of its terms.
 * pmusim: -w -t 0 spr,icx,zen4 */
#include "simulator.h"

TEST(every_available_preset_counts_its_formula) {
    int code = PAPI_PRESET_MASK, preset_count = 0;
    init_library();
    ASSERT_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    do {
        char buffer[PAPI_MAX_STR_LEN];
        const char *name = buffer;
        if (PAPI_query_event(code) != PAPI_OK) continue;
        ASSERT_OK(PAPI_event_code_to_name(code, buffer));
        if (get_expected_weight(name) < 0) {
            printf("skip %s: the reference libpfm rejects one of its terms\n", name);
            continue;
        }
        int set = create_set(&name, 1, false);
        check_workload(set, &name, 1, 0, WORKLOAD);
        destroy_set(set);
        preset_count++;
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    ASSERT_BETWEEN(preset_count, 40, PAPI_MAX_PRESET_EVENTS);
}
