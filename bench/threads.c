/* Concurrent reads, each thread on its own set, in mean CPU time per thread. */
#include "bench.h"

#include <pthread.h>

static pthread_barrier_t barrier;

struct job { int has_page_faults; double cost, floor; };

static void *run_reader(void *argument) {
    struct job *job = argument;
    long long values[2];
    ASSERT_OK(PAPI_register_thread());
    int set = ADD_EVENTS(create_empty_set(), TASK_CLOCK, job->has_page_faults ? PAGE_FAULTS : "perf::CPU-CLOCK");
    int faults_fd = open_software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, -1, 0);
    ASSERT_OK(PAPI_start(set));
    pthread_barrier_wait(&barrier);
    job->cost = TIME_CALLS_ON_CLOCK(CLOCK_THREAD_CPUTIME_ID, 500, ASSERT_OK(PAPI_read(set, values)));
    pthread_barrier_wait(&barrier);
    job->floor = job->has_page_faults ? TIME_CALLS_ON_CLOCK(CLOCK_THREAD_CPUTIME_ID, 200, read_event_fd(faults_fd)) : 0;
    ASSERT_OK(PAPI_stop(set, NULL));
    destroy_set(set);
    close(faults_fd);
    ASSERT_OK(PAPI_unregister_thread());
    return NULL;
}

int main(void) {
    init_library();
    ASSERT_OK(PAPI_thread_init((unsigned long (*)(void))pthread_self));
    for (int has_page_faults = 0; has_page_faults < 2; has_page_faults++)
        for (int thread_count = 1; thread_count <= 64; thread_count *= 4) {
            pthread_t threads[64];
            struct job jobs[64];
            double cost = 0, floor = 0;
            char label[80];
            pthread_barrier_init(&barrier, NULL, thread_count);
            for (int index = 0; index < thread_count; index++) {
                jobs[index].has_page_faults = has_page_faults;
                if (pthread_create(&threads[index], NULL, run_reader, &jobs[index]) != 0) return 1;
            }
            for (int index = 0; index < thread_count; index++) {
                pthread_join(threads[index], NULL);
                cost += jobs[index].cost / thread_count;
                floor += jobs[index].floor / thread_count;
            }
            pthread_barrier_destroy(&barrier);
            snprintf(label, sizeof label, "read%s, %d at once", has_page_faults ? "" : ", clock events only", thread_count);
            report_figure(label, cost, floor);
        }
    return 0;
}
