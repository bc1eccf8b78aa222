/* Parses the options, which the top of `run` describes, and starts the program. Without a program, it
 * prints the model's vendor, family, number and count of topdown metrics, for `run`. */
#include "internal.h"

struct options options = {.tick = -1, .rotation_interval = 10000, .kernel_release = "7.3.0"};
const struct cpu_model *cpu;

/* The settings are plain files that `run` creates and the program may change. */
long read_setting(const char *path) {
    long value;
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%ld", &value) != 1) errx(SIMULATOR_FAILURE, "cannot read a number from %s", path);
    fclose(file);
    return value;
}

static long parse_number(int option, long minimum) {
    char *end;
    long value = strtol(optarg, &end, 10);
    if (end == optarg || *end || value < minimum) errx(SIMULATOR_FAILURE, "-%c is '%s', expected an integer from %ld", option, optarg, minimum);
    return value;
}

static void parse_options(int argc, char **argv) {
    for (int option; (option = getopt(argc, argv, "+wRTt:k:m:p:s:")) != -1;) {
        switch (option) {
        case 'w': options.has_watchdog = true; break;
        case 'T': options.uses_rdtsc = true; break;
        case 't': options.tick = parse_number(option, 0); break;
        case 'k': options.kernel_release = optarg; break;
        case 'm': options.rotation_interval = parse_number(option, 1) * (NS_PER_SECOND / 1000); break;
        /* `run` puts these in the settings. */
        case 'p': parse_number(option, -1); break;
        case 's': parse_number(option, 1); break;
        case 'R': break;
        default: exit(SIMULATOR_FAILURE);
        }
    }
    int major, minor;
    if (sscanf(options.kernel_release, "%d.%d", &major, &minor) != 2 || strlen(options.kernel_release) >= _UTSNAME_RELEASE_LENGTH)
        errx(SIMULATOR_FAILURE, "-k is '%s', expected MAJOR.MINOR", options.kernel_release);
    options.throttles_groups = major > 6 || (major == 6 && minor >= 16);
}

int main(int argc, char **argv) {
    parse_options(argc, argv);
    if (optind == argc) errx(SIMULATOR_FAILURE, "MODEL is missing");
    if (!(cpu = find_cpu_model(argv[optind]))) errx(SIMULATOR_FAILURE, "MODEL '%s' is not in cpu_models", argv[optind]);
    if (++optind == argc) return printf("%s %u %u %u\n", get_vendor(), cpu->family, cpu->number, cpu->core->metric_count) < 0;
    /* A single step is fastest when tracer and tracee share a CPU. */
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    if (options.tick < 0) sched_setaffinity(0, sizeof cpus, &cpus);
    pid_t root = fork();
    if (!root) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        execvp(argv[optind], argv + optind);
        err(127, "cannot execute %s", argv[optind]);
    }
    /* The simulator holds a descriptor for each event of every process. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return trace_tasks(root);
}
