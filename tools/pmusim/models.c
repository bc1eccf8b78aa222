/* The CPU models: encodings, weights and counter constraints. They follow the x86 driver of Linux 7.3,
 * with simultaneous multithreading on. */
#include "internal.h"

#define FIXED(index) (1ULL << (FIXED_BASE + (index)))
#define INTEL_CONFIG_MASK 0xff84ffff /* Event, unit mask, edge, invert and counter mask. */
#define AMD_CONFIG_MASK 0xfff84ffff
#define CODES(first, last, counters) {first, last, 0xff, counters}
#define CODE(code, counters) CODES(code, code, counters)
#define UMASK(encoding, counters) {encoding, encoding, 0xffff, counters}
/* A fixed counter has no edge, invert or counter mask, so the whole encoding must match. */
#define EXACT(encoding, counters) {encoding, encoding, INTEL_CONFIG_MASK, counters}
#define ANY_GENERAL 0xff
#define LOW_FOUR 0x0f

enum { INSTRUCTIONS = 0xc0, INTEL_CYCLES = 0x3c, REFERENCE_CYCLES = 0x13c };
enum { FIXED_INSTRUCTIONS = 0x100, FIXED_CYCLES = 0x200, FIXED_REFERENCE_CYCLES = 0x300, SLOTS = 0x400, FIRST_METRIC = 0x8000 };

static const struct constraint intel_constraints[] = {
    EXACT(INSTRUCTIONS, FIXED(0) | ANY_GENERAL), EXACT(INTEL_CYCLES, FIXED(1) | ANY_GENERAL), EXACT(FIXED_REFERENCE_CYCLES, FIXED(2)), {0}};
static const struct constraint haswell_constraints[] = {
    UMASK(0x1c0, 0x2), UMASK(0x148, 0x4), UMASK(0x8a3, 0x4), UMASK(0xca3, 0x4), CODE(0xcd, 0x8), {0}};
static const struct constraint broadwell_constraints[] = {UMASK(0x148, 0x4), {0x8a3, 0x8a3, 0x8ff, 0x4}, {0}};
static const struct constraint skylake_constraints[] = {UMASK(0x1c0, 0x2), {0}};
static const struct constraint ice_lake_constraints[] = {
    EXACT(FIXED_INSTRUCTIONS, FIXED(0)), EXACT(FIXED_CYCLES, FIXED(1)), EXACT(SLOTS, FIXED(3)), EXACT(0x1c0, FIXED(0) | ANY_GENERAL),
    UMASK(0x4a3, ANY_GENERAL), UMASK(0x10a3, ANY_GENERAL), UMASK(0x14a3, ANY_GENERAL),
    CODES(0x03, 0x0a, LOW_FOUR), CODES(0x1f, 0x28, LOW_FOUR), CODE(0x32, LOW_FOUR), CODES(0x48, 0x56, LOW_FOUR),
    CODES(0x60, 0x8b, LOW_FOUR), CODE(0xa3, LOW_FOUR), CODES(0xa8, 0xb0, LOW_FOUR), CODES(0xb7, 0xbd, LOW_FOUR),
    CODES(0xd0, 0xe6, LOW_FOUR), CODES(0xef, 0xf4, LOW_FOUR), {0}};
static const struct constraint golden_cove_constraints[] = {
    EXACT(FIXED_INSTRUCTIONS, FIXED(0)), EXACT(FIXED_CYCLES, FIXED(1)), EXACT(SLOTS, FIXED(3)), EXACT(REFERENCE_CYCLES, FIXED(2) | ANY_GENERAL),
    CODE(0x2e, ANY_GENERAL), CODE(0x3c, ANY_GENERAL), CODES(0x01, 0x8f, LOW_FOUR), CODES(0xd0, 0xdf, LOW_FOUR),
    UMASK(0x1a3, LOW_FOUR), UMASK(0x2a3, LOW_FOUR), UMASK(0x5a3, LOW_FOUR), UMASK(0x6a3, LOW_FOUR), UMASK(0x8a3, LOW_FOUR),
    UMASK(0xca3, LOW_FOUR), UMASK(0x4a4, 0x1), UMASK(0x8a4, 0x1), UMASK(0x2cd, 0x1), CODE(0xce, 0x1), UMASK(0x1cd, 0xfe), {0}};
static const struct constraint golden_cove_precise_constraints[] = {CODE(INSTRUCTIONS, 0xfe), {0}};

#define INTEL_GENERIC(reference_cycles) {INTEL_CYCLES, INSTRUCTIONS, 0x4f2e, 0x412e, 0xc4, 0xc5, REFERENCE_CYCLES, 0, 0, reference_cycles}
#define AMD_GENERIC(...) {0x76, INSTRUCTIONS, 0xff60, 0x964, 0xc2, 0xc3, 0, __VA_ARGS__}
#define OLDER_INTEL_CORE(general, fixed, metrics, rules) { \
        .general_count = general, .fixed_count = fixed, .metric_count = metrics, .constraints = rules, \
        .generic_encodings = INTEL_GENERIC(FIXED_REFERENCE_CYCLES), .offcore_encodings = {0x1b7, 0x1bb}}

