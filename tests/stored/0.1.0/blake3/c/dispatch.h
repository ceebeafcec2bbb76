#pragma once

#include <stdbool.h>
#include <stddef.h>

/* From now on, uses no ISA above the one named. Fails, changing nothing, if it is not built or cannot run. */
bool dispatch_limit(const char *isa);

/* How many chunks the ISA in use hashes at once. */
size_t dispatch_width(void);
