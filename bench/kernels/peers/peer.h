// What each peer's adapter exports. An adapter is a shared library, opened after the peer's variables have been set.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// c (m by n) = a (m by k) times b. The buffers outlive the peer's state, and `a` has 64 spare bytes at its end.
struct product {
    size_t m, n, k;
    const void *a;
    const void *b; // Floats are k by n. Bytes and Q4_0 blocks are n by k.
    // For bytes only; null otherwise.
    const int32_t *bias;
    const float *scales;
    size_t threads; // A peer whose count belongs to the process sets it back to 1 when its state is destroyed.
};

// Does all that can be done before the inputs are known. Returns null if the peer refuses.
void *peer_create(const struct product *product);
void peer_run(void *state, void *c);
void peer_destroy(void *state);

#ifdef __cplusplus
}
#endif
