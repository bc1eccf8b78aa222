/* Every C and Fortran entry point, with arguments that it accepts after `prepare_arguments`. */
#ifndef ENTRY_POINTS_H
#define ENTRY_POINTS_H

#include "stress.h"

#define OTHER_EVENT "perf::MINOR-FAULTS"

enum kind { END, SET, CODE, NUMBER, ANY_NUMBER, POINTER, ANY_POINTER, NAME, TEXT, DEVICE };

/* C passes an integer by value, unless `by_address`. The ANY_ kinds have no invalid values. */
struct argument { enum kind kind; void *address; int by_address; };

static int empty_set, stopped_set, running_set, attached_set, stale_set, added_event, other_event, process_id;
static void *device;
static long long output_buffer[4096];

static void prepare_arguments(void) {
    empty_set = create_empty_set();
    stopped_set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(PAPI_start(running_set = CREATE_SET(PAGE_FAULTS)));
    ASSERT_OK(PAPI_attach(attached_set = create_empty_set(), process_id = getpid()));
    destroy_set(stale_set = create_empty_set());
    added_event = get_event_code(PAGE_FAULTS);
    other_event = get_event_code(OTHER_EVENT);
}

static void start_counters(void) { ASSERT_OK(PAPI_start_counters(&added_event, 1)); }
static void start_rate(void) { ASSERT_OK(PAPI_ipc((float *)output_buffer, (float *)output_buffer, output_buffer, (float *)output_buffer)); }
static void begin_region(void) { ASSERT_OK(PAPI_hl_region_begin("region")); }
static void complete_region(void) { begin_region(); ASSERT_OK(PAPI_hl_region_end("region")); }
static void init_threads(void) { ASSERT_OK(PAPI_thread_init((unsigned long (*)(void))pthread_self)); }

static void enumerate_device(void) {
    void papif_enum_dev_type_(int *modifier, int *handle, int *status);
    papif_enum_dev_type_(&(int){PAPI_DEV_TYPE_ENUM__FIRST}, (int *)output_buffer, NULL);
    ASSERT_OK(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__FIRST, &device));
}

#define SET_ARG(set) {SET, &set, 0}
#define EVENT_ARG(code) {CODE, &code, 0}
#define PRESET_ARG(code) {CODE, &(int){code}, 0}
#define INT_ARG(value) {NUMBER, &(int){value}, 0}
#define ANY_INT_ARG(value) {ANY_NUMBER, &(int){value}, 0}
#define BY_ADDRESS(kind, variable) {kind, &variable, 1}
#define INT_BY_ADDRESS(value) BY_ADDRESS(NUMBER, (int){value})
#define OUT {POINTER, output_buffer, 0}
#define NULLABLE {ANY_POINTER, output_buffer, 0}
#define STRING {TEXT, output_buffer, 0}
#define NAME_ARG(name) {NAME, name, 0}
#define RATE_OUTPUTS OUT, OUT, OUT, OUT
#define DOMAIN_OPTION {POINTER, &(PAPI_option_t){.defdomain = {.domain = PAPI_DOM_USER}}, 0}

enum language { C = 1, FORTRAN = 2, BOTH = C | FORTRAN };
/* A negative status and a NULL address are failures. Fortran gets a result as its last argument. */
enum result { STATUS, ADDRESS, VALUE, NOTHING };

