// <kernwright/device.h>: one spelling of a kernel for CUDA, HIP and OpenCL C 1.2. It needs no extension of OpenCL.
#ifndef KERNWRIGHT_DEVICE_H
#define KERNWRIGHT_DEVICE_H

#if defined(__CUDACC__) || defined(__HIPCC__)
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
#include <float.h>
#include <math.h>
#include <stdint.h>

#define KW_KERNEL extern "C" __global__
#ifdef __HIPCC__
#define KW_GROUP_SIZE(items, groups) __launch_bounds__(items)
#else
#define KW_GROUP_SIZE(items, groups) __launch_bounds__(items, groups)
#endif
#define KW_FUNCTION static __device__ __forceinline__
#define KW_RESTRICT __restrict__
#define KW_BOOL bool
#define KW_GLOBAL
#define KW_LOCAL
#define KW_SHARED __shared__ __align__(16)
#define KW_SHARED_PARAMETER(type, name)
#define KW_SHARED_ARRAY(type, name)                                                                                    \
    extern __shared__ __align__(16) unsigned char kw_shared_bytes[];                                                   \
    type *const name = (type *)kw_shared_bytes

#define KW_AXIS(vector, axis) ((axis) == 0 ? vector.x : (axis) == 1 ? vector.y : vector.z)
#define kw_item(axis) ((uint32_t)KW_AXIS(threadIdx, axis))
#define kw_items(axis) ((uint32_t)KW_AXIS(blockDim, axis))
#define kw_group(axis) ((uint32_t)KW_AXIS(blockIdx, axis))
#define kw_groups(axis) ((uint32_t)KW_AXIS(gridDim, axis))
#define kw_barrier() __syncthreads()
#define kw_atomic_add(address, value) atomicAdd(address, value)

#define kw_fma(a, b, c) fmaf(a, b, c)
#define kw_bits(x) __float_as_uint(x)
#define kw_from_bits(bits) __uint_as_float(bits)

#if defined(__CUDA_ARCH__) && !defined(__HIPCC__)
// `__expf` spends three more instructions and a predicate on results below FLT_MIN, which are zero here.
KW_FUNCTION float kw_fast_exp(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
    return power;
}
#else
#define kw_fast_exp(x) __expf(x)
#endif

#else
typedef char int8_t;
typedef uchar uint8_t;
typedef short int16_t;
typedef ushort uint16_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
typedef ulong uint64_t;

#define KW_KERNEL __kernel
#define KW_GROUP_SIZE(items, groups) __attribute__((reqd_work_group_size(items, 1, 1)))
#define KW_FUNCTION static inline __attribute__((always_inline))
#define KW_RESTRICT restrict
#define KW_BOOL uchar
#define KW_GLOBAL __global
#define KW_LOCAL __local
#define KW_SHARED __local __attribute__((aligned(16)))
#define KW_SHARED_PARAMETER(type, name) , __local type *name
#define KW_SHARED_ARRAY(type, name)

#define kw_item(axis) ((uint)get_local_id(axis))
#define kw_items(axis) ((uint)get_local_size(axis))
#define kw_group(axis) ((uint)get_group_id(axis))
#define kw_groups(axis) ((uint)get_num_groups(axis))
#define kw_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define kw_atomic_add(address, value) atomic_add(address, value)

// Elsewhere `fma` may be emulated, and `native_exp` has no stated accuracy.
#if defined(__NV_CL_C_VERSION) || defined(FP_FAST_FMAF)
#define kw_fma(a, b, c) fma(a, b, c)
#else
#define kw_fma(a, b, c) mad(a, b, c)
#endif
#ifdef __NV_CL_C_VERSION
#define kw_fast_exp(x) native_exp(x)
#else
#define kw_fast_exp(x) exp(x)
#endif
#define kw_bits(x) as_uint(x)
#define kw_from_bits(bits) as_float(bits)
#endif

#define KW_UNROLL _Pragma("unroll")
#define kw_global_item(axis) ((uint64_t)kw_group(axis) * kw_items(axis) + kw_item(axis))

// `name(value, team, room)` merges the values of each `team` neighbouring items, and gives all of them the result.
// Every item of the group calls it. `team` is a power of two that divides the group, and `room` has a place for each
// item. The group has one axis, and on CUDA whole warps.
#if defined(__CUDACC__) && !defined(__HIPCC__)
#define KW_DEFINE_TEAM_MERGE(name, type, merge)                                                                        \
    KW_FUNCTION type name(type value, uint32_t team, type *room) {                                                     \
        const uint32_t item = kw_item(0), warps = team / 32;                                                           \
        KW_UNROLL for (uint32_t distance = 16; distance > 0; distance /= 2) {                                          \
            if (distance < team)                                                                                       \
                value = merge(value, __shfl_xor_sync(0xffffffff, value, distance));                                    \
        }                                                                                                              \
        if (warps <= 1)                                                                                                \
            return value;                                                                                              \
        kw_barrier();                                                                                                  \
        if (item % 32 == 0)                                                                                            \
            room[item / 32] = value;                                                                                   \
        kw_barrier();                                                                                                  \
        room += item / team * warps;                                                                                   \
        value = room[0];                                                                                               \
        for (uint32_t warp = 1; warp < warps; warp++)                                                                  \
            value = merge(value, room[warp]);                                                                          \
        return value;                                                                                                  \
    }
#else
#define KW_DEFINE_TEAM_MERGE(name, type, merge)                                                                        \
    KW_FUNCTION type name(type value, uint32_t team, KW_LOCAL type *room) {                                            \
        const uint32_t item = kw_item(0);                                                                              \
        kw_barrier();                                                                                                  \
        room[item] = value;                                                                                            \
        kw_barrier();                                                                                                  \
        for (uint32_t distance = team / 2; distance > 0; distance /= 2) {                                              \
            if (item % team < distance)                                                                                \
                room[item] = merge(room[item], room[item + distance]);                                                 \
            kw_barrier();                                                                                              \
        }                                                                                                              \
        return room[item - item % team];                                                                               \
    }
#endif

#define KW_ADD(a, b) ((a) + (b))
KW_DEFINE_TEAM_MERGE(kw_team_sum, float, KW_ADD)
KW_DEFINE_TEAM_MERGE(kw_team_max, float, fmax)
KW_DEFINE_TEAM_MERGE(kw_team_sum_u32, uint32_t, KW_ADD)
KW_DEFINE_TEAM_MERGE(kw_team_max_u32, uint32_t, max)

#endif
