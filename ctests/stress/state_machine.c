/* Random calls, including invalid ones, against a model of PAPI's state machine. The model predicts every status,
 * and bounds every value by two readings of a reference counter. SEED=n in the environment selects another sequence. */
#include "stress.h"

enum { SET_COUNT = 5, UNKNOWN_CODE = PAPI_NATIVE_MASK | 0xfffff, NO_CODE = 0 };

static struct event { const char *name; int per_fault, is_clock, is_derived, code; } events[] = {
    {.name = PAGE_FAULTS, .per_fault = 1},
    {.name = "THRICE", .per_fault = 3, .is_derived = 1},
    {.name = TASK_CLOCK, .is_clock = 1},
    {.name = "perf::ALIGNMENT-FAULTS"},
    {.name = "perf::EMULATION-FAULTS"},
    {.name = "perf::NO-SUCH-EVENT", .code = UNKNOWN_CODE},
};
enum { VALID_EVENT_COUNT = ARRAY_LENGTH(events) - 1 };

struct reading { long long faults, time_ns; };

/* The value is from `low` to `high`, plus the count of a running set since its baseline. */
struct entry { struct event *event; int overflow_state; long long low, high; };

static struct set {
    int exists, running, has_component, multiplexed, attached, size;
    struct entry entries[VALID_EVENT_COUNT];
    struct reading before_baseline, after_baseline;
} sets[SET_COUNT], missing_set;

static int is_initialized, reference_fd, handle;
/* The model of `handle`, and the reference readings before and after the last call. */
static struct set *set;
static struct reading before, after;
static unsigned short seed[3];
static char history[16][200];
static long call_count;

static int get_random_below(int limit) { return nrand48(seed) % limit; }

static struct reading read_reference_counter(void) {
    return (struct reading){read_kernel_counter(reference_fd), get_time_ns(CLOCK_MONOTONIC)};
}

static void print_history(void) {
    for (long call = call_count < ARRAY_LENGTH(history) ? 0 : call_count - ARRAY_LENGTH(history); call < call_count; call++)
        printf("  call %ld: %s\n", call, history[call % ARRAY_LENGTH(history)]);
}

static int check_status(int status, int expected, const char *call) {
    after = read_reference_counter();
    snprintf(history[call_count++ % ARRAY_LENGTH(history)], sizeof *history, "%s returned %d, with handle %d", call, status, handle);
    if (status != expected || (status < 0 && !*PAPIX_last_error())) {
        print_history();
        FAIL("the model expected %d", expected);
    }
    return status >= 0;
}

/* Makes the call, and is true if it succeeded. The expected status is the first nonzero argument after `call`. */
#define CALL(call, ...) (before = read_reference_counter(), check_status(call, find_first_nonzero((int[]){__VA_ARGS__}, ARRAY_LENGTH(((int[]){__VA_ARGS__}))), #call))
#define IF(condition, code) ((condition) ? (code) : 0)
#define UNLESS_INITIALIZED IF(!is_initialized, PAPI_ENOINIT)
#define UNLESS_SET IF(!set->exists, PAPI_ENOEVST)
#define UNLESS_COUNTABLE UNLESS_SET, IF(!set->has_component, PAPI_ENOCMP)
#define UNLESS_CHANGEABLE UNLESS_INITIALIZED, UNLESS_SET, IF(set->running, PAPI_EISRUN)

static int find_first_nonzero(const int *codes, int count) {
    while (--count && !*codes) codes++;
    return *codes;
}

static struct entry *find_entry(struct event *event) {
    for (int index = 0; index < set->size; index++)
        if (set->entries[index].event == event) return &set->entries[index];
    return NULL;
}

/* Returns `entry` with the counts up to the last call added to its bounds. */
static struct entry get_current_bounds(struct entry entry) {
    if (!set->running) return entry;
    entry.low += entry.event->per_fault * (before.faults - set->after_baseline.faults);
    entry.high += entry.event->per_fault * (after.faults - set->before_baseline.faults);
    if (entry.event->is_clock) entry.high += 2 * (after.time_ns - set->before_baseline.time_ns) + 100 * NS_PER_MS;
    return entry;
}

enum { SENTINEL = 1000003 };
static long long values[VALID_EVENT_COUNT + 1];

static long long *fill_values(void) {
    for (int index = 0; index < ARRAY_LENGTH(values); index++) values[index] = SENTINEL;
    return values;
}

