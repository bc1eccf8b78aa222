/*
 * The PAPI interface, as papi-rs implements it.
 * SPDX-License-Identifier: BSD-3-Clause
 *
 * @NOTICE@
 *
 * Each function has a Doxygen comment. A code that is listed after @return has the meaning given
 * at its definition; @retval gives a cause that is specific to the function. After an error,
 * PAPI_perror prints its cause and remedy. If the caller's release lacks a code, the most similar
 * code of that release is returned. Every function is thread-safe. No function is
 * async-signal-safe on an event set that has software-defined events.
 *
 * A function that opens events in the kernel or on a device can fail with an "open error":
 *   PAPI_ENOEVNT     This machine cannot count the event.
 *   PAPI_EPERM       perf_event_paranoid, seccomp or a file's mode forbids it.
 *   PAPI_ECNFLCT     The events cannot be scheduled on the counters together.
 *   PAPI_ECOUNT      The events have too many terms, or need too many file descriptors.
 *   PAPI_ENOSUPP     The kernel, the PMU or the vendor's library lacks a required feature.
 *   PAPI_EINVAL      The target thread or CPU does not exist.
 *   PAPI_EINVAL_DOM  The domain is invalid, or the event never occurs in it.
 *   PAPI_ECOMBO      The event set's options and events are incompatible.
 *   PAPI_ECMP        A software-defined event cannot count the event set's target.
 *   PAPI_ENOMEM      The kernel is out of memory.
 *   PAPI_ESYS        Another system call or a vendor's library failed.
 *
 * These errors are not listed with each function:
 *   PAPI_EISRUN      The call interrupted another on the same thread, from a signal handler or a
 *                    malloc interposer, or timed out waiting for another call on the event set.
 *   PAPI_ECOUNT      The library could not inspect the machine, for lack of a file descriptor.
 *   PAPI_ESYS        The process was forked in the middle of another thread's call.
 *   PAPI_EBUG        An internal error occurred.
 */

#ifndef _PAPI
#define _PAPI

#include <limits.h>
#include <signal.h>
#include <sys/types.h>

#include "papiStdEventDefs.h"

/* A version has four parts of one byte each. */
#define PAPI_VERSION_NUMBER(maj,min,rev,inc) (((maj) << 24) | ((min) << 16) | ((rev) << 8) | (inc))
#define PAPI_VERSION_MAJOR(version) (((version) >> 24) & 0xff)
#define PAPI_VERSION_MINOR(version) (((version) >> 16) & 0xff)
#define PAPI_VERSION_REVISION(version) (((version) >> 8) & 0xff)
#define PAPI_VERSION_INCREMENT(version) ((version) & 0xff)

/* The PAPI release whose interface this is. Build systems match the text of the next line. */
#define PAPI_VERSION PAPI_VERSION_NUMBER(7,2,0,0)
/* Pass this to PAPI_library_init, which returns it on success. */
#define PAPI_VER_CURRENT (PAPI_VERSION & 0xffff0000)

/* The class of an event code. */
#define IS_PRESET(code) (((code) & PAPI_PRESET_MASK) && !((code) & PAPI_NATIVE_MASK))
#define IS_NATIVE(code) (!((code) & PAPI_PRESET_MASK) && ((code) & PAPI_NATIVE_MASK))
#define IS_USER_DEFINED(code) (((code) & PAPI_PRESET_MASK) && ((code) & PAPI_NATIVE_MASK))

/* The parts of a cache's `type`, to compare with the PAPI_MH_TYPE_ constants. */
#define PAPI_MH_CACHE_TYPE(type) ((type) & 0xf)
#define PAPI_MH_CACHE_WRITE_POLICY(type) ((type) & 0xf0)
#define PAPI_MH_CACHE_REPLACEMENT_POLICY(type) ((type) & 0xf00)
#define PAPI_MH_CACHE_ALLOCATION_POLICY(type) ((type) & 0xf0000)

/* Aliases for source compatibility. */
#define long_long long long
#define u_long_long unsigned long long
#define PAPI_COMPONENT_INDEX(code) PAPI_get_event_component(code)
#define PAPI_descr_error(code) PAPI_strerror(code)

/* Sources for PAPI 5 and 6 store addresses in a caddr_t, which glibc hides in strict ISO modes. */
#if defined(__GLIBC__) && !defined(__daddr_t_defined)
typedef char *caddr_t;
#endif

/*
 * An address in the process. C++ does not convert void * to caddr_t, so build C++ that was
 * written for PAPI 5 or 6 with -DPAPI_CADDR_T_ADDRESSES.
 */
#ifdef PAPI_CADDR_T_ADDRESSES
typedef char *vptr_t;
#else
typedef void *vptr_t;
#endif

#pragma GCC visibility push(default)
/* Counts are long long, which C89 and C++98 have only as an extension. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long"

#ifdef __cplusplus
extern "C" {
#endif

@BODY@

#ifdef __cplusplus
}
#endif

#pragma GCC diagnostic pop
#pragma GCC visibility pop

#endif
