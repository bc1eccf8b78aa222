/* Counter registers and mmap pages. A register has 48 bits, starts at -period and is reloaded on overflow. */
#include "internal.h"

#define MAX_PERIOD (COUNTER_MASK >> 1)

bool is_index_hidden;

static int64_t extend_sign(uint64_t value) { return (int64_t)(value << (64 - COUNTER_WIDTH)) >> (64 - COUNTER_WIDTH); }

bool is_enabled(struct event *event) { return event->state == STATE_ON && event->leader->state == STATE_ON; }
bool is_on_counter(struct event *event) { return event->is_active && event->counter_mask; }
bool is_clock(struct event *event) { return !event->counter_mask && event->attr.config <= PERF_COUNT_SW_TASK_CLOCK; }
bool is_page_faults(struct event *event) { return !event->counter_mask && event->attr.config == PERF_COUNT_SW_PAGE_FAULTS; }

uint32_t get_rdpmc_index(struct event *event) {
    if (event->counter >= METRIC_BASE) return RDPMC_METRICS;
    return event->counter >= FIXED_BASE ? RDPMC_FIXED | (event->counter - FIXED_BASE) : (uint32_t)event->counter;
}

/* time_mult stays 0, and time_offset advances with each instruction instead. */
void update_page(struct event *event) {
    struct perf_event_mmap_page *page = event->page;
    bool has_index = is_on_counter(event) && !event->is_throttled && options.has_rdpmc && !is_index_hidden;
    page->lock += 2;
    page->cap_bit0_is_deprecated = page->cap_user_time = 1;
    page->cap_user_rdpmc = options.has_rdpmc && event->counter_mask;
    page->pmc_width = COUNTER_WIDTH;
    page->index = has_index ? get_rdpmc_index(event) + 1 : 0;
    page->offset = event->count - (has_index ? event->previous_raw_count : 0);
    page->time_enabled = event->time_enabled;
    page->time_running = event->time_running;
    page->time_offset = 0;
}

/* Like the kernel, this stores previous_raw_count without sign extension, and it clears a topdown
 * register without updating the page. */
void update_count(struct event *event) {
    if (!is_on_counter(event)) return;
    int64_t delta = event->is_topdown ? event->raw_count : extend_sign(event->raw_count - event->previous_raw_count);
    if (event->is_topdown) event->raw_count = 0;
    event->previous_raw_count = event->raw_count & COUNTER_MASK;
    event->count += delta;
    event->period_left -= delta;
}

/* Starts the next period if the current one is over. */
void reload_counter(struct event *event) {
    int64_t period = get_sample_period(event) ?: MAX_PERIOD;
    if (event->period_left <= 0) event->period_left = period + event->period_left % period;
    event->raw_count = event->previous_raw_count = event->is_topdown ? 0 : -MIN(event->period_left, MAX_PERIOD - OVERFLOW_SKID);
}

/* A sampling event's overflow is left to handle_overflow. */
void increment_counter(struct event *event, long instruction_count) {
    if (is_clock(event)) {
        event->count += instruction_count;
        event->period_left -= instruction_count;
    }
    if (!event->counter_mask || event->attr.exclude_user) return;
    uint64_t increment = instruction_count * get_weight(event->encoding);
    while (!event->attr.sample_period && !event->is_topdown && increment >= (uint64_t)(OVERFLOW_SKID - event->raw_count)) {
        increment -= OVERFLOW_SKID - event->raw_count;
        event->raw_count = OVERFLOW_SKID;
        update_count(event);
        reload_counter(event);
        update_page(event);
    }
    event->raw_count += increment;
}
