/* Measures two ways of multiplying matrices. Build it with
 *     cc -O2 matmul.c $(pkg-config --cflags --libs papi) */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef N
#define N 512
#endif
enum { BLOCK = N / 16, MAX_EVENTS = 4 };

typedef double matrix[N][N];
static matrix a, b, naive_product, blocked_product;

static void multiply_naive(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++) naive_product[i][j] += a[i][k] * b[k][j];
}

static void multiply_blocked(void) {
    for (int first_k = 0; first_k < N; first_k += BLOCK)
        for (int first_j = 0; first_j < N; first_j += BLOCK)
            for (int i = 0; i < N; i++)
                for (int k = first_k; k < first_k + BLOCK; k++)
                    for (int j = first_j; j < first_j + BLOCK; j++) blocked_product[i][j] += a[i][k] * b[k][j];
}

static void check_status(int status, const char *call) {
    if (status >= PAPI_OK) return;
    PAPI_perror(call);
    exit(1);
}

static void count_events(int set, void (*work)(void), long long *values) {
    check_status(PAPI_start(set), "PAPI_start");
    work();
    check_status(PAPI_stop(set, values), "PAPI_stop");
}

int main(void) {
    const char *hardware[MAX_EVENTS] = {"PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_BR_MSP"};
    const char *software[MAX_EVENTS] = {"perf::TASK-CLOCK", "perf::PAGE-FAULTS"};
    const char **candidates = hardware, *names[MAX_EVENTS];
    long long slow[MAX_EVENTS], fast[MAX_EVENTS];
    int set = PAPI_NULL, count = 0;

    check_status(PAPI_library_init(PAPI_VER_CURRENT), "PAPI_library_init");
    check_status(PAPI_create_eventset(&set), "PAPI_create_eventset");
    if (PAPI_query_named_event(hardware[0]) != PAPI_OK) {
#ifdef PAPIX_HAS_LAST_ERROR
        printf("Using software events. %s.\n", PAPIX_last_error());
#endif
        candidates = software;
    }
    for (int index = 0; index < MAX_EVENTS && candidates[index]; index++) {
        int status = PAPI_add_named_event(set, candidates[index]);
        if (status == PAPI_OK) names[count++] = candidates[index];
        if (count == 0) check_status(status, "PAPI_add_named_event");
    }

    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) a[i][j] = i + j, b[i][j] = i - j;
    count_events(set, multiply_naive, slow);
    count_events(set, multiply_blocked, fast);

    printf("\n%d x %d product %17s %14s %8s\n", N, N, "naive", "blocked", "ratio");
    for (int index = 0; index < count; index++) {
        printf("%-20s %14lld %14lld", names[index], slow[index], fast[index]);
        if (fast[index] > 0) printf(" %8.2f", (double)slow[index] / (double)fast[index]);
        printf("\n");
    }
    PAPI_shutdown();
    return naive_product[N - 1][1] != blocked_product[N - 1][1];
}
