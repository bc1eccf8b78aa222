/* Event sets choose among the formulas of a preset. The expected values come from data/cpus/.
 *
 * pmusim: -w -t 0 spr,icx,zen4 */
#include "simulator.h"

#include <libgen.h>

enum { MAX_TERM_COUNT = 8, MAX_ROW_COUNT = 512, INSTRUCTION_COUNT = 1000 };

static struct table_event { char *name; long config; } table_events[MAX_ROW_COUNT];
static struct formula { char *preset, *text; bool is_alternative; } formulas[MAX_ROW_COUNT];
static int table_event_count, formula_count;

static void remove_formulas(const char *preset) {
    for (int index = 0; index < formula_count; index++)
        if (!strcmp(formulas[index].preset, preset)) formulas[index].preset = "";
}

static void read_table(const char *name) {
    char *path, line[1024], *rest;
    ASSERT(asprintf(&path, "%s/../../data/cpus/%s.txt", dirname(strdup(__FILE__)), name) > 0);
    FILE *file = fopen(path, "r");
    if (!file) FAIL("cannot open %s; run this test from the directory in which it was compiled", path);
    while (fgets(line, sizeof line, file)) {
        char *keyword = strtok_r(strdup(line), " \n", &rest), *subject = strtok_r(NULL, " \n", &rest);
        if (!subject) continue;
        bool is_alternative = !strcmp(keyword, "alternative"), is_preset = !strcmp(keyword, "preset");
        if (!strcmp(keyword, "like")) read_table(subject);
        if (!strcmp(keyword, "event")) table_events[table_event_count++] = (struct table_event){subject, strtol(rest, NULL, 0)};
        if (is_preset) remove_formulas(subject);
        if (is_preset || is_alternative) formulas[formula_count++] = (struct formula){subject, rest + 1, is_alternative};
        for (; subject && !strcmp(keyword, "without"); subject = strtok_r(NULL, " \n", &rest)) remove_formulas(subject);
    }
    fclose(file);
}

static void read_model_table(void) {
    read_table(is_model("icx") ? "icl" : is_model("emr") || is_model("gnr") ? "spr" : getenv("PMUSIM_MODEL"));
}

/* Returns the increment per instruction of a sum such as "A - 2 * B", and stores its events in `terms`. */
static long evaluate_formula(const char *text, const char *terms[MAX_TERM_COUNT + 1]) {
    long sum = 0, factor = 1;
    char *rest;
    for (char *token = strtok_r(strdup(text), " \n", &rest); token; token = strtok_r(NULL, " \n", &rest)) {
        int index = table_event_count - 1;
        while (index >= 0 && strcmp(table_events[index].name, token)) index--;
        if (index >= 0) sum += factor * get_config_weight(PERF_TYPE_RAW, table_events[index].config), *terms++ = token;
        else if (*token == '+' || *token == '-') factor = *token == '+' ? 1 : -1;
        else if (*token != '*') factor *= atol(token);
    }
    *terms = NULL;
    return sum < 0 ? 0 : sum;
}

/* Returns the position among the formulas of `preset` of the one that gives `count`. */
static int identify_formula(const char *preset, long long count) {
    const char *terms[MAX_TERM_COUNT + 1];
    for (int index = 0, position = 0; index < formula_count; index++) {
        if (strcmp(formulas[index].preset, preset)) continue;
        if (count == INSTRUCTION_COUNT * evaluate_formula(formulas[index].text, terms)) return position;
        position++;
    }
    FAIL("%s counted %lld, which none of its formulas gives", preset, count);
}

/* Expects each event of `set` to be a preset that counts by one of its formulas.
 * Returns how many of them count by an alternative. */
static int check_preset_counts(int set) {
    int codes[MAX_SET_SIZE], length = MAX_SET_SIZE, alternative_count = 0;
    long long values[MAX_SET_SIZE];
    char name[PAPI_MAX_STR_LEN];
    ASSERT_OK(PAPI_list_events(set, codes, &length));
    count_workload(set, 1, INSTRUCTION_COUNT, values);
    for (int index = 0; index < length; index++) {
        ASSERT_OK(PAPI_event_code_to_name(codes[index], name));
        alternative_count += identify_formula(name, values[index]) > 0;
    }
    return alternative_count;
}

/* Adds raw events with the event select `selector` until no counter is left for another. */
static void fill_counters(int set, int selector) {
    char name[32];
    int status = PAPI_OK;
    for (int counter_mask = 1; status == PAPI_OK; counter_mask++) {
        snprintf(name, sizeof name, "r%x", counter_mask << 24 | selector);
        status = PAPI_add_named_event(set, name);
    }
    ASSERT_EQ(status, PAPI_ECNFLCT);
}

