/* The rows of reads.c in real time. bench/run has the simulator replace rdpmc with rdtsc and stop single-stepping. */
#define MEASURE_TIME
#include "reads.c"
