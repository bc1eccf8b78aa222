/* Arm big.LITTLE on fake PMUs. This checks which events are opened; ctests/components/hybrid.c checks the counts. */
#include "fake_pmus.h"

enum { LITTLE = FIRST_FAKE_TYPE, BIG };

static int is_opened_on_both_pmus(const char *name, unsigned long long little_config, unsigned long long big_config) {
    CREATE_SET(name);
    struct open_call first = open_calls[open_call_count - 2], second = get_last_open_call();
    return first.attr.type == LITTLE && first.attr.config == little_config && second.attr.type == BIG && second.attr.config == big_config;
}

TEST(each_core_type_uses_the_table_of_its_part_number) {
    if (!getenv("PMU_IS_EMULATED")) SKIP("needs the emulated Cortex-A53");
    hide_real_pmus();
    ASSERT(mount_tmpfs("/sys/devices/system/cpu"));
    write_file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd034\n");
    write_file("/sys/devices/system/cpu/cpu1/regs/identification/midr_el1", "0x00000000410fd083\n");
    add_core_pmu("armv8_cortex_a53", LITTLE, 0);
    add_core_pmu("armv8_cortex_a72", BIG, 1);
    /* The guest has one CPU. */
    fake_pmus[BIG].cpu = 0;
    init_library();
    ASSERT(is_opened_on_both_pmus("PAPI_TOT_CYC", 0x11, 0x11));
    ASSERT(is_opened_on_both_pmus("PAPI_LD_INS", 0x06, 0x70));
}
