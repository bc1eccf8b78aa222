/* Event sets that mix CPU events, sensor counters and sensor gauges. */
#include "sensors.h"

#include <signal.h>

static void set_sensor_values(long long temperature, long long energy) {
    write_number(HWMON, "temp1_input", temperature);
    write_number(ZONE, "energy_uj", energy);
}

/* The order of the events differs from the order of their components. */
static int create_mixed_set(void) {
    create_fake_sensors();
    return CREATE_SET(TEMPERATURE, ENERGY, PAGE_FAULTS);
}

TEST(one_read_returns_faults_energy_and_temperature) {
    int set = start_set(create_mixed_set());
    long long values[3];
    set_sensor_values(-5500, 1700);
    touch_pages(500);
    ASSERT_VALUES(set, -5500, 700);
    set_sensor_values(61000, 2000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_EQ(values[0], 61000);
    ASSERT_EQ(values[1], 1000);
    ASSERT_BETWEEN(values[2], 500, 560);
    set_sensor_values(1, 9000);
    ASSERT_VALUES(set, 61000, 1000, values[2]);
    ASSERT_VALUES(start_set(set), 1, 0);
}

TEST(reset_and_accum_zero_counters_but_not_gauges) {
    int set = start_set(create_mixed_set());
    long long totals[3] = {1, 2, 3};
    set_sensor_values(50000, 1500);
    touch_pages(500);
    ASSERT_OK(PAPI_accum(set, totals));
    ASSERT_EQ(totals[0], 50001);
    ASSERT_EQ(totals[1], 502);
    ASSERT_BETWEEN(totals[2], 503, 560);
    set_sensor_values(52000, 1600);
    ASSERT_VALUES(set, 52000, 100);
    ASSERT_OK(PAPI_reset(set));
    ASSERT_VALUES(set, 52000, 0);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_reset(set));
    ASSERT_VALUES(set, 0, 0, 0);
}

TEST(write_sets_counters_but_not_gauges) {
    int set = start_set(create_mixed_set());
    ASSERT_OK(PAPI_write(set, (long long[]){-7, 5000, 0}));
    set_sensor_values(47000, 1010);
    ASSERT_VALUES(set, 47000, 5010);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_VALUES(set, 47000, 5010);
    ASSERT_VALUES(start_set(set), 47000, 0);
}

TEST(removing_and_adding_events_preserves_the_other_values) {
    int set = start_set(create_mixed_set());
    set_sensor_values(-3000, 1250);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_remove_named_event(set, PAGE_FAULTS));
    ASSERT_VALUES(set, -3000, 250);
    ASSERT_OK(PAPI_remove_named_event(set, TEMPERATURE));
    ASSERT_OK(PAPI_add_named_event(set, POWER_LIMIT));
    ASSERT_VALUES(set, 250, 0);
    ASSERT_VALUES(start_set(set), 0, 95000000);
}

TEST(sensor_read_failure_leaves_the_values_unchanged) {
    int set = start_set(create_mixed_set());
    long long values[3] = {0}, totals[3] = {1, 2, 3};
    set_sensor_values(0, 1100);
    write_file(HWMON "/temp1_input", "N/A\n");
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ESYS, "number");
    ASSERT_EQ(PAPI_accum(set, totals), PAPI_ESYS);
    ASSERT_EQ(PAPI_reset(set), PAPI_ESYS);
    ASSERT(!values[0] && totals[0] == 1 && totals[1] == 2 && totals[2] == 3);
    set_sensor_values(40000, 1200);
    ASSERT_VALUES(set, 40000, 200);

    ASSERT(truncate(HWMON "/temp1_input", 0) == 0);
    ASSERT_EQ(PAPI_stop(set, values), PAPI_ESYS);
    ASSERT_EQ(PAPI_read(set, values), PAPI_ECLOST);
    ASSERT_EQ(PAPI_start(set), PAPI_ESYS);
    ASSERT_EQ(PAPI_stop(set, values), PAPI_ENOTRUN);
    set_sensor_values(41000, 1300);
    ASSERT_VALUES(start_set(set), 41000, 0);
}

TEST(failed_sensor_add_leaves_the_set_unchanged) {
    create_fake_sensors();
    write_file(HWMON "/temp2_input", "broken\n");
    int set = CREATE_SET(TEMPERATURE, ENERGY);
    ASSERT_ERROR(PAPI_add_named_event(set, "coretemp:::hwmon0:temp2_input"), PAPI_ESYS, HWMON "/temp2_input");
    ASSERT_ERROR(PAPI_add_named_event(set, "coretemp:::hwmon0:temp3_input"), PAPI_ENOEVNT, "temp3_input", "PAPI_enum_cmp_event");
    ASSERT_EQ(PAPI_num_events(set), 2);
    ASSERT_VALUES(start_set(set), 45000, 0);
}

TEST(assigned_set_accepts_only_its_components_events) {
    create_fake_sensors();
    int cpu_set = create_empty_set(), sensor_set = create_empty_set();
    ASSERT_OK(PAPI_assign_eventset_component(cpu_set, 0));
    ASSERT_ERROR(PAPI_add_named_event(cpu_set, TEMPERATURE), PAPI_EINVAL, "assign", "perf_event");
    ASSERT_OK(PAPI_assign_eventset_component(sensor_set, PAPI_get_component_index("coretemp")));
    ASSERT_OK(PAPI_add_named_event(sensor_set, TEMPERATURE));
    ASSERT_ERROR(PAPI_add_named_event(sensor_set, PAGE_FAULTS), PAPI_EINVAL, "assign", "coretemp");
    ASSERT_EQ(PAPI_add_named_event(sensor_set, ENERGY), PAPI_EINVAL);
    ASSERT_VALUES(start_set(sensor_set), 45000);
}

