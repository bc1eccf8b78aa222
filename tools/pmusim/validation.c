/* The checks of perf_event_open. Each function returns 0 or a negated errno. */
#include "internal.h"

enum { MAX_READ_FORMAT = 2 * FORMAT_LOST - 1, MIN_PRECISE_3_PERIOD = 128, AMD_MICRO_OPS = 0xc1 };

/* A level above 2 denies every event, as on Debian. */
static bool is_permitted(struct task *task, long highest_paranoid_level) {
    return is_privileged(task) || read_setting(PARANOID_PATH) <= highest_paranoid_level;
}

static long validate_attr(struct task *task, struct perf_event_attr *attr) {
    if (attr->read_format > MAX_READ_FORMAT) return -EINVAL;
    if (!is_permitted(task, attr->exclude_kernel ? 2 : 1)) return -EACCES;
    if (attr->freq ? attr->sample_freq > (uint64_t)read_setting(SAMPLE_RATE_PATH) : attr->sample_period >> 63)
        return -EINVAL;
    if ((attr->inherit_thread && !attr->inherit) || (attr->remove_on_exec && attr->enable_on_exec)) return -EINVAL;
    if (attr->sigtrap || !is_sample_type_supported(attr->sample_type)) {
        warnx("sigtrap = %d with sample_type = %#llx is not simulated", attr->sigtrap, attr->sample_type);
        return -EOPNOTSUPP;
    }
    return 0;
}

/* A process that is not traced is treated as another user's. */
static long resolve_target(struct task *task, struct event *event, pid_t pid) {
    if (event->cpu_index < -1 || event->cpu_index >= MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE)) return -EINVAL;
    if (pid == -1) {
        if (event->cpu_index == -1) return -EINVAL;
        event->target = get_cpu_context(event->cpu_index);
        return is_permitted(task, 0) ? 0 : -EACCES;
    }
    if (pid >= 0 && (event->target = pid ? find_task(pid) : task))
        return is_privileged(event->target) && !is_privileged(task) ? -EACCES : 0;
    return pid < 0 || (kill(pid, 0) && errno == ESRCH) ? -ESRCH : -EACCES;
}

/* AMD's driver forwards precise events to instruction-based sampling, which has two events and no mode filters. */
static long validate_amd_precision(struct event *event) {
    struct perf_event_attr *attr = &event->attr;
    if (attr->precise_ip > 2) return -EOPNOTSUPP;
    if (event->encoding != get_encoding(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) && event->encoding != AMD_MICRO_OPS) return -ENOENT;
    bool has_filter = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle || attr->exclude_host
                      || attr->exclude_guest;
    return has_filter || !attr->sample_period ? -EINVAL : 0;
}

/* Every Intel model has all three levels of precise_ip. */
static long validate_precision(struct event *event) {
    struct perf_event_attr *attr = &event->attr;
    if (!attr->precise_ip) return 0;
    if (!is_intel()) return validate_amd_precision(event);
    bool has_minimum_period = attr->precise_ip == 3 && cpu->core->needs_counter_0_for_precise_3 && !attr->freq;
    return attr->sample_period < (has_minimum_period ? MIN_PRECISE_3_PERIOD : 1) ? -EINVAL : 0;
}

/* Slots and metrics take no modifiers. A metric needs a slots leader, and neither may then sample. */
static long validate_topdown(struct event *event) {
    bool is_metric = get_metric_index(event->encoding) >= 0;
    if (!is_metric && !is_slots(event->encoding)) return 0;
    if (event->attr.config1 || event->attr.config2 || event->encoding >> 16) return -EINVAL;
    struct event *leader = event->leader;
    return is_metric && (!leader || !is_slots(leader->encoding) || leader->attr.sample_period || event->attr.sample_period) ? -EINVAL : 0;
}

static long validate_encoding(struct event *event) {
    struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE) return attr->config < PERF_COUNT_SW_MAX ? 0 : -ENOENT;
    event->encoding = get_encoding(attr->type, attr->config);
    if (!event->encoding && attr->type != PERF_TYPE_RAW) return -ENOENT;
    event->counter_mask = get_counter_mask(event->encoding, attr->precise_ip);
    return validate_precision(event) ?: validate_topdown(event) ?: event->counter_mask ? 0 : -EINVAL;
}

/* The group must fit on an empty PMU: the watchdog and other groups are not considered. */
static long validate_group(struct event *event) {
    struct event *leader = event->leader, *list[MAX_GROUP_SIZE];
    int counters[MAX_GROUP_SIZE], member_count = 0;
    if (leader->leader != leader || leader->target != event->target || leader->cpu_index != event->cpu_index) return -EINVAL;
    if (event->attr.pinned || event->attr.exclusive || (event->target->tid && leader->attr.inherit != event->attr.inherit)) return -EINVAL;
    FOR_EACH_MEMBER(member, leader) member_count++;
    if (member_count == MAX_GROUP_SIZE) return -E2BIG;
    int length = append_hardware_members(leader, list, 0);
    list[length++] = event;
    return assign_counters(list, length, 0, counters) ? 0 : -EINVAL;
}

/* The kernel takes the descriptor before it looks at the target or the event. */
static long validate_descriptor_limit(struct task *task) {
    struct rlimit limit;
    struct stat link;
    if (prlimit(task->tid, RLIMIT_NOFILE, NULL, &limit)) return 0;
    for (int fd = MIN(limit.rlim_cur, INT_MAX); fd-- > 0;)
        if (lstat(format_fd_path(task, fd), &link)) return 0;
    return -EMFILE;
}

/* Completes `event`, whose attr and cpu_index are set. */
long validate_open(struct task *task, struct event *event, pid_t pid, int group_fd) {
    event->state = event->attr.disabled ? STATE_OFF : STATE_ON;
    long result = validate_attr(task, &event->attr) ?: validate_descriptor_limit(task);
    if (result) return result;
    if (group_fd != -1 && !(event->leader = find_event(task, group_fd))) return -EBADF;
    return resolve_target(task, event, pid) ?: validate_encoding(event) ?: event->leader ? validate_group(event) : 0;
}
