/* The DSP's end of a call from kernwright-runtime. It follows a source, and needs no header of FastRPC.
 *
 * Method 2 writes the stamp to its one output. Method 3 runs a kernel. Its inputs are the kernel's name; a 64-bit word
 * for each parameter, which for memory says only whether it is there; and the memory of each such parameter. The memory
 * that may be written follows again, as the outputs. Nothing that the CPU sends is trusted. */
enum { KW_OPEN, KW_CLOSE, KW_STAMP, KW_RUN, KW_REFUSED = 0x4b570001 };

typedef union {
    struct {
        void *kw_start;
        size_t kw_bytes;
    };
    uint64_t kw_handle;
} kw_argument;

/* A length is worked out in 64 bits. This is its value after an overflow or a division by zero. */
#define KW_NONE INT64_MIN
#define KW_BINARY(name, result)                                                                                        \
    static inline int64_t name(int64_t kw_a, int64_t kw_b) {                                                           \
        int64_t kw_c = 0;                                                                                              \
        return kw_a == KW_NONE || kw_b == KW_NONE ? KW_NONE : (result);                                                \
    }
KW_BINARY(kw_add, __builtin_add_overflow(kw_a, kw_b, &kw_c) ? KW_NONE : kw_c)
KW_BINARY(kw_sub, __builtin_sub_overflow(kw_a, kw_b, &kw_c) ? KW_NONE : kw_c)
/* In older compilers, the built-in calls a function that no DSP has. */
KW_BINARY(kw_mul, kw_a != 0 && __builtin_llabs(kw_b) > INT64_MAX / __builtin_llabs(kw_a) ? KW_NONE : kw_a * kw_b)
KW_BINARY(kw_div, kw_b == 0 ? KW_NONE : kw_a / kw_b)
KW_BINARY(kw_rem, kw_b == 0 ? KW_NONE : kw_a % kw_b)
KW_BINARY(kw_shl, kw_b < 0 || kw_b > 62 ? KW_NONE : kw_mul(kw_a, (int64_t)1 << kw_b))
KW_BINARY(kw_shr, kw_b < 0 || kw_b > 63 ? KW_NONE : kw_a >> kw_b)
KW_BINARY(kw_min, kw_a < kw_b ? kw_a : kw_b)
KW_BINARY(kw_max, kw_a > kw_b ? kw_a : kw_b)
KW_BINARY(kw_div_ceil, kw_b <= 0 ? KW_NONE : kw_a / kw_b + (kw_a % kw_b > 0))
KW_BINARY(kw_next_multiple_of, kw_mul(kw_div_ceil(kw_a, kw_b), kw_b))
/* -1, 0 or 1. */
KW_BINARY(kw_order, (kw_a > kw_b) - (kw_a < kw_b))
#define KW_COMPARE(left, comparison, right)                                                                            \
    __extension__({                                                                                                    \
        int64_t kw_ordered = kw_order(left, right);                                                                    \
        kw_ordered != KW_NONE &&kw_ordered comparison 0;                                                               \
    })

static inline int64_t kw_size(int64_t kw_a) { return kw_a < 0 || kw_a > SIZE_MAX ? KW_NONE : kw_a; }
static inline int64_t kw_unsigned(uint64_t kw_a) { return kw_a > INT64_MAX ? KW_NONE : (int64_t)kw_a; }
static inline int64_t kw_abs(int64_t kw_a) { return kw_max(kw_a, kw_sub(0, kw_a)); }

static inline int64_t kw_strided(int64_t kw_rows, int64_t kw_columns, int64_t kw_stride) {
    return kw_min(kw_rows, kw_columns) == 0 ? 0 : kw_add(kw_mul(kw_sub(kw_rows, 1), kw_stride), kw_columns);
}

/* The value of a type whose bytes start at `start`. */
#define KW_LOAD(type, start)                                                                                           \
    __extension__({                                                                                                    \
        type kw_loaded;                                                                                                \
        __builtin_memcpy(&kw_loaded, start, sizeof kw_loaded);                                                         \
        kw_loaded;                                                                                                     \
    })

#ifdef __cplusplus
struct kw_any_pointer {
    void *kw_start;
    explicit kw_any_pointer(void *kw_given) : kw_start(kw_given) {}
    template <class kw_element> operator kw_element *() const { return static_cast<kw_element *>(kw_start); }
};
#else
#define kw_any_pointer(start) (start)
#endif

/* FastRPC gives an empty buffer no address, and a kernel is promised one. */
static inline void *kw_start_of(const kw_argument *kw_buffer) {
    static char kw_nothing[128] __attribute__((aligned(128)));
    return kw_buffer->kw_bytes == 0 ? (void *)kw_nothing : kw_buffer->kw_start;
}

static inline int kw_has_room(const kw_argument *kw_buffer, int64_t kw_length, size_t kw_element, size_t kw_alignment) {
    return KW_COMPARE(kw_mul(kw_size(kw_length), kw_element), <=, kw_buffer->kw_bytes) &&
           (uintptr_t)kw_start_of(kw_buffer) % kw_alignment == 0;
}

/* Gives an output the contents of its input. With shared memory the two are one already. */
static inline int kw_carry_over(const kw_argument *kw_input, const kw_argument *kw_output) {
    if (kw_input->kw_bytes != kw_output->kw_bytes)
        return 0;
    if (kw_input->kw_start != kw_output->kw_start)
        __builtin_memmove(kw_start_of(kw_output), kw_start_of(kw_input), kw_input->kw_bytes);
    return 1;
}

static inline int kw_is_named(const kw_argument *kw_name, const char *kw_wanted) {
    size_t kw_bytes = __builtin_strlen(kw_wanted);
    return kw_name->kw_bytes == kw_bytes && __builtin_memcmp(kw_name->kw_start, kw_wanted, kw_bytes) == 0;
}

/* Generated below. It returns whether it ran a kernel. */
static int kw_run(unsigned kw_inputs, unsigned kw_outputs, const kw_argument *kw_all);

/* After the link, the zeros become a hash of the library. */
static const volatile char kw_stamp[] = "kernwright-stamp:0000000000000000";

#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) int
    kernwright_skel_handle_invoke(uint64_t kw_handle, uint32_t kw_counts, kw_argument *kw_all) {
    unsigned kw_method = kw_counts >> 24 & 0x1f, kw_inputs = kw_counts >> 16 & 0xff, kw_outputs = kw_counts >> 8 & 0xff;
    if (kw_method == KW_OPEN && (kw_counts & 0xff) == 1) {
        kw_all[kw_inputs + kw_outputs].kw_handle = 1;
        return 0;
    }
    if (kw_method == KW_STAMP && kw_inputs == 0 && kw_outputs == 1 && kw_all[0].kw_bytes == 16) {
        for (size_t kw_at = 0; kw_at < 16; kw_at++)
            ((char *)kw_all[0].kw_start)[kw_at] = kw_stamp[sizeof kw_stamp - 17 + kw_at];
        return 0;
    }
    if (kw_method == KW_RUN && kw_inputs >= 2 && kw_run(kw_inputs, kw_outputs, kw_all))
        return 0;
    return kw_method == KW_CLOSE ? 0 : KW_REFUSED;
}
