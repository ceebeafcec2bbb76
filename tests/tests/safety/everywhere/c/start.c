void note_start(void);

static int starts;

__attribute__((constructor)) static void start(void) {
    starts++;
    note_start();
}

int engine_starts(void) { return starts; }
