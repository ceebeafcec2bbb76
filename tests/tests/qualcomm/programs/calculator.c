// Calls the calculator that Qualcomm built.
#include <stdint.h>
#include <stdio.h>

int calculator_open(const char *uri, uint64_t *handle);
int calculator_sum(uint64_t handle, const int *values, int count, int64_t *sum);
int calculator_max(uint64_t handle, const int *values, int count, int *greatest);
int calculator_close(uint64_t handle);

int main(void) {
    const int values[] = {2000000000, -7, 2000000001, 1000000000};
    uint64_t handle;
    int64_t sum;
    int greatest;
    int code = calculator_open("file:///libcalculator_skel.so?calculator_skel_handle_invoke&_modver=1.0"
                               "&_idlver=1.2.3&_dom=cdsp",
                               &handle);
    if (code != 0)
        return printf("open gave 0x%x\n", code), 1;
    if (calculator_sum(handle, values, 4, &sum) || calculator_max(handle, values, 4, &greatest))
        return 2;
    printf("sum %lld, greatest %d\n", (long long)sum, greatest);
    return calculator_close(handle);
}
