/* One library supports programs built against PAPI 5.4 to 7.3. The constants here are those of each
 * release's own header; only the 7.2 row matches papi.h. */
#include "event_sets.h"
#include <stddef.h>

enum { GUARD_BYTE = 0xa5, SHORT_INFO_SIZE = 6680, LONG_INFO_SIZE = 23068 };
enum { V5_4 = 0x05040000, V6_0 = 0x06000000, V7_0 = 0x07000000, V7_2 = 0x07020000, V7_3 = 0x07030000 };

/* The offsets in PAPI_component_info_t, and the other ABI constants, of a family of releases. */
static const struct family {
    int reason_length, disabled, index, pmu_names, flags;
    int event_info_size, enum_avail, enum_branch, enum_umasks, l1_dcm_type, end_of_presets;
} FAMILY_5_4 = {128, 640, 644, 688, 1040, SHORT_INFO_SIZE, 2, 6, 15, 0x600, PAPI_ENOEVNT},
  FAMILY_7_0 = {1024, 1536, 1544, 1592, 2264, SHORT_INFO_SIZE, 2, 6, 15, 0x600, PAPI_ENOEVNT},
  FAMILY_7_2 = {1024, 1536, 2572, 2616, 3288, LONG_INFO_SIZE, 3, 7, 18, 0xc00, PAPI_EINVAL};

static const struct release {
    int version, error_count, preset_count;
    const struct family *family;
} releases[] = {
    {V5_4, 25, 108, &FAMILY_5_4}, {0x05050000, 25, 108, &FAMILY_5_4}, {0x05060000, 25, 108, &FAMILY_5_4}, {0x05070000, 26, 108, &FAMILY_5_4},
    {V6_0, 26, 108, &FAMILY_5_4}, {V7_0, 28, 108, &FAMILY_7_0},       {0x07010000, 28, 108, &FAMILY_7_0}, {V7_2, 29, 108, &FAMILY_7_2},
    {V7_3, 29, 110, &FAMILY_7_2},
};

static void init_with_version(int version) {
    ASSERT_EQ(PAPI_library_init(version), version);
}

/* Defines a test that runs once for each release, in a child process. */
#define FOR_EACH_RELEASE(function) \
    static void function##_in(const struct release *release); \
    TEST(function) { run_for_each_release(function##_in); } \
    static void function##_in(const struct release *release)

static void run_for_each_release(void (*test)(const struct release *)) {
    use_software_presets();
    for (int index = 0; index < ARRAY_LENGTH(releases); index++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            test(&releases[index]);
            _exit(0);
        }
        if (waitpid(child, &status, 0) != child || status) FAIL("in release %#x", releases[index].version);
    }
}

static int read_int_at(const void *base, int offset) {
    return *(const int *)((const char *)base + offset);
}

static union { PAPI_event_info_t info; unsigned char bytes[LONG_INFO_SIZE + 4096]; } guarded_info;

/* Returns how many bytes of `guarded_info` PAPI_get_event_info writes. */
static int measure_event_info_size(int code) {
    int end = sizeof guarded_info;
    memset(&guarded_info, GUARD_BYTE, sizeof guarded_info);
    ASSERT_OK(PAPI_get_event_info(code, &guarded_info.info));
    while (guarded_info.bytes[end - 1] == GUARD_BYTE) end--;
    return end;
}

FOR_EACH_RELEASE(init_returns_the_callers_version_and_counting_works) {
    int set = PAPI_NULL;
    long long faults;
    init_with_version(release->version);
    ASSERT_EQ(PAPI_get_opt(PAPI_LIB_VERSION, NULL), release->version);
    ASSERT_OK(PAPI_create_eventset(&set));
    ASSERT_OK(PAPI_add_event(set, PAPI_TOT_INS));
    ASSERT_OK(PAPI_start(set));
    touch_pages(1000);
    ASSERT_OK(PAPI_stop(set, &faults));
    ASSERT_BETWEEN(faults, 1000, 1050);
}

TEST(unsupported_versions_are_rejected_with_the_supported_range) {
    int unsupported_versions[] = {0, -1, 7, 0x04040000, 0x05030000, 0x05080000, 0x06010000, 0x07040000, 0x08000000, V7_2 + 1};
    for (int index = 0; index < ARRAY_LENGTH(unsupported_versions); index++) {
        ASSERT_ERROR(PAPI_library_init(unsupported_versions[index]), PAPI_EINVAL, "5.4", "7.3");
        ASSERT_EQ(PAPI_is_initialized(), PAPI_NOT_INITED);
    }
    init_with_version(V7_2);
    ASSERT_ERROR(PAPI_library_init(0x05030000), PAPI_EINVAL, "5.3", "PAPI_VER_CURRENT");
    ASSERT_EQ(PAPI_get_opt(PAPI_LIB_VERSION, NULL), V7_2);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), LONG_INFO_SIZE);
}

