/* Assigns events to counters with the greedy method of Linux's driver, which can miss an assignment that exists. */
#include "internal.h"

enum { MAX_CHOICE_COUNT = 16, FRONTEND_ENCODING = 0x1c6, LOAD_LATENCY_ENCODING = 0x1cd };

/* Whether the events with either encoding need at most `register_count` different values of config1. */
static bool fits_registers(struct event **list, int length, uint16_t first, uint16_t second, int register_count) {
    uint64_t values[2];
    int value_count = 0;
    for (int i = 0; i < length; i++) {
        uint16_t encoding = list[i]->encoding;
        if (encoding != first && encoding != second) continue;
        int index = 0;
        while (index < value_count && values[index] != list[i]->attr.config1) index++;
        if (index == register_count) return false;
        if (index == value_count) values[value_count++] = list[i]->attr.config1;
    }
    return true;
}

static bool fits_extra_registers(struct event **list, int length) {
    const uint16_t *offcore = cpu->core->offcore_encodings;
    return !is_intel()
           || (fits_registers(list, length, offcore[0], offcore[1], 2)
               && fits_registers(list, length, FRONTEND_ENCODING, FRONTEND_ENCODING, 1)
               && fits_registers(list, length, LOAD_LATENCY_ENCODING, LOAD_LATENCY_ENCODING, 1));
}

/* Takes the events with the fewest allowed counters first. Each gets a fixed counter if it can, or else the first
 * free general one from `first_general` on. The kernel starts from 0; other values vary the result. */
bool assign_counters(struct event **list, int length, long first_general, int *counters) {
    unsigned general_count = cpu->core->general_count;
    uint64_t used = 0;
    for (int choice_count = 1; choice_count <= MAX_CHOICE_COUNT; choice_count++)
        for (int i = 0; i < length; i++) {
            if (__builtin_popcountll(list[i]->counter_mask) != choice_count) continue;
            uint64_t available = list[i]->counter_mask & ~used;
            if (!available) return false;
            int counter = available >> FIXED_BASE ? FIXED_BASE + __builtin_ctzll(available >> FIXED_BASE) : first_general % general_count;
            while (!(available >> counter & 1)) counter = (counter + 1) % general_count;
            used |= (is_paired(list[i]->encoding) ? 3ULL : 1ULL) << counter;
            counters[i] = counter;
        }
    return fits_extra_registers(list, length);
}

/* Returns the new length of `list`. A disabled sibling needs no counter. */
int append_hardware_members(struct event *leader, struct event **list, int length) {
    FOR_EACH_MEMBER(member, leader)
        if (member->counter_mask && (member == leader || member->state == STATE_ON)) list[length++] = member;
    return length;
}
