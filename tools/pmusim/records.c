/* Writes records to an event's ring buffer, in the layouts of perf_event_open(2). */
#include "internal.h"

#define ID_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define SUPPORTED_FIELDS (ID_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

struct record { int length; uint64_t words[16]; }; /* words[0] is for the header. */

bool is_sample_type_supported(uint64_t sample_type) { return !(sample_type & ~SUPPORTED_FIELDS); }

/* Appends those of `fields` that the event's sample_type has. */
static void append_fields(struct record *record, struct event *event, struct task *task, uint64_t fields) {
    const struct { uint64_t field, value; } values[] = {
        {PERF_SAMPLE_IDENTIFIER, event->id}, {PERF_SAMPLE_IP, task->address},
        {PERF_SAMPLE_TID, (uint64_t)task->tid << 32 | task->tgid}, {PERF_SAMPLE_TIME, task->totals.instructions},
        {PERF_SAMPLE_ADDR, 0}, {PERF_SAMPLE_ID, event->id}, {PERF_SAMPLE_STREAM_ID, event->id},
        {PERF_SAMPLE_CPU, task->cpu_index}, {PERF_SAMPLE_PERIOD, get_sample_period(event)}};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (values[i].field & fields & event->attr.sample_type) record->words[record->length++] = values[i].value;
}

/* A read-only ring is overwritten. A writable one that is full drops the record. */
static void write_record(struct event *event, struct record *record, uint32_t type, uint16_t misc) {
    struct perf_event_mmap_page *page = event->page;
    struct perf_event_header header = {type, misc, record->length * 8};
    if (!page->data_size) return;
    if (event->is_ring_writable && page->data_head + header.size - page->data_tail >= page->data_size) {
        event->lost_count++;
        return;
    }
    memcpy(record->words, &header, sizeof header);
    uint64_t *ring = (uint64_t *)((char *)page + PAGE_SIZE);
    for (int i = 0; i < record->length; i++) ring[(page->data_head / 8 + i) % (page->data_size / 8)] = record->words[i];
    __atomic_fetch_add(&page->data_head, header.size, __ATOMIC_RELEASE);
}

void log_sample(struct event *event, struct task *task) {
    struct record record = {.length = 1};
    append_fields(&record, event, task, SUPPORTED_FIELDS);
    write_record(event, &record, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
}

void log_throttling(struct event *event, struct task *task, uint32_t record_type) {
    struct record record = {4, {0, task->totals.instructions, event->id, event->id}};
    if (event->attr.sample_id_all) {
        append_fields(&record, event, task, ID_FIELDS);
        append_fields(&record, event, task, PERF_SAMPLE_IDENTIFIER);
    }
    write_record(event, &record, record_type, 0);
}
