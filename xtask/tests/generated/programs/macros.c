/* Uses each function-like macro, struct tag and typedef that abi.tsv does not list. */
#include <papi.h>
#include <papi.h>

#include <assert.h>

#if !defined(_PAPI) || !defined(_PAPISTDEVENTDEFS) || !defined(PAPI_TOT_CYC)
#error "programs test for these"
#endif
#if PAPI_VERSION < PAPI_VERSION_NUMBER(7, 2, 0, 0) || PAPI_VERSION_MAJOR(PAPI_VERSION) != 7
#error "the version macros must work in #if"
#endif

/* Comparing pointers to different types does not compile. */
#define ASSERT_SAME_TYPE(a, b) assert((a *)0 == (b *)0)

typedef int (*debug_handler)(int);

static void check_types(void)
{
    PAPI_dev_type_id_e id = PAPI_DEV_TYPE_ID__CUDA;
    PAPI_dev_type_attr_e type_attr = PAPI_DEV_TYPE_ATTR__INT_COUNT;
    PAPI_dev_attr_e attr = PAPI_DEV_ATTR__CPU_UINT_MODEL;

    assert(sizeof id == 4 && sizeof type_attr == 4 && sizeof attr == 4);
    ASSERT_SAME_TYPE(PAPI_debug_handler_t, debug_handler);
    ASSERT_SAME_TYPE(PAPI_thread_id_t, unsigned long);
    ASSERT_SAME_TYPE(PAPI_user_defined_events_file_t, char *);
    ASSERT_SAME_TYPE(vptr_t, void *);
    ASSERT_SAME_TYPE(PAPI_addr_range_option_t, struct _papi_addr_range_option);
    ASSERT_SAME_TYPE(PAPI_address_map_t, struct _papi_address_map);
    ASSERT_SAME_TYPE(PAPI_all_thr_spec_t, struct _papi_all_thr_spec);
    ASSERT_SAME_TYPE(PAPI_attach_option_t, struct _papi_attach_option);
    ASSERT_SAME_TYPE(PAPI_component_info_t, struct _papi_component_option);
    ASSERT_SAME_TYPE(PAPI_cpu_option_t, struct _papi_cpu_option);
    ASSERT_SAME_TYPE(PAPI_debug_option_t, struct _papi_debug_option);
    ASSERT_SAME_TYPE(PAPI_dmem_info_t, struct _dmem_t);
    ASSERT_SAME_TYPE(PAPI_domain_option_t, struct _papi_domain_option);
    ASSERT_SAME_TYPE(PAPI_event_info_t, struct event_info);
    ASSERT_SAME_TYPE(PAPI_exe_info_t, struct _papi_program_info);
    ASSERT_SAME_TYPE(PAPI_granularity_option_t, struct _papi_granularity_option);
    ASSERT_SAME_TYPE(PAPI_hw_info_t, struct _papi_hw_info);
    ASSERT_SAME_TYPE(PAPI_inherit_option_t, struct _papi_inherit_option);
    ASSERT_SAME_TYPE(PAPI_itimer_option_t, struct _papi_itimer_option);
    ASSERT_SAME_TYPE(PAPI_mh_cache_info_t, struct _papi_mh_cache_info);
    ASSERT_SAME_TYPE(PAPI_mh_info_t, struct _papi_mh_info);
    ASSERT_SAME_TYPE(PAPI_mh_level_t, struct _papi_mh_level_info);
    ASSERT_SAME_TYPE(PAPI_mh_tlb_info_t, struct _papi_mh_tlb_info);
    ASSERT_SAME_TYPE(PAPI_mpx_info_t, struct _papi_mpx_info);
    ASSERT_SAME_TYPE(PAPI_multiplex_option_t, struct _papi_multiplex_option);
    ASSERT_SAME_TYPE(PAPI_preload_info_t, struct _papi_preload_option);
    ASSERT_SAME_TYPE(PAPI_shlib_info_t, struct _papi_shared_lib_info);
    ASSERT_SAME_TYPE(PAPI_sprofil_t, struct _papi_sprofil);
}

/* Stubs show what the two aliases expand to, without linking the library. */
#define PAPI_get_event_component(code) ((code) + 1)
#define PAPI_strerror(code) ((code) + 2)

static void check_macros(void)
{
    int version = PAPI_VERSION_NUMBER(1, 2, 3, 4);
    int preset = PAPI_TOT_CYC, native = PAPI_NATIVE_MASK | 5, user = PAPI_UE_MASK | 5;
    int cache = PAPI_MH_TYPE_DATA | PAPI_MH_TYPE_WB | PAPI_MH_TYPE_FIFO | PAPI_MH_TYPE_RW_ALLOC;

    assert(version == 0x01020304);
    assert(PAPI_VERSION_MAJOR(version) == 1 && PAPI_VERSION_MINOR(version) == 2);
    assert(PAPI_VERSION_REVISION(version) == 3 && PAPI_VERSION_INCREMENT(version) == 4);
    assert(IS_PRESET(preset) && !IS_PRESET(native) && !IS_PRESET(user));
    assert(!IS_NATIVE(preset) && IS_NATIVE(native) && !IS_NATIVE(user));
    assert(!IS_USER_DEFINED(preset) && !IS_USER_DEFINED(native) && IS_USER_DEFINED(user));
    assert(PAPI_MH_CACHE_TYPE(cache) == PAPI_MH_TYPE_DATA);
    assert(PAPI_MH_CACHE_WRITE_POLICY(cache) == PAPI_MH_TYPE_WB);
    assert(PAPI_MH_CACHE_REPLACEMENT_POLICY(cache) == PAPI_MH_TYPE_FIFO);
    assert(PAPI_MH_CACHE_ALLOCATION_POLICY(cache) == PAPI_MH_TYPE_RW_ALLOC);
    assert(PAPI_COMPONENT_INDEX(10) == 11 && PAPI_descr_error(10) == 12);
    assert((~PAPI_PRESET_MASK & preset) == 59);
    /* Programs rely on papi.h to include these. */
    assert(INT_MAX > SIGINT && sizeof(pid_t) == 4);
}

/* Up to here, -pedantic has checked that the header itself does not warn about long long. */
#pragma GCC diagnostic ignored "-Wlong-long"
typedef void (*overflow_handler)(int, void *, long long, void *);

int main(void)
{
    ASSERT_SAME_TYPE(long_long, long long);
    ASSERT_SAME_TYPE(u_long_long, unsigned long long);
    ASSERT_SAME_TYPE(PAPI_overflow_handler_t, overflow_handler);
    check_types();
    check_macros();
    return 0;
}
