#include "line.h"

// Declares `i`, and ends the work-items past `n`.
#define ITEM_BELOW(n)                                                                                                  \
    const size_t i = get_global_id(0);                                                                                 \
    if (i >= (n))                                                                                                      \
    return
