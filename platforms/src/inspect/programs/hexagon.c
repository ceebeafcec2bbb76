#include <remote.h>
#include <stdint.h>
#include <stdio.h>

/* Older SDKs have no names for these. */
enum { GET_DSP_INFO = 2, COMPUTE_DOMAIN = 3, VERSION = 6 };

int main(void) {
    uint32_t query[3] = {COMPUTE_DOMAIN, VERSION, 0};
    int status = remote_handle_control(GET_DSP_INFO, query, sizeof query);
    if (status == 0 && query[2] != 0)
        printf("device: compute DSP, Hexagon v%x\n", (unsigned)query[2] & 0xff);
    else
        printf("remote_handle_control gave 0x%x\n", (unsigned)status);
    return 0;
}
