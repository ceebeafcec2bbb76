#include "engine.h"

int all_starts;

/* A constructor of the variant calls this, which calls the variant. */
void note_start(void) { all_starts += engine_add(2, 0.25, 0.75) == 1; }

int count_from_c(void) { return engine_count(); }
