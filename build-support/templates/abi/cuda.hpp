// Compares lists of parameters. `long` may stand for the other integer type of its size.
struct __half;
struct __nv_bfloat16;
template <> struct kw_fits<__half, kw_f16> : kw_yes {};
template <> struct kw_fits<__nv_bfloat16, kw_bf16> : kw_yes {};
struct kw_if_long_is_wide {
    static const bool value = sizeof(long) == 8;
};
template <> struct kw_fits<long, long long> : kw_if_long_is_wide {};
template <> struct kw_fits<long long, long> : kw_if_long_is_wide {};
template <> struct kw_fits<unsigned long, unsigned long long> : kw_if_long_is_wide {};
template <> struct kw_fits<unsigned long long, unsigned long> : kw_if_long_is_wide {};
template <class kw_found, class kw_wanted> struct kw_fits<kw_found *, kw_wanted *> : kw_fits<kw_found, kw_wanted> {};
template <class kw_found, class kw_wanted>
struct kw_fits<const kw_found, const kw_wanted> : kw_fits<kw_found, kw_wanted> {};

template <class... kw_types> struct kw_list {};
template <class kw_found, class kw_wanted> struct kw_all_fit : kw_same<kw_found, kw_wanted> {};
template <class kw_found, class... kw_more_found, class kw_wanted, class... kw_more_wanted>
struct kw_all_fit<kw_list<kw_found, kw_more_found...>, kw_list<kw_wanted, kw_more_wanted...>> {
    static const bool value =
        kw_fits<kw_found, kw_wanted>::value && kw_all_fit<kw_list<kw_more_found...>, kw_list<kw_more_wanted...>>::value;
};
template <class... kw_types> __host__ __device__ kw_list<kw_types...> kw_parameters_of(void (*)(kw_types...));

#define kw_offsetof offsetof
#define kw_alignof alignof
