#!/bin/bash
# The table of presets and user events is not locked while a definition's native events are looked up.
source "$(dirname "$0")/../support/harness.sh"

# The lookup of an unknown name loads this in place of libpfm.
build_program plugin.so -shared -fPIC -x c - <<'C'
#include <papi.h>
#include <stdio.h>
__attribute__((constructor)) static void query_definitions(void) {
    static PAPI_event_info_t info;
    int code;
    if (PAPI_event_name_to_code("FIRST", &code) == PAPI_OK && PAPI_get_event_info(code, &info) == PAPI_OK)
        printf("constructor found %s\n", info.symbol);
}
C
build_program loader -x c - <<'C'
#include <papi.h>
int main(void) {
    PAPI_option_t option = {.events_file = "events.csv"};
    PAPI_library_init(PAPI_VER_CURRENT);
    return PAPI_set_opt(PAPI_USER_EVENTS_FILE, &option) || PAPI_query_named_event("LAST");
}
C

constructor_may_call_papi_while_a_file_loads() {
    printf '%s\n' CPU,perf EVENT,FIRST,NOT_DERIVED,faults EVENT,UNKNOWN,NOT_DERIVED,NO_SUCH_EVENT \
        EVENT,LAST,NOT_DERIVED,FIRST >events.csv
    PAPI_LIBPFM=$PWD/plugin.so timeout 20 ./loader >output
    grep -x 'constructor found FIRST' output
}

run_test constructor_may_call_papi_while_a_file_loads