TEST(cpu_event_added_after_a_sensor_uses_the_default_domain) {
    if (!can_count_kernel()) SKIP("needs to count in the kernel");
    create_fake_sensors();
    init_library();
    ASSERT_OK(PAPI_set_domain(PAPI_DOM_KERNEL));
    int set = start_set(CREATE_SET(TEMPERATURE, PAGE_FAULTS));
    long long values[2];
    touch_pages(500);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_BETWEEN(values[1], 0, 50);
}

TEST(rejected_option_leaves_every_component_unchanged) {
    int set = CREATE_SET(PAGE_FAULTS, "io:::syscw");
    long long values[2];
    pid_t child = fork();
    if (child == 0) pause();
    ASSERT_ERROR(PAPI_attach(set, child), PAPI_ECOMBO, "io", "attach");
    if (sysconf(_SC_NPROCESSORS_ONLN) > 1) ASSERT(set_granularity(set, PAPI_GRN_SYS_CPU) < 0);
    start_set(set);
    touch_pages(500);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_BETWEEN(values[0], 500, 560);
}

TEST(user_events_combine_the_events_of_one_sensor) {
    create_fake_sensors();
    write_number(HWMON, "temp2_input", 50000);
    setenv("PAPI_USER_EVENTS_FILE",
           create_temp_file("CPU,perf\nEVENT,GAP,DERIVED_SUB," TEMPERATURE ",coretemp:::hwmon0:temp2_input\n"
                     "EVENT,HEADROOM,DERIVED_SUB," POWER_LIMIT "," ENERGY "\n"), 1);
    int set = start_set(CREATE_SET("GAP", TEMPERATURE, "HEADROOM"));
    set_sensor_values(44000, 1300);
    ASSERT_VALUES(set, -6000, 44000, 95000000 - 300);
}

static int sensor_only_set, set_with_faults;

static void *start_two_sets(void *unused) {
    sensor_only_set = start_set(CREATE_SET(TEMPERATURE, ENERGY));
    set_with_faults = start_set(CREATE_SET(TEMPERATURE, ENERGY, PAGE_FAULTS));
    set_sensor_values(46000, 1100);
    return unused;
}

TEST(thread_exit_freezes_only_sets_that_count_the_thread) {
    create_fake_sensors();
    init_library();
    pthread_join(spawn_thread(start_two_sets, NULL), NULL);
    set_sensor_values(47000, 1200);
    ASSERT_VALUES(sensor_only_set, 47000, 200);
    ASSERT_VALUES(set_with_faults, 46000, 100);
    ASSERT_OK(PAPI_stop(set_with_faults, NULL));
    ASSERT_OK(PAPI_remove_named_event(set_with_faults, PAGE_FAULTS));
    ASSERT_VALUES(start_set(set_with_faults), 47000, 0);
}

TEST(forked_child_opens_its_own_sensors) {
    int descriptor_count = count_open_descriptors(), set = start_set(create_mixed_set());
    long long values[3];
    pid_t child = fork();
    if (child == 0) {
        ASSERT_EQ(PAPI_read(set, values), PAPI_ENOEVST);
        ASSERT_EQ(count_open_descriptors(), descriptor_count);
        int child_set = start_set(CREATE_SET(ENERGY, "io:::wchar"));
        write_file(ZONE "/energy_uj", "1400\n");
        ASSERT_VALUES(child_set, 400, 5);
        ASSERT_EQ(count_threads(), 2);
        PAPI_shutdown();
        WAIT_UNTIL(count_threads() == 1);
        exit(0);
    }
    wait_for_success(child);
    ASSERT_VALUES(set, 45000, 400);
}

static volatile long long last_vector, temperature_in_handler;

static void record_overflow(int set, void *address, long long vector, void *context) {
    long long values[3];
    (void)address, (void)context;
    if (PAPI_read(set, values) == PAPI_OK) temperature_in_handler = values[0];
    last_vector = vector;
    overflow_count++;
}

TEST(energy_overflows_by_polling) {
    int set = create_mixed_set();
    ASSERT_ERROR(PAPI_overflow(set, get_event_code(TEMPERATURE), 10, 0, record_overflow), PAPI_EINVAL, TEMPERATURE, "threshold");
    ASSERT_OK(PAPI_overflow(set, get_event_code(ENERGY), 1000, 0, record_overflow));
    start_set(set);
    for (int step = 1; step <= 3; step++) {
        set_sensor_values(40000 + step, 1000 + step * 1000);
        spin_for_ns(60 * NS_PER_MS);
        ASSERT_EQ(overflow_count, step);
        ASSERT_EQ(last_vector, 1 << 1);
        ASSERT_EQ(temperature_in_handler, 40000 + step);
    }
}

TEST(cpu_event_overflows_in_a_mixed_set) {
    int set = create_mixed_set();
    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 100, 0, record_overflow));
    start_set(set);
    touch_pages(1000);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_EQ(overflow_count, 10);
    ASSERT_EQ(last_vector, 1 << 2);
    ASSERT_EQ(temperature_in_handler, 45000);
}

TEST(cleanup_releases_all_descriptors_and_threads) {
    create_fake_sensors();
    int descriptor_count = count_open_descriptors(), set = start_set(CREATE_SET(TEMPERATURE, ENERGY, "io:::rchar", "stealtime:::TOTAL"));
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_cleanup_eventset(set));
    WAIT_UNTIL(count_threads() == 1);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    start_set(add_named_events(set, (const char *[]){ENERGY, NULL}));
    PAPI_shutdown();
    WAIT_UNTIL(count_threads() == 1);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
}
