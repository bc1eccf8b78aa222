/* The device queries on the host: enumeration, invalid arguments, and consistency with PAPI_get_hardware_info. */
#include "harness.h"

static void *get_device_type(int modifier) {
    void *handle, *end;
    init_library();
    ASSERT_OK(PAPI_enum_dev_type(modifier, &handle));
    ASSERT_EQ(PAPI_enum_dev_type(modifier, &end), PAPI_EINVAL);
    return handle;
}

static int get_type_id(void *handle) {
    int id;
    ASSERT_OK(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &id));
    return id;
}

static int get_next_type_id(int modifier) {
    void *handle;
    ASSERT_OK(PAPI_enum_dev_type(modifier, &handle));
    return get_type_id(handle);
}

static long long get_uint_attribute(void *handle, int id, int attribute) {
    struct { unsigned value, guard; } output = {0, 7};
    ASSERT_OK(PAPI_get_dev_attr(handle, id, attribute, &output.value));
    ASSERT_EQ(output.guard, 7);
    return output.value;
}

TEST(enumeration_filters_terminates_and_restarts) {
    void *handle;
    init_library();
    for (int round = 0; round < 2; round++) {
        for (int id = 0; id < PAPI_DEV_TYPE_ID__MAX_NUM; id++) ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__ALL), id);
        ASSERT_EQ(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle), PAPI_EINVAL);
        ASSERT(handle == NULL);
    }
    ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__CUDA | PAPI_DEV_TYPE_ENUM__ROCM), PAPI_DEV_TYPE_ID__CUDA);
    ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__FIRST), PAPI_DEV_TYPE_ID__CPU);
    ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__CPU), PAPI_DEV_TYPE_ID__CPU);
}

static void *check_first_type_is_cpu(void *unused) {
    ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__ALL), PAPI_DEV_TYPE_ID__CPU);
    return unused;
}

TEST(enumeration_state_is_per_thread) {
    init_library();
    check_first_type_is_cpu(NULL);
    pthread_join(spawn_thread(check_first_type_is_cpu, NULL), NULL);
    ASSERT_EQ(get_next_type_id(PAPI_DEV_TYPE_ENUM__ALL), PAPI_DEV_TYPE_ID__CUDA);
}

TEST(cpu_attributes_match_the_hardware_info) {
    void *cpu = get_device_type(PAPI_DEV_TYPE_ENUM__CPU);
    const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
    const char *name, *vendor;
    int vendor_id, node_thread_count = 0;
    ASSERT_OK(PAPI_get_dev_attr(cpu, 0, PAPI_DEV_ATTR__CPU_CHAR_NAME, &name));
    ASSERT_OK(PAPI_get_dev_type_attr(cpu, PAPI_DEV_TYPE_ATTR__CHAR_NAME, &vendor));
    ASSERT_OK(PAPI_get_dev_type_attr(cpu, PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID, &vendor_id));
    ASSERT(!strcmp(name, hardware->model_string) && !strcmp(vendor, hardware->vendor_string));
    ASSERT_EQ(vendor_id, hardware->vendor);
    ASSERT_EQ(get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_MODEL), hardware->cpuid_model);
    ASSERT_EQ(get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT), hardware->cores);
    ASSERT_EQ(get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT), hardware->nnodes);
    ASSERT_EQ(get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_L2U_CACHE_SIZE), hardware->mem_hierarchy.level[1].cache[0].size);
    for (int node = 0; node < hardware->nnodes; node++) node_thread_count += get_uint_attribute(cpu, node, PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA);
    ASSERT_EQ(node_thread_count, sysconf(_SC_NPROCESSORS_ONLN));
    ASSERT_EQ(get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT), node_thread_count);
}

TEST(invalid_handles_ids_and_attributes_are_rejected) {
    void *cpu = get_device_type(PAPI_DEV_TYPE_ENUM__CPU), *invalid_handles[] = {NULL, &cpu, (char *)cpu + 1};
    int node_count = get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT), value = 7;
    int thread_count = get_uint_attribute(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT);
    int invalid_attributes[] = {-1, PAPI_DEV_ATTR__CUDA_UINT_WARP_SIZE, 64};
    for (int index = 0; index < 3; index++) {
        ASSERT_ERROR(PAPI_get_dev_type_attr(invalid_handles[index], PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &value), PAPI_EINVAL, "PAPI_enum_dev_type");
        ASSERT_ERROR(PAPI_get_dev_attr(invalid_handles[index], 0, PAPI_DEV_ATTR__CPU_UINT_MODEL, &value), PAPI_EINVAL, "PAPI_enum_dev_type");
        ASSERT_ERROR(PAPI_get_dev_type_attr(cpu, invalid_attributes[index], &value), PAPI_ENOSUPP, "PAPI_DEV_TYPE_ATTR__");
        ASSERT_ERROR(PAPI_get_dev_attr(cpu, 0, invalid_attributes[index], &value), PAPI_ENOSUPP, "PAPI_DEV_ATTR__");
    }
    ASSERT_ERROR(PAPI_get_dev_attr(cpu, -1, PAPI_DEV_ATTR__CPU_UINT_MODEL, &value), PAPI_EINVAL, "NUMA node");
    ASSERT_ERROR(PAPI_get_dev_attr(cpu, 1, PAPI_DEV_ATTR__CPU_UINT_MODEL, &value), PAPI_EINVAL, "NUMA node");
    ASSERT_ERROR(PAPI_get_dev_attr(cpu, node_count, PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE, &value), PAPI_EINVAL, "NUMA node");
    ASSERT_ERROR(PAPI_get_dev_attr(cpu, thread_count, PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY, &value), PAPI_EINVAL, "NUMA node");
    ASSERT_EQ(value, 7);
    ASSERT_ERROR(PAPI_get_dev_attr(cpu, 0, PAPI_DEV_ATTR__CPU_UINT_MODEL, NULL), PAPI_EINVAL, "NULL");
    ASSERT_ERROR(PAPI_get_dev_type_attr(cpu, PAPI_DEV_TYPE_ATTR__CHAR_NAME, NULL), PAPI_EINVAL, "NULL");
    ASSERT_ERROR(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, NULL), PAPI_EINVAL, "NULL");
}

TEST(enumeration_requires_init_and_an_enabled_component) {
    void *handle;
    ASSERT_EQ(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle), PAPI_ENOINIT);
    ASSERT_OK(PAPI_disable_component_by_name("sysdetect"));
    init_library();
    ASSERT_ERROR(PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle), PAPI_ECMP_DISABLED, "sysdetect");
}

TEST(sysdetect_is_active_and_has_no_events) {
    int set = create_empty_set(), index = PAPI_get_component_index("sysdetect"), code = PAPI_NATIVE_MASK;
    ASSERT_EQ(PAPI_get_component_info(index)->disabled, 0);
    ASSERT_EQ(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, index), PAPI_ENOEVNT);
    ASSERT_OK(PAPI_assign_eventset_component(set, index));
    ASSERT_EQ(PAPI_start(set), PAPI_EINVAL);
}
