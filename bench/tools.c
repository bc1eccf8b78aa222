/* Whole runs of PAPI's tools. Those that only time the library, such as papi_cost, are omitted. */
#include "process.h"

int main(void) {
    static char *commands[][4] = {
        {"papi_version"}, {"papi_error_codes"}, {"papi_mem_info"}, {"papi_hardware_avail"}, {"papi_component_avail"},
        {"papi_avail"}, {"papi_decode"}, {"papi_native_avail"}, {"papi_xml_event_info"},
        {"papi_event_chooser", "NATIVE", TASK_CLOCK},
    };
    double floor = TIME_CALLS(1, run_or_exit((char *[]){"/bin/true", NULL}, DISCARD_OUTPUT));
    for (size_t index = 0; index < sizeof commands / sizeof *commands; index++) {
        char **command = commands[index], *name = command[0];
        command[0] = get_tool_path(name);
        if (run_command(command, DISCARD_OUTPUT) == 0) report_in_microseconds(name,
                                                                              TIME_CALLS(1, run_or_exit(command, DISCARD_OUTPUT)), floor);
    }
    return 0;
}
