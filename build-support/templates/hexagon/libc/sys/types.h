/* For a compiler with no C library. FastRPC's headers include it. */
#include <stddef.h>