static const struct entry {
    enum language languages;
    const char *name;
    enum result result;
    void (*set_up)(void);
    struct argument arguments[10];
} entries[] = {
    {BOTH, "accum", STATUS, NULL, {SET_ARG(running_set), OUT}},
    {BOTH, "accum_counters", STATUS, start_counters, {OUT, INT_ARG(1)}},
    {BOTH, "add_event", STATUS, NULL, {SET_ARG(stopped_set), EVENT_ARG(other_event)}},
    {BOTH, "add_events", STATUS, NULL, {SET_ARG(stopped_set), BY_ADDRESS(CODE, other_event), INT_ARG(1)}},
    {BOTH, "add_named_event", STATUS, NULL, {SET_ARG(stopped_set), NAME_ARG(OTHER_EVENT)}},
    {BOTH, "assign_eventset_component", STATUS, NULL, {SET_ARG(empty_set), INT_ARG(0)}},
    {C, "attach", STATUS, NULL, {SET_ARG(stopped_set), {NUMBER, &process_id, 0}}},
    {BOTH, "cleanup_eventset", STATUS, NULL, {SET_ARG(stopped_set)}},
    {BOTH, "create_eventset", STATUS, NULL, {INT_BY_ADDRESS(PAPI_NULL)}},
    {BOTH, "destroy_eventset", STATUS, NULL, {BY_ADDRESS(SET, empty_set)}},
    {C, "detach", STATUS, NULL, {SET_ARG(attached_set)}},
    {C, "disable_component", STATUS, PAPI_shutdown, {INT_ARG(1)}},
    {C, "disable_component_by_name", STATUS, PAPI_shutdown, {NAME_ARG("net")}},
    {C, "enum_cmp_event", STATUS, NULL, {BY_ADDRESS(ANY_NUMBER, (int){PAPI_NATIVE_MASK}), INT_ARG(PAPI_ENUM_FIRST), INT_ARG(0)}},
    {BOTH, "enum_dev_type", STATUS, NULL, {ANY_INT_ARG(PAPI_DEV_TYPE_ENUM__ALL), OUT}},
    {BOTH, "enum_event", STATUS, NULL, {BY_ADDRESS(ANY_NUMBER, (int){PAPI_PRESET_MASK}), INT_ARG(PAPI_ENUM_EVENTS)}},
    {BOTH, "epc", STATUS, NULL, {EVENT_ARG(other_event), OUT, OUT, RATE_OUTPUTS}},
    {C, "event_code_to_name", STATUS, NULL, {EVENT_ARG(added_event), OUT}},
    {FORTRAN, "event_code_to_name", STATUS, NULL, {EVENT_ARG(added_event), STRING}},
    {BOTH, "event_name_to_code", STATUS, NULL, {NAME_ARG(TASK_CLOCK), OUT}},
    {BOTH, "flips", STATUS, NULL, {RATE_OUTPUTS}},
    {BOTH, "flips_rate", STATUS, NULL, {PRESET_ARG(PAPI_FP_INS), RATE_OUTPUTS}},
    {BOTH, "flops", STATUS, NULL, {RATE_OUTPUTS}},
    {BOTH, "flops_rate", STATUS, NULL, {PRESET_ARG(PAPI_FP_OPS), RATE_OUTPUTS}},
    {FORTRAN, "get_clockrate", STATUS, NULL, {}},
    {C, "get_cmp_opt", STATUS, NULL, {INT_ARG(PAPI_COMPONENTINFO), OUT, INT_ARG(0)}},
    {C, "get_component_index", STATUS, NULL, {NAME_ARG("net")}},
    {C, "get_component_info", ADDRESS, NULL, {INT_ARG(0)}},
    {C, "get_dev_attr", STATUS, enumerate_device, {{DEVICE, &device, 0}, INT_ARG(0), INT_ARG(PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA), OUT}},
    {FORTRAN, "get_dev_attr", STATUS, enumerate_device, {INT_ARG(1), INT_ARG(0), INT_ARG(PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA), OUT, STRING}},
    {C, "get_dev_type_attr", STATUS, enumerate_device, {{DEVICE, &device, 0}, INT_ARG(PAPI_DEV_TYPE_ATTR__INT_COUNT), OUT}},
    {FORTRAN, "get_dev_type_attr", STATUS, enumerate_device, {INT_ARG(1), INT_ARG(PAPI_DEV_TYPE_ATTR__CHAR_NAME), OUT, STRING}},
    {BOTH, "get_dmem_info", STATUS, NULL, {OUT}},
    {FORTRAN, "get_domain", STATUS, NULL, {SET_ARG(stopped_set), OUT, INT_ARG(PAPI_DOMAIN)}},
    {C, "get_event_component", STATUS, NULL, {EVENT_ARG(added_event)}},
    {C, "get_event_info", STATUS, NULL, {EVENT_ARG(added_event), OUT}},
    {FORTRAN, "get_event_info", STATUS, NULL, {EVENT_ARG(added_event), STRING, STRING, STRING, OUT, STRING, NULLABLE}},
    {C, "get_eventset_component", STATUS, NULL, {SET_ARG(stopped_set)}},
    {FORTRAN, "get_exe_info", STATUS, NULL, {STRING, STRING, OUT, OUT, OUT, OUT, OUT, OUT}},
    {C, "get_executable_info", ADDRESS, NULL, {}},
    {FORTRAN, "get_granularity", STATUS, NULL, {SET_ARG(stopped_set), OUT, INT_ARG(PAPI_GRANUL)}},
    {C, "get_hardware_info", ADDRESS, NULL, {}},
    {FORTRAN, "get_hardware_info", NOTHING, NULL, {OUT, OUT, OUT, OUT, STRING, OUT, STRING, OUT, OUT}},
    {BOTH, "get_multiplex", STATUS, NULL, {SET_ARG(stopped_set)}},
    {C, "get_opt", STATUS, NULL, {INT_ARG(PAPI_HWINFO), OUT}},
    {C, "get_overflow_event_index", STATUS, NULL, {SET_ARG(stopped_set), ANY_INT_ARG(1), OUT, INT_BY_ADDRESS(1)}},
    {FORTRAN, "get_preload", STATUS, NULL, {STRING}},
    {BOTH, "get_real_cyc", VALUE, NULL, {}},
    {BOTH, "get_real_nsec", VALUE, NULL, {}},
    {BOTH, "get_real_usec", VALUE, NULL, {}},
    {C, "get_shared_lib_info", ADDRESS, NULL, {}},
    {C, "get_thr_specific", STATUS, NULL, {INT_ARG(PAPI_USR1_TLS), OUT}},
    {BOTH, "get_virt_cyc", VALUE, NULL, {}},
    {C, "get_virt_nsec", VALUE, NULL, {}},
    {BOTH, "get_virt_usec", VALUE, NULL, {}},
    {BOTH, "hl_read", STATUS, begin_region, {NAME_ARG("region")}},
    {BOTH, "hl_region_begin", STATUS, NULL, {NAME_ARG("region")}},
    {BOTH, "hl_region_end", STATUS, begin_region, {NAME_ARG("region")}},
    {BOTH, "hl_stop", STATUS, complete_region, {}},
    {BOTH, "ipc", STATUS, NULL, {RATE_OUTPUTS}},
    {BOTH, "is_initialized", STATUS, NULL, {}},
    {C, "library_init", STATUS, PAPI_shutdown, {INT_ARG(PAPI_VER_CURRENT)}},
    {FORTRAN, "library_init", NOTHING, PAPI_shutdown, {INT_BY_ADDRESS(PAPI_VER_CURRENT)}},
    {BOTH, "list_events", STATUS, NULL, {SET_ARG(stopped_set), NULLABLE, INT_BY_ADDRESS(1)}},
    {C, "list_threads", STATUS, NULL, {NULLABLE, INT_BY_ADDRESS(1)}},
    {BOTH, "lock", STATUS, NULL, {INT_ARG(PAPI_USR1_LOCK)}},
    {BOTH, "multiplex_init", STATUS, NULL, {}},
    {BOTH, "num_cmp_hwctrs", STATUS, NULL, {INT_ARG(0)}},
    {C, "num_components", STATUS, NULL, {}},
    {BOTH, "num_counters", STATUS, NULL, {}},
    {BOTH, "num_events", STATUS, NULL, {SET_ARG(stopped_set)}},
    {BOTH, "num_hwctrs", STATUS, NULL, {}},
    {C, "overflow", STATUS, NULL, {SET_ARG(stopped_set), EVENT_ARG(added_event), INT_ARG(1000), ANY_INT_ARG(0), {POINTER, ignore_overflow, 0}}},
    {C, "perror", NOTHING, NULL, {NULLABLE}},
    {FORTRAN, "perror", NOTHING, NULL, {STRING}},
    {C, "profil", STATUS, NULL, {OUT, ANY_INT_ARG(64), NULLABLE, INT_ARG(65536), SET_ARG(stopped_set), EVENT_ARG(added_event), INT_ARG(1000), ANY_INT_ARG(0)}},
    {BOTH, "query_event", STATUS, NULL, {PRESET_ARG(PAPI_TOT_CYC)}},
    {BOTH, "query_named_event", STATUS, NULL, {NAME_ARG(TASK_CLOCK)}},
    {BOTH, "rate_stop", STATUS, start_rate, {}},
    {BOTH, "read", STATUS, NULL, {SET_ARG(running_set), OUT}},
    {BOTH, "read_counters", STATUS, start_counters, {OUT, INT_ARG(1)}},
    {BOTH, "read_ts", STATUS, NULL, {SET_ARG(running_set), OUT, OUT}},
    {BOTH, "register_thread", STATUS, NULL, {}},
    {BOTH, "remove_event", STATUS, NULL, {SET_ARG(stopped_set), EVENT_ARG(added_event)}},
    {BOTH, "remove_events", STATUS, NULL, {SET_ARG(stopped_set), BY_ADDRESS(CODE, added_event), INT_ARG(1)}},
    {BOTH, "remove_named_event", STATUS, NULL, {SET_ARG(stopped_set), NAME_ARG(PAGE_FAULTS)}},
    {BOTH, "reset", STATUS, NULL, {SET_ARG(running_set)}},
    {BOTH, "set_cmp_domain", STATUS, NULL, {INT_ARG(PAPI_DOM_USER), INT_ARG(0)}},
    {BOTH, "set_cmp_granularity", STATUS, NULL, {INT_ARG(PAPI_GRN_THR), INT_ARG(0)}},
    {BOTH, "set_debug", STATUS, NULL, {INT_ARG(PAPI_QUIET)}},
    {BOTH, "set_domain", STATUS, NULL, {INT_ARG(PAPI_DOM_USER)}},
    {FORTRAN, "set_event_domain", STATUS, NULL, {SET_ARG(stopped_set), INT_ARG(PAPI_DOM_USER)}},
    {BOTH, "set_granularity", STATUS, NULL, {INT_ARG(PAPI_GRN_THR)}},
    {FORTRAN, "set_inherit", STATUS, NULL, {ANY_INT_ARG(PAPI_INHERIT_ALL)}},
    {BOTH, "set_multiplex", STATUS, NULL, {SET_ARG(stopped_set)}},
    {C, "set_opt", STATUS, NULL, {INT_ARG(PAPI_DEFDOM), DOMAIN_OPTION}},
    {C, "set_thr_specific", STATUS, NULL, {INT_ARG(PAPI_USR1_TLS), NULLABLE}},
    {BOTH, "shutdown", NOTHING, NULL, {}},
    {C, "sprofil", STATUS, NULL, {{POINTER, &(PAPI_sprofil_t){output_buffer, 64, NULL, 65536}, 0}, INT_ARG(1),
                                  SET_ARG(stopped_set), EVENT_ARG(added_event), INT_ARG(1000), ANY_INT_ARG(0)}},
    {BOTH, "start", STATUS, NULL, {SET_ARG(stopped_set)}},
    {BOTH, "start_counters", STATUS, NULL, {BY_ADDRESS(CODE, other_event), INT_ARG(1)}},
    {BOTH, "state", STATUS, NULL, {SET_ARG(stopped_set), OUT}},
    {BOTH, "stop", STATUS, NULL, {SET_ARG(running_set), NULLABLE}},
    {BOTH, "stop_counters", STATUS, start_counters, {OUT, INT_ARG(1)}},
    {C, "strerror", VALUE, NULL, {ANY_INT_ARG(PAPI_EINVAL)}},
    {BOTH, "thread_id", VALUE, init_threads, {}},
    {BOTH, "thread_init", STATUS, NULL, {{POINTER, pthread_self, 0}}},
    {BOTH, "unlock", STATUS, NULL, {INT_ARG(PAPI_USR1_LOCK)}},
    {BOTH, "unregister_thread", STATUS, NULL, {}},
    {FORTRAN, "unregster_thread", STATUS, NULL, {}},
    {BOTH, "write", STATUS, NULL, {SET_ARG(running_set), OUT}},
};

#endif
