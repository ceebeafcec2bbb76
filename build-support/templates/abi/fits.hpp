// Whether a type in the source may stand for one in the signature. `kw_f16` and `kw_bf16` have several spellings.
struct kw_f16;
struct kw_bf16;
struct kw_yes {
    static const bool value = true;
};
struct kw_no {
    static const bool value = false;
};
template <class kw_found, class kw_wanted> struct kw_same : kw_no {};
template <class kw_both> struct kw_same<kw_both, kw_both> : kw_yes {};
template <class kw_found, class kw_wanted> struct kw_fits : kw_same<kw_found, kw_wanted> {};
template <> struct kw_fits<uint16_t, kw_f16> : kw_yes {};
template <> struct kw_fits<uint16_t, kw_bf16> : kw_yes {};
