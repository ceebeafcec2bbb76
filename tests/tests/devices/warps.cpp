// Runs the CUDA half of <kernwright/device.h> on the host: a thread for each item of one block, with warps that
// shuffle as NVIDIA's programming guide says.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#include <thread>
#include <vector>

constexpr uint32_t WARP = 32, BLOCK = 256;

static thread_local struct {
    uint32_t x, y, z;
} threadIdx;
static pthread_barrier_t block_barrier, warp_barriers[BLOCK / WARP];

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "item %u: %s\n", threadIdx.x, what);
        abort();
    }
}

static void __syncthreads() { pthread_barrier_wait(&block_barrier); }

template <typename T> static T __shfl_xor_sync(uint32_t mask, T value, uint32_t lanes) {
    static T offered[BLOCK];
    require(mask == 0xffffffff && lanes < WARP, "a shuffle leaves its warp");
    offered[threadIdx.x] = value;
    pthread_barrier_wait(&warp_barriers[threadIdx.x / WARP]);
    value = offered[threadIdx.x ^ lanes];
    pthread_barrier_wait(&warp_barriers[threadIdx.x / WARP]);
    return value;
}

using std::max;
#define __CUDACC__
#define __device__
#define __forceinline__ inline
#include "device.h"

// Small enough that floats add them exactly.
static uint32_t value_of(uint32_t item, uint32_t team) { return (item + team) * 2654435761u >> 20; }

static void run_item(uint32_t item) {
    static float floats[BLOCK];
    static uint32_t integers[BLOCK];
    threadIdx.x = item;
    for (uint32_t team = 1; team <= BLOCK; team *= 2) {
        uint32_t sum = 0, largest = 0;
        for (uint32_t member = item / team * team; member < (item / team + 1) * team; member++) {
            sum += value_of(member, team);
            largest = max(largest, value_of(member, team));
        }
        // Each pair shares its room, with no barrier of the caller's between them.
        const uint32_t value = value_of(item, team);
        require(kw_team_sum(value, team, floats) == sum, "kw_team_sum is wrong");
        require(kw_team_max(value, team, floats) == largest, "kw_team_max is wrong");
        require(kw_team_sum_u32(value, team, integers) == sum, "kw_team_sum_u32 is wrong");
        require(kw_team_max_u32(value, team, integers) == largest, "kw_team_max_u32 is wrong");
    }
}

int main() {
    pthread_barrier_init(&block_barrier, nullptr, BLOCK);
    for (pthread_barrier_t &barrier : warp_barriers)
        pthread_barrier_init(&barrier, nullptr, WARP);
    std::vector<std::thread> items;
    for (uint32_t item = 0; item < BLOCK; item++)
        items.emplace_back(run_item, item);
    for (std::thread &item : items)
        item.join();
}