FOR_EACH_RELEASE(event_info_has_the_callers_struct_size) {
    init_with_version(release->version);
    ASSERT_EQ(measure_event_info_size(get_event_code(PAGE_FAULTS)), release->family->event_info_size);
    ASSERT_EQ(measure_event_info_size(PAPI_FP_OPS), release->family->event_info_size);
    ASSERT(!strcmp(guarded_info.info.symbol, "PAPI_FP_OPS") && guarded_info.info.count == 2);
    measure_event_info_size(PAPI_L1_DCM);
    ASSERT_EQ(guarded_info.info.event_type, release->family->l1_dcm_type);
}

FOR_EACH_RELEASE(component_info_has_the_callers_layout) {
    const struct family *family = release->family;
    PAPI_option_t option;
    init_with_version(release->version);
    const char *info = (const char *)PAPI_get_component_info(0);
    ASSERT_OK(PAPI_get_opt(PAPI_COMPONENTINFO, &option));
    ASSERT(info == (const char *)option.cmp_info && !strcmp(info, "perf_event"));
    ASSERT_EQ(read_int_at(info, family->disabled), PAPI_OK);
    int expected_fields[] = {0, PAPI_num_hwctrs(), PAPI_get_opt(PAPI_MAX_MPX_CTRS, NULL), 4};
    ASSERT(!memcmp(info + family->index, expected_fields, sizeof expected_fields));
    ASSERT_EQ(read_int_at(info, family->index + 20), PAPI_DOM_USER);
    ASSERT_EQ(read_int_at(info, family->index + 36), SIGRTMIN + 2);
    if (family != &FAMILY_5_4) ASSERT_EQ(read_int_at(info, family->index - 4), 1);
    char *const *pmu = (char *const *)(info + family->pmu_names);
    while (*pmu && strcmp(*pmu, "perf")) pmu++;
    ASSERT(*pmu);
    int multiplex_attach_and_inherit = 1 << 4 | 1 << 8 | 1 << 12;
    ASSERT_EQ(read_int_at(info, family->flags) & multiplex_attach_and_inherit, multiplex_attach_and_inherit);
    ASSERT_EQ(read_int_at(info, family->flags) >> 13, 0);
    int last_index = PAPI_num_components() - 1;
    ASSERT_EQ(read_int_at(PAPI_get_component_info(last_index), family->index), last_index);
}

FOR_EACH_RELEASE(errors_stay_in_the_callers_range) {
    int set = PAPI_NULL, disabled = release->error_count > -PAPI_ECMP_DISABLED ? PAPI_ECMP_DISABLED : PAPI_ENOCMP;
    unsetenv("PAPI_CSV_EVENT_FILE");
    ASSERT_OK(PAPI_disable_component(0));
    init_with_version(release->version);
    for (int code = 0; code > -40; code--) ASSERT_EQ(PAPI_strerror(code) != NULL, code > -release->error_count);
    const char *info = (const char *)PAPI_get_component_info(0);
    ASSERT_EQ(read_int_at(info, release->family->disabled), disabled);
    ASSERT_BETWEEN(strlen(info + 512), 1, release->family->reason_length - 1);
    int code = PAPI_NATIVE_MASK;
    ASSERT_EQ(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0), disabled);
    ASSERT_OK(PAPI_create_eventset(&set));
    ASSERT_EQ(PAPI_add_named_event(set, "perf_event:::" PAGE_FAULTS), disabled);
}

FOR_EACH_RELEASE(preset_enumeration_ends_at_the_callers_last_preset) {
    int code = PAPI_PRESET_MASK, listed_count = 1, status;
    init_with_version(release->version);
    ASSERT_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    while ((status = PAPI_enum_event(&code, PAPI_ENUM_EVENTS)) == PAPI_OK) listed_count++;
    ASSERT_EQ(listed_count, release->preset_count);
    ASSERT_EQ(status, release->family->end_of_presets);
}

FOR_EACH_RELEASE(preset_of_7_3_is_hidden_from_older_callers) {
    int code = PAPI_PRESET_MASK, is_known = release->preset_count == 110;
    setenv("PAPI_CSV_EVENT_FILE", create_temp_file("CPU,perf\nPRESET,PAPI_HP_OPS,NOT_DERIVED," PAGE_FAULTS "\n"), 1);
    init_with_version(release->version);
    ASSERT_EQ(PAPI_enum_event(&code, release->family->enum_avail) == PAPI_OK, is_known);
    ASSERT_EQ(read_int_at(PAPI_get_component_info(0), release->family->index + 12), is_known);
}