#define BRANCH_SELECTOR 0xc4 /* Every model has it, on any general counter. */

/* Presets whose first formulas do not fit together. */
static const char *const *get_conflicting_presets(void) {
    static const char *const intel[] = {"PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS", "PAPI_FP_INS", NULL};
    static const char *const amd[] = {"PAPI_L2_TCM", "PAPI_L2_DCM", "PAPI_L2_ICM", "PAPI_L2_TCH", "PAPI_L2_DCH", "PAPI_L2_ICH", NULL};
    read_model_table();
    return is_model("zen4") ? amd : intel;
}

static int count_names(const char *const *names) {
    int count = 0;
    while (names[count]) count++;
    return count;
}

TEST(each_alternative_counts_by_its_formula) {
    int checked_count = 0;
    read_model_table();
    for (struct formula *formula = formulas; formula < formulas + formula_count; formula++) {
        if (!formula->is_alternative || !*formula->preset) continue;
        const char *terms[MAX_TERM_COUNT + 1];
        long long values[MAX_SET_SIZE];
        long expected = INSTRUCTION_COUNT * evaluate_formula(formula->text, terms);
        /* With these terms in a full set, no other formula fits. */
        int set = add_named_events(create_empty_set(), terms);
        fill_counters(set, BRANCH_SELECTOR);
        ASSERT_OK(PAPI_add_named_event(set, formula->preset));
        count_workload(set, 1, INSTRUCTION_COUNT, values);
        long long count = values[PAPI_num_events(set) - 1];
        if (count != expected) FAIL("%s =%s  counted %lld, expected %ld", formula->preset, formula->text, count, expected);
        destroy_set(set);
        checked_count += expected > 0;
    }
    ASSERT(checked_count > 0);
}

TEST(presets_fit_in_any_order_of_addition) {
    const char *const *names = get_conflicting_presets();
    int length = count_names(names);
    for (int step = 1; step < length; step += length - 2)
        for (int first = 0; first < length; first++) {
            int set = create_empty_set();
            for (int index = 0; index < length; index++) ASSERT_OK(PAPI_add_named_event(set, names[(first + step * index) % length]));
            ASSERT(check_preset_counts(set) > 0);
            destroy_set(set);
        }
}

TEST(rejected_event_leaves_the_set_unchanged) {
    const char *const *names = get_conflicting_presets();
    long long before[MAX_SET_SIZE] = {0}, after[MAX_SET_SIZE] = {0};
    int set = create_set(names, count_names(names), false);
    fill_counters(set, BRANCH_SELECTOR);
    int length = PAPI_num_events(set), descriptor_count = count_open_descriptors();
    count_workload(set, 1, INSTRUCTION_COUNT, before);
    ASSERT_ERROR(PAPI_add_named_event(set, "PAPI_BR_PRC"), PAPI_ECNFLCT, "PAPI_BR_PRC");
    ASSERT_EQ(PAPI_num_events(set), length);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    count_workload(set, 1, INSTRUCTION_COUNT, after);
    ASSERT(before[0] > 0 && !memcmp(before, after, sizeof before));
}

TEST(removal_restores_the_first_formulas) {
    const char *const *names = get_conflicting_presets();
    int length = count_names(names), set = create_set(names, length, false);
    for (int index = 1; index < length; index++) {
        ASSERT_OK(PAPI_remove_named_event(set, names[index]));
        check_preset_counts(set);
    }
    ASSERT_EQ(check_preset_counts(set), 0);
    for (int index = 1; index < length; index++) ASSERT_OK(PAPI_add_named_event(set, names[index]));
    ASSERT(check_preset_counts(set) > 0);
}

TEST(a_multiplexed_set_keeps_the_first_formulas) {
    const char *const *names = get_conflicting_presets();
    long long values[MAX_SET_SIZE];
    int length = count_names(names), set = create_set(names, length, true);
    ASSERT_OK(PAPI_start(set));
    for (int rotation = 0; rotation < 4 * length; rotation++) {
        advance_counters(INSTRUCTION_COUNT);
        inject_action(PMUSIM_RESCHEDULE, 0, 0);
    }
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < length; index++) {
        long expected = 4L * length * INSTRUCTION_COUNT * get_expected_weight(names[index]);
        ASSERT_BETWEEN(values[index], expected - expected / 1000, expected + expected / 1000);
    }
}