/* Asserts that the last call stored `stored_count` values, each added to `base`, and left the others unchanged. */
static void check_values(int stored_count, long long base) {
    for (int index = 0; index < ARRAY_LENGTH(values); index++) {
        struct entry entry = {.low = SENTINEL - base, .high = SENTINEL - base};
        if (index < stored_count) entry = get_current_bounds(set->entries[index]);
        if (values[index] - base < entry.low || values[index] - base > entry.high) {
            print_history();
            FAIL("value %d is %lld, expected %lld to %lld", index, values[index] - base, entry.low, entry.high);
        }
        if (index < stored_count && !set->running) set->entries[index].low = set->entries[index].high = values[index] - base;
    }
}

static void set_baselines(const long long *baselines) {
    set->before_baseline = before;
    set->after_baseline = after;
    for (int index = 0; index < set->size; index++) set->entries[index].low = set->entries[index].high = baselines ? baselines[index] : 0;
}

/* Each try_ function makes one call, and returns whether it succeeded. */

static int try_library_init(void) {
    int is_invalid = !get_random_below(4);
    if (!CALL(PAPI_library_init(is_invalid ? 1 : PAPI_VER_CURRENT), IF(is_invalid, PAPI_EINVAL), PAPI_VER_CURRENT)) return 0;
    for (int index = 0; index < VALID_EVENT_COUNT; index++) events[index].code = get_event_code(events[index].name);
    return is_initialized = 1;
}

static int try_shutdown_or_unregister(void) {
    if (get_random_below(2)) {
        if (!CALL(PAPI_unregister_thread(), UNLESS_INITIALIZED)) return 0;
    } else {
        is_initialized = !CALL((PAPI_shutdown(), PAPI_is_initialized()), PAPI_NOT_INITED);
    }
    memset(sets, 0, sizeof sets);
    return 1;
}

static int try_create_set(void) {
    int lowest_free = 0;
    while (lowest_free < SET_COUNT && sets[lowest_free].exists) lowest_free++;
    int input_handle = lowest_free < SET_COUNT && get_random_below(8) ? PAPI_NULL : 3, output_handle = input_handle;
    int created = CALL(PAPI_create_eventset(&output_handle), UNLESS_INITIALIZED, IF(input_handle != PAPI_NULL, PAPI_EINVAL));
    ASSERT_EQ(output_handle, created ? lowest_free : input_handle);
    return created && (sets[lowest_free].exists = 1);
}

static int try_destroy_set(void) {
    int output_handle = handle, destroyed = CALL(PAPI_destroy_eventset(&output_handle), UNLESS_CHANGEABLE, IF(set->size, PAPI_EINVAL));
    ASSERT_EQ(output_handle, destroyed ? PAPI_NULL : handle);
    if (destroyed) *set = missing_set;
    return destroyed;
}

static int try_cleanup_set(void) {
    if (!CALL(PAPI_cleanup_eventset(handle), UNLESS_CHANGEABLE)) return 0;
    *set = (struct set){.exists = 1};
    return 1;
}

static int try_assign_component(void) {
    int component = get_random_below(4) ? 0 : 99;
    return CALL(PAPI_assign_eventset_component(handle, component), UNLESS_CHANGEABLE, IF(component, PAPI_ENOCMP),
                IF(set->has_component, PAPI_EINVAL)) && (set->has_component = 1);
}

static int predict_add_error(struct event *event) {
    return event->code == UNKNOWN_CODE ? PAPI_ENOEVNT : IF(find_entry(event), PAPI_ECNFLCT);
}

static int append_event(struct event *event) {
    set->entries[set->size++] = (struct entry){.event = event};
    return set->has_component = 1;
}

static int try_add_event(void) {
    struct event *event = &events[get_random_below(ARRAY_LENGTH(events))];
    if (!get_random_below(20)) return CALL(PAPI_add_event(handle, NO_CODE), UNLESS_CHANGEABLE, PAPI_EINVAL);
    if (get_random_below(2)) return CALL(PAPI_add_event(handle, event->code), UNLESS_CHANGEABLE, predict_add_error(event)) && append_event(event);
    return CALL(PAPI_add_named_event(handle, event->name), UNLESS_CHANGEABLE, predict_add_error(event)) && append_event(event);
}

static int try_add_two_events(void) {
    struct event *first = &events[get_random_below(ARRAY_LENGTH(events))], *second = &events[get_random_below(ARRAY_LENGTH(events))];
    int codes[] = {first->code, second->code}, only_one = first == second || predict_add_error(second);
    return CALL(PAPI_add_events(handle, codes, 2), UNLESS_CHANGEABLE, predict_add_error(first), only_one) &&
           append_event(first) && (only_one || append_event(second));
}

