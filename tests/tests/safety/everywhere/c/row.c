extern int row_starts;

__attribute__((constructor)) static void start(void) { row_starts++; }

int row_level(void) { return 1; }
