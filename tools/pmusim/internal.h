/* The types and functions that the parts of pmusim share. */
#ifndef PMUSIM_INTERNAL_H
#define PMUSIM_INTERNAL_H

#define _GNU_SOURCE
#include <cpuid.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pmusim.h"

#define COUNTER_WIDTH 48
#define COUNTER_MASK ((1LL << COUNTER_WIDTH) - 1)
#define FIXED_BASE 32                  /* Bit of the first fixed counter in a counter mask. */
#define METRIC_BASE 48                 /* Bit of the first topdown metric in a counter mask. */
#define RDPMC_FIXED (1u << 30)         /* rdpmc index of the first fixed counter. */
#define RDPMC_METRICS (1u << 29)       /* rdpmc index of the register that holds all topdown metrics. */
#define OVERFLOW_SKID 3                /* Increments between an overflow and its interrupt. */
#define NS_PER_SECOND 1000000000L      /* An instruction takes 1 ns. */
#define TIMER_HZ 250                   /* The kernel's CONFIG_HZ. */
#define TIMER_INTERVAL (NS_PER_SECOND / TIMER_HZ)
#define MAX_MAPPING_SIZE (1 << 24)
#define FORMAT_LOST (1 << 4)           /* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define SIMULATOR_FAILURE 125
#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define SAMPLE_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define RDPMC_PATH "/sys/bus/event_source/devices/cpu/rdpmc"
#define FOR_EACH_EVENT(name) for (struct event *name = events; name; name = name->next)
#define FOR_EACH_MEMBER(name, group_leader) FOR_EACH_EVENT(name) if (name->leader == (group_leader))

enum { MAX_GROUP_SIZE = 128, MAX_SCHEDULED_COUNT = 2 * MAX_GROUP_SIZE };
enum opcode { SYSCALL = 0x050f, UD2 = 0x0b0f, RDTSC = 0x310f, RDPMC = 0x330f, CPUID = 0xa20f, LOCK_PREFIX = 0xf0 };

/* Encodings for which first <= (encoding & mask) <= last are limited to `counters`. */
struct constraint { unsigned first, last, mask; uint64_t counters; };

/* What the CPU models with the same core design share. */
struct core {
    unsigned general_count, fixed_count, metric_count;
    uint64_t generic_encodings[PERF_COUNT_HW_MAX];
    const struct constraint *constraints;         /* The first match applies. */
    const struct constraint *precise_constraints; /* Tried first if precise_ip is set. */
    uint16_t offcore_encodings[2];
    bool needs_counter_0_for_precise_3;
};

struct cpu_model {
    const char *name;
    unsigned family, number;
    const struct core *core;
};

/* A traced thread, or the context of a CPU's CPU-wide events, whose tid is 0. */
struct task {
    struct task *next, *parent;
    pid_t tid, tgid;
    int cpu_index;
    struct pmusim_totals totals;
    uint64_t first_event_id; /* The task inherits only events with a lower id. */
    uint64_t address;        /* The instruction pointer at the last stop. */
    uint64_t step_address;   /* The instruction being single-stepped, or 0. */
    uint64_t clock_address;  /* The vDSO's clock_gettime. */
    long clock_base;         /* CLOCK_MONOTONIC minus totals.instructions at the last synchronization. */
    long pending_advance;    /* The part of a PMUSIM_ADVANCE that a signal interrupted. */
    long syscall_result, fault_count, switch_count, rotation_timer, injection_delay, injection_argument;
    enum pmusim_action injection;
    bool is_stepping, is_stepping_forced, is_in_syscall, is_emulated, is_multiplexing;
    struct user_regs_struct entry; /* The registers at system call entry. */
    struct event *opening;
};

struct event {
    struct event *next, *leader;
    struct task *target, *opener;
    int cpu_index; /* -1 for any CPU. */
    struct perf_event_attr attr;
    struct perf_event_mmap_page *page;
    int memfd, counter;
    struct stat file;
    enum { STATE_OFF, STATE_ON, STATE_ERROR, STATE_REMOVED } state;
    bool is_active, is_throttled, is_ring_writable;
    bool is_topdown; /* A metric, or a slots event that leads one. */
    uint64_t id, rotation_key, encoding, counter_mask; /* counter_mask is 0 for a software event. */
    int64_t raw_count, previous_raw_count, period_left;
    uint64_t count, time_enabled, time_running, lost_count;
    long interrupt_count, interrupt_tick; /* The overflows in that timer tick. */
    struct { bool is_enabled; int fd, signal; struct f_owner_ex owner; } async;
};

