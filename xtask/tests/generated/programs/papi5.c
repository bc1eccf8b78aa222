/* Written as for PAPI 5, whose addresses were caddr_t. */
#include <papi.h>

int main(void)
{
    static char code[16];
    PAPI_exe_info_t exe;
    PAPI_sprofil_t profile;
    caddr_t start, end;

    exe.address_info.text_start = (caddr_t)code;
    exe.address_info.text_end = (caddr_t)code + sizeof code;
    start = exe.address_info.text_start;
    end = exe.address_info.text_end;
    profile.pr_off = start;
    return !(end - start == 16 && profile.pr_off == code && PAPI_HIGH_LEVEL_TLS == 2);
}
