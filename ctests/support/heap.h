/* Measures the heap usage of the process. */
#ifndef HEAP_H
#define HEAP_H

#include <malloc.h>

/* glibc counts the blocks in its tcache as allocated, so this fills the tcache first. */
static long long get_allocated_bytes(void) {
    for (size_t size = 24; size <= 1032; size += 16) {
        void *volatile blocks[16];
        for (int index = 0; index < 16; index++) blocks[index] = malloc(size);
        for (int index = 0; index < 16; index++) free(blocks[index]);
    }
    return mallinfo2().uordblks;
}

#endif