static const struct core zen1 = {.general_count = 6, .generic_encodings = AMD_GENERIC(0x287, 0x187)};
static const struct core zen2 = {.general_count = 6, .generic_encodings = AMD_GENERIC(0xa9)};
static const struct core zen4 = {.general_count = 6, .generic_encodings = AMD_GENERIC(0xa9, 0, 0x100000120)};
static const struct core haswell = OLDER_INTEL_CORE(4, 3, 0, haswell_constraints);
static const struct core broadwell = OLDER_INTEL_CORE(4, 3, 0, broadwell_constraints);
static const struct core skylake = OLDER_INTEL_CORE(4, 3, 0, skylake_constraints);
static const struct core ice_lake = OLDER_INTEL_CORE(8, 4, 4, ice_lake_constraints);
static const struct core golden_cove = {
    .general_count = 8, .fixed_count = 4, .metric_count = 8, .generic_encodings = INTEL_GENERIC(REFERENCE_CYCLES),
    .constraints = golden_cove_constraints, .precise_constraints = golden_cove_precise_constraints,
    .offcore_encodings = {0x12a, 0x12b}, .needs_counter_0_for_precise_3 = true};

static const struct cpu_model cpu_models[] = {
    {"zen1", 23, 1, &zen1},        {"zen2", 23, 49, &zen2},       {"zen3", 25, 1, &zen2},        {"zen4", 25, 17, &zen4},
    {"zen5", 26, 2, &zen4},        {"hsw", 6, 63, &haswell},      {"bdw", 6, 79, &broadwell},    {"skl", 6, 94, &skylake},
    {"skx", 6, 85, &skylake},      {"icx", 6, 106, &ice_lake},    {"spr", 6, 143, &golden_cove}, {"emr", 6, 207, &golden_cove},
    {"gnr", 6, 173, &golden_cove}, {0}};

/* The metrics' shares of the slots, in 255ths. The first four add up to 255; each later one is a part of one of those. */
static const uint8_t metric_weights[] = {102, 17, 51, 85, 34, 13, 29, 59};

const struct cpu_model *find_cpu_model(const char *name) {
    for (const struct cpu_model *model = cpu_models; model->name; model++)
        if (!strcmp(model->name, name)) return model;
    return NULL;
}

bool is_intel(void) { return cpu->family == 6; }
const char *get_vendor(void) { return is_intel() ? "GenuineIntel" : "AuthenticAMD"; }

/* Returns the event select value for type and config, or 0 if the CPU has no such generic event. */
uint64_t get_encoding(uint32_t type, uint64_t config) {
    if (type == PERF_TYPE_RAW) return config & (is_intel() ? INTEL_CONFIG_MASK : AMD_CONFIG_MASK);
    if (type == PERF_TYPE_HW_CACHE) return config << 40 | 0xff;
    return (uint32_t)config < PERF_COUNT_HW_MAX ? cpu->core->generic_encodings[(uint32_t)config] : 0;
}

/* An AMD large-increment event occupies an even counter and the next one. */
bool is_paired(uint64_t encoding) { return !is_intel() && (encoding & 0xf000000ff) == 3; }

bool is_slots(uint64_t encoding) { return cpu->core->metric_count && (encoding & 0xffff) == SLOTS; }

/* Returns -1 if `encoding` is not one of this CPU's topdown metrics. */
int get_metric_index(uint64_t encoding) {
    unsigned index = ((encoding & 0xffff) - FIRST_METRIC) >> 8;
    return !(encoding & 0xff) && index < cpu->core->metric_count ? (int)index : -1;
}

uint64_t get_metrics_register(void) {
    uint64_t value = 0;
    memcpy(&value, metric_weights, cpu->core->metric_count);
    return value;
}

/* An event's increment per instruction. Apart from the cases below it is a hash, so that a wrong encoding shows. */
long get_weight(uint64_t encoding) {
    if (encoding == INSTRUCTIONS || (is_intel() && encoding == FIXED_INSTRUCTIONS)) return 1;
    if (encoding == cpu->core->generic_encodings[PERF_COUNT_HW_CPU_CYCLES] || (is_intel() && encoding == FIXED_CYCLES)) return 2;
    if (is_slots(encoding)) return 255;
    if (get_metric_index(encoding) >= 0) return metric_weights[get_metric_index(encoding)];
    if (is_intel() && encoding == cpu->core->generic_encodings[PERF_COUNT_HW_REF_CPU_CYCLES]) encoding = FIXED_REFERENCE_CYCLES;
    return 3 + (encoding * 0x9e3779b97f4a7c15 >> 32) % 997;
}

/* Returns 0 if no rule matches. */
static uint64_t match_constraints(const struct constraint *rule, uint64_t encoding) {
    for (; rule && rule->mask; rule++)
        if (rule->first <= (encoding & rule->mask) && (encoding & rule->mask) <= rule->last) return rule->counters;
    return 0;
}

/* The counters that can count `encoding` with precise_ip = `precise_level`. It may be 0. */
uint64_t get_counter_mask(uint64_t encoding, int precise_level) {
    const struct core *core = cpu->core;
    uint64_t general = (1 << core->general_count) - 1;
    if (!is_intel()) return is_paired(encoding) ? 0x15 : general;
    if (get_metric_index(encoding) >= 0) return 1ULL << (METRIC_BASE + get_metric_index(encoding));
    if (precise_level == 3 && encoding == INSTRUCTIONS && core->fixed_count > 3) return FIXED(0);
    uint64_t mask = match_constraints(precise_level ? core->precise_constraints : NULL, encoding)
                    ?: match_constraints(intel_constraints, encoding) ?: match_constraints(core->constraints, encoding) ?: general;
    if (precise_level == 3 && core->needs_counter_0_for_precise_3) return mask & 1;
    return mask & (general | -FIXED(0));
}
