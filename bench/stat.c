/* What counting adds to a short command. PAPI has no such tool, so its column shows perf stat. */
#include "process.h"

static double time_command(char **command) { return TIME_CALLS(3, run_or_exit(command, DISCARD_OUTPUT)); }

int main(void) {
#ifdef PAPIX_HAS_LAST_ERROR
    char *stat_program = get_tool_path("papi");
#else
    char *stat_program = "perf";
    /* LD_LIBRARY_PATH names the real PAPI's directory, which would slow or break perf. */
    unsetenv("LD_LIBRARY_PATH");
#endif
    char *default_command[] = {stat_program, "stat", "/bin/true", NULL};
    char *named_events_command[] = {stat_program, "stat", "-e", "task-clock,page-faults", "/bin/true", NULL};
    if (run_command(default_command, DISCARD_OUTPUT) != 0) {
        fprintf(stderr, "Skipped: %s stat failed.\n", stat_program);
        return 0;
    }
    double baseline = time_command((char *[]){"/bin/true", NULL});
    report_in_microseconds("papi stat adds, default events, beside perf stat", time_command(default_command) - baseline, 0);
    report_in_microseconds("papi stat adds, two events, beside perf stat", time_command(named_events_command) - baseline, 0);
    return 0;
}