static int try_remove_event(void) {
    struct event *event = &events[get_random_below(ARRAY_LENGTH(events))];
    struct entry *entry = find_entry(event);
    int removed = get_random_below(2) ? CALL(PAPI_remove_event(handle, event->code), UNLESS_CHANGEABLE, IF(!entry, PAPI_EINVAL))
                           : CALL(PAPI_remove_named_event(handle, event->name), UNLESS_CHANGEABLE,
                                  IF(event->code == UNKNOWN_CODE, PAPI_ENOEVNT), IF(!entry, PAPI_EINVAL));
    if (removed) memmove(entry, entry + 1, (set->entries + --set->size - entry) * sizeof *entry);
    return removed;
}

static int try_start_set(void) {
    if (!CALL(PAPI_start(handle), UNLESS_COUNTABLE, IF(!set->size, PAPI_EINVAL), IF(set->running, PAPI_EISRUN))) return 0;
    set_baselines(NULL);
    return set->running = 1;
}

static int try_stop_set(void) {
    long long *out = get_random_below(4) ? values : NULL;
    fill_values();
    int stopped = CALL(PAPI_stop(handle, out), UNLESS_COUNTABLE, IF(!set->running, PAPI_ENOTRUN));
    for (int index = 0; stopped && index < set->size; index++) set->entries[index] = get_current_bounds(set->entries[index]);
    if (stopped) set->running = 0;
    check_values(stopped && out ? set->size : 0, 0);
    return stopped;
}

static int try_read_values(void) {
    long long cycles;
    if (!get_random_below(20)) return CALL(PAPI_read(handle, NULL), UNLESS_SET, PAPI_EINVAL);
    int has_read = get_random_below(2) ? CALL(PAPI_read(handle, fill_values()), UNLESS_COUNTABLE)
                        : CALL(PAPI_read_ts(handle, fill_values(), &cycles), UNLESS_COUNTABLE);
    check_values(has_read ? set->size : 0, 0);
    return has_read;
}

static int try_accum_values(void) {
    int added = CALL(PAPI_accum(handle, fill_values()), UNLESS_COUNTABLE);
    check_values(added ? set->size : 0, SENTINEL);
    if (added) set_baselines(NULL);
    return added;
}

static int try_reset_values(void) {
    return CALL(PAPI_reset(handle), UNLESS_COUNTABLE) && (set_baselines(NULL), 1);
}

static int try_write_values(void) {
    struct entry *negative = get_random_below(8) ? NULL : find_entry(&events[0]);
    for (int index = 0; index < ARRAY_LENGTH(values); index++) values[index] = (long long)get_random_below(1000) << get_random_below(40);
    if (negative) values[negative - set->entries] = -1;
    return CALL(PAPI_write(handle, values), UNLESS_COUNTABLE, IF(negative, PAPI_EINVAL)) && (set_baselines(values), 1);
}

static int try_set_multiplex(void) {
    return CALL(PAPI_set_multiplex(handle), UNLESS_CHANGEABLE, IF(set->multiplexed, PAPI_EINVAL)) && (set->multiplexed = 1);
}

static int try_attach_or_detach(void) {
    if (get_random_below(2)) return CALL(PAPI_attach(handle, getpid()), UNLESS_CHANGEABLE, IF(set->attached, PAPI_EINVAL)) && (set->attached = 1);
    return CALL(PAPI_detach(handle), UNLESS_CHANGEABLE, IF(!set->attached, PAPI_EINVAL)) && !(set->attached = 0);
}

/* In a process of one thread, none of these changes what is counted. */
static int try_set_option(void) {
    PAPI_option_t option = {.inherit = {handle, get_random_below(2)}};
    int is_invalid = !get_random_below(3);
    switch (get_random_below(3)) {
    case 0: return CALL(set_domain(handle, is_invalid ? 0 : PAPI_DOM_USER), UNLESS_CHANGEABLE, IF(is_invalid, PAPI_EINVAL_DOM));
    case 1: return CALL(set_granularity(handle, is_invalid ? 0 : PAPI_GRN_THR), UNLESS_CHANGEABLE, IF(is_invalid, PAPI_EINVAL));
    default: return CALL(PAPI_set_opt(PAPI_INHERIT, &option), UNLESS_CHANGEABLE);
    }
}