TEST(a_user_event_uses_the_alternatives_of_its_presets) {
    const char *const *names = get_conflicting_presets();
    char text[1024] = "CPU,perf\nEVENT,INNER,DERIVED_ADD";
    long long preset_values[MAX_SET_SIZE], expected = 0, count;
    int length = count_names(names);
    for (int index = 1; index < length; index++) strcat(strcat(text, ","), names[index]);
    strcat(strcat(strcat(text, "\nEVENT,OUTER,DERIVED_INFIX,N0+2*N1,"), names[0]), ",INNER\n");
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file(text), 1);
    count_workload(create_set(names, length, false), 1, INSTRUCTION_COUNT, preset_values);
    ASSERT_OK(PAPI_query_named_event("OUTER"));
    for (int is_multiplexed = 0; is_multiplexed <= 1; is_multiplexed++) {
        count_workload(create_set((const char *[]){"OUTER"}, 1, is_multiplexed), 1, INSTRUCTION_COUNT, &count);
        expected = preset_values[0];
        for (int index = 1; index < length; index++) expected += 2 * preset_values[index];
        ASSERT_EQ(count, expected);
    }
}

/* Expects `set` to overflow once for each of three thresholds of `preset`, under its first formula. */
static void check_overflows(int set, const char *preset) {
    long long values[MAX_SET_SIZE];
    overflow_count = 0;
    ASSERT_OK(PAPI_start(set));
    for (int step = 0; step < 3; step++) advance_counters(INSTRUCTION_COUNT + 5);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_EQ(values[0], 3 * (INSTRUCTION_COUNT + 5) * get_expected_weight(preset));
    ASSERT_EQ(overflow_count, 3);
}

static void set_threshold(int set, const char *preset) {
    ASSERT_OK(PAPI_overflow(set, get_event_code(preset), INSTRUCTION_COUNT * get_expected_weight(preset), 0, count_overflow));
}

TEST(single_event_cache_presets_support_overflow) {
    const char *names[] = {"PAPI_L2_DCA", is_model("icx") ? "PAPI_L1_DCM" : "PAPI_L2_DCM", is_model("spr") ? "PAPI_L3_DCA" : "PAPI_L2_ICM"};
    for (int index = 0; index < ARRAY_LENGTH(names); index++) {
        int set = CREATE_SET(names[index]);
        set_threshold(set, names[index]);
        check_overflows(set, names[index]);
        destroy_set(set);
    }
}

/* A preset that is one event, then presets whose events are the terms of its alternative. */
static const char *const *get_preset_and_terms(void) {
    static const char *const spr[] = {"PAPI_L2_DCM", "PAPI_L2_TCM", "PAPI_L2_ICM"};
    static const char *const icx[] = {"PAPI_L2_TCA", "PAPI_L2_DCA", "PAPI_L2_ICA"};
    static const char *const zen4[] = {"PAPI_L2_TCM", "PAPI_L2_DCM", "PAPI_L2_ICM"};
    return is_model("spr") ? spr : is_model("icx") ? icx : zen4;
}

TEST(a_preset_with_a_threshold_keeps_its_counter) {
    const char *const *names = get_preset_and_terms();
    int set = create_set(names, 3, false);
    set_threshold(set, names[0]);
    fill_counters(set, BRANCH_SELECTOR);
    check_overflows(set, names[0]);
}

TEST(a_threshold_selects_the_formula_that_is_one_event) {
    const char *const *names = get_preset_and_terms();
    int set = create_set(names, 3, false), codes[MAX_SET_SIZE], length = MAX_SET_SIZE;
    fill_counters(set, BRANCH_SELECTOR);
    ASSERT_ERROR(PAPI_overflow(set, get_event_code(names[0]), 1000, 0, count_overflow), PAPI_ECNFLCT);
    ASSERT_OK(PAPI_list_events(set, codes, &length));
    ASSERT_OK(PAPI_remove_event(set, codes[length - 1]));
    set_threshold(set, names[0]);
    check_overflows(set, names[0]);
}

TEST(a_threshold_selects_an_alternative_that_is_one_event) {
    if (is_model("icx")) SKIP("each alternative of this CPU is derived");
    const char *name = is_model("spr") ? "PAPI_L2_TCR" : "PAPI_FMA_INS";
    long long count;
    int set = CREATE_SET(name);
    read_model_table();
    ASSERT_OK(PAPI_overflow(set, get_event_code(name), INSTRUCTION_COUNT, 0, count_overflow));
    count_workload(set, 1, INSTRUCTION_COUNT, &count);
    ASSERT_EQ(identify_formula(name, count), 1);
    ASSERT(overflow_count > 0);
}

TEST(the_presets_of_papi_7_3_have_constants) {
    int set = create_empty_set();
    ASSERT_EQ(get_event_code("PAPI_HP_OPS"), PAPI_HP_OPS);
    ASSERT_EQ(PAPI_add_event(set, PAPI_VEC_HP), is_model("spr") ? PAPI_OK : PAPI_ENOEVNT);
}
