/* The checks of signatures. What they repeat of the source is no mistake, and what differs from it is an error. */
#include <stddef.h>
#include <stdint.h>
#if defined(__clang__)
#pragma clang diagnostic ignored "-Weverything"
#elif defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wpedantic"
#pragma GCC diagnostic ignored "-Warray-parameter"
#pragma GCC diagnostic ignored "-Wvla-parameter"
#pragma GCC diagnostic ignored "-Wredundant-decls"
#pragma GCC diagnostic ignored "-Wunused-macros"
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#pragma GCC diagnostic ignored "-Wnoexcept"
#elif defined(_MSC_VER)
/* cl.exe only warns of declarations that conflict, and of pointers to different types. */
#pragma warning(push, 3)
#pragma warning(error : 4026 4027 4028 4029 4030 4031 4047 4133 4142)
#endif
#define kw_offsetof offsetof
#define kw_alignof __alignof
#ifdef __cplusplus
#define kw_bool bool
#else
#define kw_bool _Bool
#endif
#if defined(__cplusplus) && (defined(__GNUC__) || defined(__clang__))
#if __cplusplus >= 201103L
/* A declaration learns from the source's whether it is `noexcept`. Where the source has none, `kw_absent` has one. */
#define KW_DEDUCES
template <class kw_type> kw_type kw_value() noexcept;
namespace kw_absent {}
using namespace kw_absent;
#endif
#endif