static int try_set_threshold(void) {
    static unsigned short buckets[4];
    struct event *event = &events[get_random_below(ARRAY_LENGTH(events))];
    struct entry *entry = find_entry(event);
    int threshold = (int[]){-1, 0, INT_MAX, INT_MAX}[get_random_below(4)], polled = get_random_below(2), profiled = get_random_below(2);
    int is_invalid = threshold < 0 || (threshold ? event->is_derived && !polled : entry && !entry->overflow_state);
    if (!CALL(profiled ? PAPI_profil(buckets, sizeof buckets, NULL, 2, handle, event->code, threshold, IF(polled, PAPI_PROFIL_FORCE_SW))
                       : PAPI_overflow(handle, event->code, threshold, IF(polled, PAPI_OVERFLOW_FORCE_SW), ignore_overflow),
              UNLESS_CHANGEABLE, UNLESS_COUNTABLE, IF(!entry, PAPI_ENOEVNT), IF(is_invalid, PAPI_EINVAL))) return 0;
    entry->overflow_state = IF(threshold, PAPI_OVERFLOWING | IF(profiled, PAPI_PROFILING));
    return 1;
}

static int try_get_state(void) {
    int state, expected = (set->running ? PAPI_RUNNING : PAPI_STOPPED) | IF(set->multiplexed, PAPI_MULTIPLEXING) | IF(set->attached, PAPI_ATTACHED);
    for (int index = 0; index < set->size; index++) expected |= set->entries[index].overflow_state;
    switch (get_random_below(4)) {
    case 0: return CALL(PAPI_num_events(handle), UNLESS_SET, set->size);
    case 1: return CALL(PAPI_get_multiplex(handle), UNLESS_SET, set->multiplexed);
    case 2: return CALL(PAPI_get_eventset_component(handle), UNLESS_COUNTABLE);
    default: return CALL(PAPI_state(handle, &state) ?: state, UNLESS_SET, expected);
    }
}

static int try_list_events(void) {
    int codes[VALID_EVENT_COUNT], capacity = 1 + get_random_below(VALID_EVENT_COUNT), count = capacity;
    if (!CALL(PAPI_list_events(handle, codes, &count), UNLESS_SET)) return 0;
    ASSERT_EQ(count, capacity < set->size ? capacity : set->size);
    while (count--) ASSERT_EQ(codes[count], set->entries[count].event->code);
    return 1;
}

static struct { int (*run)(void); int weight; long outcomes[2]; } steps[] = {
#define STEP(name, share) {.run = try_##name, .weight = share}
    STEP(library_init, 20), STEP(shutdown_or_unregister, 2), STEP(create_set, 40), STEP(destroy_set, 30), STEP(cleanup_set, 20),
    STEP(assign_component, 15), STEP(add_event, 100), STEP(add_two_events, 20), STEP(remove_event, 40), STEP(start_set, 80),
    STEP(stop_set, 100), STEP(read_values, 150), STEP(accum_values, 50), STEP(reset_values, 30), STEP(write_values, 40),
    STEP(set_multiplex, 10), STEP(attach_or_detach, 15), STEP(set_option, 20), STEP(set_threshold, 60), STEP(get_state, 60),
    STEP(list_events, 30),
};

TEST(random_calls_agree_with_the_model) {
    const int invalid_handles[] = {PAPI_NULL, SET_COUNT, 65535, 65536, INT_MAX, INT_MIN};
    long target_count = select_iteration_count(100000, 10000000), seed_value = atol(getenv("SEED") ?: "1");
    int total_weight = 0;
    memcpy(seed, &seed_value, sizeof seed);
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file("CPU,perf\nEVENT,THRICE,DERIVED_INFIX,3*N0+N1," PAGE_FAULTS ",perf::ALIGNMENT-FAULTS\n"), 1);
    capture_stderr();
    reference_fd = open_kernel_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0);
    int descriptor_count = count_open_descriptors();
    for (int index = 0; index < ARRAY_LENGTH(steps); index++) total_weight += steps[index].weight;
    while (call_count < target_count) {
        int index = 0;
        for (int draw = get_random_below(total_weight); draw >= steps[index].weight; index++) draw -= steps[index].weight;
        handle = get_random_below(20) ? get_random_below(SET_COUNT) : invalid_handles[get_random_below(ARRAY_LENGTH(invalid_handles))];
        set = handle >= 0 && handle < SET_COUNT ? &sets[handle] : &missing_set;
        steps[index].outcomes[steps[index].run()]++;
        if (!get_random_below(10)) touch_pages(1 + get_random_below(3));
    }
    for (int index = 0; index < ARRAY_LENGTH(steps); index++)
        if (!steps[index].outcomes[0] || !steps[index].outcomes[1]) FAIL("step %d always had the same outcome", index);
    PAPI_shutdown();
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT(!*get_captured_stderr());
}
