extern int kernel_starts;

static volatile int order;

__attribute__((constructor(300))) static void second(void) { order = order * 10 + 2; }

__attribute__((constructor(200))) static void first(void) {
    order = order * 10 + 1;
    kernel_starts++;
}

int started(void) { return order; }
