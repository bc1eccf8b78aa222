/* The calls of a measuring program on hardware counters, other than reads. */
#include "platform.h"

#include "../counters.h"

int main(void) {
    check_library();
    init_library();
    report_set_calls(0);
    return 0;
}