FOR_EACH_RELEASE(enum_modifiers_use_the_callers_constants) {
    int available[] = {PAPI_TOT_INS, PAPI_FP_INS, PAPI_TOT_CYC, PAPI_FP_OPS}, code = PAPI_L1_DCM;
    char name[PAPI_MAX_STR_LEN];
    init_with_version(release->version);
    for (int index = 0; index < ARRAY_LENGTH(available); index++) {
        ASSERT_OK(PAPI_enum_event(&code, release->family->enum_avail));
        ASSERT_EQ(code, available[index]);
    }
    ASSERT_EQ(PAPI_enum_event(&code, release->family->enum_avail), release->family->end_of_presets);
    code = PAPI_L1_DCM;
    ASSERT_OK(PAPI_enum_cmp_event(&code, release->family->enum_branch, 0));
    ASSERT_OK(PAPI_event_code_to_name(code, name));
    ASSERT(!strncmp(name, "PAPI_BR", 7));

    code = PAPI_NATIVE_MASK;
    ASSERT_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    int first = code, status;
    ASSERT_OK(PAPI_event_code_to_name(code, name));
    ASSERT_OK(PAPI_enum_cmp_event(&code, release->family->enum_umasks, 0));
    measure_event_info_size(code);
    ASSERT(strstr(guarded_info.info.symbol, name) && guarded_info.info.symbol[strlen(name)] == ':');
    while ((status = PAPI_enum_event(&code, release->family->enum_umasks)) == PAPI_OK) {}
    ASSERT_EQ(status, PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_enum_event(&first, release->family->enum_umasks + 8), PAPI_EINVAL);
    while ((status = PAPI_enum_event(&first, PAPI_ENUM_EVENTS)) == PAPI_OK) {}
    ASSERT_EQ(status, PAPI_ENOEVNT);
}

TEST(event_info_stays_short_after_a_newer_version_initializes) {
    init_with_version(V7_0);
    init_with_version(V7_3);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), SHORT_INFO_SIZE);
    PAPI_shutdown();
    init_with_version(V7_3);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), SHORT_INFO_SIZE);
}

TEST(event_info_becomes_short_after_an_older_version_initializes) {
    init_with_version(V7_2);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), LONG_INFO_SIZE);
    init_with_version(V6_0);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), SHORT_INFO_SIZE);
}

TEST(each_caller_keeps_its_component_info_and_its_event_sets) {
    int set = CREATE_SET(PAGE_FAULTS);
    long long faults;
    const PAPI_component_info_t *new_info = PAPI_get_component_info(0);
    ASSERT_OK(PAPI_start(set));
    init_with_version(V6_0);
    const void *old_info = PAPI_get_component_info(0);
    touch_pages(1000);
    init_with_version(V7_2);
    ASSERT(PAPI_get_component_info(0) == new_info);
    ASSERT_EQ(new_info->num_cntrs, PAPI_num_hwctrs());
    ASSERT_EQ(read_int_at(old_info, FAMILY_5_4.index + 4), PAPI_num_hwctrs());
    ASSERT_OK(PAPI_stop(set, &faults));
    ASSERT_BETWEEN(faults, 1000, 1100);
}

/* A caller with a longer struct reads past the end of a shorter one. */
TEST(old_component_info_is_zero_padded_to_the_longest_layout) {
    init_with_version(V7_2);
    init_with_version(V6_0);
    const char *info = (const char *)PAPI_get_component_info(0);
    for (size_t offset = FAMILY_5_4.flags + 8; offset < sizeof(PAPI_component_info_t); offset++) ASSERT_EQ(info[offset], 0);
}

TEST(event_info_is_short_until_a_version_is_passed) {
    ASSERT_BETWEEN(PAPI_num_counters(), 1, 1000);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), SHORT_INFO_SIZE);
    ASSERT_EQ(PAPI_get_component_info(0)->num_cntrs, PAPI_num_hwctrs());
    init_with_version(V7_2);
    ASSERT_EQ(measure_event_info_size(PAPI_TOT_CYC), LONG_INFO_SIZE);
}

FOR_EACH_RELEASE(ipc_returns_totals_in_papi_5_and_deltas_later) {
    float unused;
    long long count;
    init_with_version(release->version);
    for (int call = 0; call < 3; call++) {
        touch_pages(500);
        ASSERT_OK(PAPI_ipc(&unused, &unused, &count, &unused));
    }
    int expected = release->version < V6_0 ? 1000 : 500;
    ASSERT_BETWEEN(count, expected, expected + 50);
}
