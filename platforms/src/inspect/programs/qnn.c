#include <stdint.h>
#include <stdio.h>

/* The start of QnnInterface_t, which is the same in every release of API 2. The wheel has no header for it. */
struct provider {
    uint32_t backend;
    const char *name;
    uint32_t api[3], own_api[3];
    void *earlier_functions[4];
    uint64_t (*get_build)(const char **);
};

uint64_t QnnInterface_getProviders(const struct provider ***providers, uint32_t *count);

int main(void) {
    const struct provider **providers;
    uint32_t count = 0;
    uint64_t status = QnnInterface_getProviders(&providers, &count);
    if (status != 0) {
        printf("QnnInterface_getProviders gave %u\n", (unsigned)status);
        return 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct provider *it = providers[i];
        const char *build = "unknown";
        if (it->api[0] == 2 && it->get_build)
            it->get_build(&build);
        printf("device: the backend %s, API %u.%u.%u, build %s\n", it->name, (unsigned)it->api[0], (unsigned)it->api[1],
               (unsigned)it->api[2], build);
    }
    return 0;
}