/* main.c */
extern struct options {
    long tick; /* -1 to single-step. */
    long rotation_interval;
    bool has_watchdog, has_rdpmc, uses_rdtsc, throttles_groups;
    const char *kernel_release;
} options;
extern const struct cpu_model *cpu;
long read_setting(const char *path);

/* models.c */
const struct cpu_model *find_cpu_model(const char *name);
bool is_intel(void);
const char *get_vendor(void);
uint64_t get_encoding(uint32_t type, uint64_t config);
long get_weight(uint64_t encoding);
bool is_paired(uint64_t encoding);
bool is_slots(uint64_t encoding);
int get_metric_index(uint64_t encoding);
uint64_t get_metrics_register(void);
uint64_t get_counter_mask(uint64_t encoding, int precise_level);

/* assignment.c */
bool assign_counters(struct event **list, int length, long first_general, int *counters);
int append_hardware_members(struct event *leader, struct event **list, int length);

/* tasks.c */
extern struct task *tasks;
struct task *add_task(pid_t tid, struct task *parent);
struct task *find_task(pid_t tid);
struct task *get_cpu_context(int cpu_index);
bool covers_task(struct event *event, struct task *task);
bool is_privileged(struct task *task);
void refresh_task(struct task *task);
bool read_memory(struct task *task, uint64_t address, void *buffer, size_t size);
bool write_memory(struct task *task, uint64_t address, const void *buffer, size_t size);
const char *format_fd_path(struct task *task, int fd);

/* counters.c */
extern bool is_index_hidden;
bool is_enabled(struct event *event);
bool is_on_counter(struct event *event);
bool is_clock(struct event *event);
bool is_page_faults(struct event *event);
uint32_t get_rdpmc_index(struct event *event);
void update_page(struct event *event);
void update_count(struct event *event);
void reload_counter(struct event *event);
void increment_counter(struct event *event, long instruction_count);

/* sampling.c */
int64_t get_sample_period(struct event *event);
long get_overflow_distance(struct event *event);
bool handle_overflow(struct event *event, struct task *task);
void unthrottle_event(struct event *event, struct task *task);
void translate_overflow_signal(struct task *task);

/* records.c */
bool is_sample_type_supported(uint64_t sample_type);
void log_sample(struct event *event, struct task *task);
void log_throttling(struct event *event, struct task *task, uint32_t record_type);

/* scheduling.c */
extern long reserved_count;
void deactivate_event(struct event *event);
void schedule_events(struct task *task);
void rotate_groups(struct task *task);
void switch_task(struct task *task);

/* execution.c */
long get_interrupt_distance(struct task *task);
long retire_until_signal(struct task *task, long instruction_count);
void retire_instructions(struct task *task, long instruction_count);
void retire_instruction(struct task *task);
void run_background_load(long duration_ns);

/* requests.c */
void apply_injection(struct task *task);
long handle_request(struct task *task, struct user_regs_struct *regs);

/* events.c */
extern struct event *events;
extern uint64_t next_id;
struct event *find_event(struct task *task, int fd);
void install_event(struct task *task, struct event *event, int fd);
void release_closed_events(void);
void apply_exec(struct task *task);

/* validation.c */
long validate_open(struct task *task, struct event *event, pid_t pid, int group_fd);

/* operations.c */
long read_event(struct task *task, struct event *event, uint64_t address, size_t size);
long control_event(struct task *task, struct event *event, unsigned request, uint64_t argument);
void control_opened_events(struct task *task, unsigned request);
long map_event(struct event *event, size_t size, int protection);
void track_fcntl(struct task *task, struct event *event, int fd, int command, uint64_t argument);

/* syscalls.c */
void enter_syscall(struct task *task, struct user_regs_struct *regs);
void exit_syscall(struct task *task, struct user_regs_struct *regs);

/* cpuid.c */
void patch_cpuid(struct task *task, uint64_t address, struct user_regs_struct *entry);
bool emulate_cpuid(struct user_regs_struct *regs);

/* instructions.c */
bool emulate_rdpmc(struct task *task, struct user_regs_struct *regs);
uint64_t find_clock_gettime(pid_t tid);
void resume_task(struct task *task, struct user_regs_struct *regs, int signal);

/* tracing.c */
int trace_tasks(pid_t root);

#endif
