/* build.rs compiles this to assembly, and parses the constants from it in this order. */
#include <stddef.h>

#include "MicAccessTypes.h"
#include "MicBasicTypes.h"
#include "MicAccessErrorTypes.h"
#include "MicAccessApi.h"
#include "MicPowerManagerAPI.h"

#define FACT(number) __asm__ volatile("\n.ascii \"FACT %c0\"" : : "i"((int)(number)))
#define POWER(member) \
    _Static_assert(sizeof ((MicPwrUsage *)0)->member == 4, "a power has 32 bits"); \
    FACT(offsetof(MicPwrUsage, member))

void emit_layout_constants(void) {
    FACT(MIC_ACCESS_API_SUCCESS);
    FACT(eTARGET_SCIF_DRIVER);
    FACT(sizeof(MicDeviceOnSystem));
    FACT(sizeof(MicPwrUsage));
    POWER(total0.prr);
    POWER(total1.prr);
    POWER(pcie.prr);
    POWER(inst.prr);
    POWER(imax.prr);
    POWER(c2x3.prr);
    POWER(c2x4.prr);
    POWER(vccp.pwr);
    POWER(vddg.pwr);
    POWER(vddq.pwr);
}
