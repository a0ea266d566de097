// Kernels for comparing the simulator with a GPU on PTX that Warpsmith did not generate. CUDA 13.0 makes kernels.ptx:
//
//     nvcc -ptx -arch=sm_90 -std=c++17 -fmad=false kernels.cu
//
// Without -fmad=false, the driver may fuse a product with a sum. After a change, record the digests again: see mod.rs.
//
// Each kernel runs as 4 blocks of 256 threads, reads 4096 random words and writes into 4096 zeroed ones. Its results
// depend on no order of execution and on no approximate instruction.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 THREADS = 256, GRID = 1024, WORDS = 4096, WARP = 0xffffffff;

#define KERNEL(name, In, Out) extern "C" __global__ void name(const In *__restrict__ in, Out *out)
#define ROLLED _Pragma("unroll 1")

static __device__ u32 id() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A number between -1 and 1.
static __device__ float unit(int word) { return word * 0x1p-31f; }

KERNEL(tiled_matmul, int, float) {
    __shared__ float a[16][16], b[16][17];
    u32 x = threadIdx.x % 16, y = threadIdx.x / 16;
    u32 column = blockIdx.x % 2 * 16 + x, row = blockIdx.x / 2 * 16 + y;
    float sum = 0;
    ROLLED for (u32 tile = 0; tile < 64; tile += 16) {
        a[y][x] = unit(in[row * 64 + tile + x]);
        b[y][x] = unit(in[2048 + (tile + y) * 32 + column]);
        __syncthreads();
        for (u32 k = 0; k < 16; k++) sum = fmaf(a[y][k], b[k][x], sum);
        __syncthreads();
    }
    out[row * 32 + column] = sum;
}

KERNEL(tree_reduction, int, float) {
    __shared__ float partial[THREADS];
    float sum = 0;
    ROLLED for (u32 i = id(); i < WORDS; i += gridDim.x * blockDim.x) sum += unit(in[i]);
    partial[threadIdx.x] = sum;
    for (u32 stride = blockDim.x / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

KERNEL(prefix_sum, u32, u64) {
    __shared__ u64 totals[THREADS / 32];
    u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u64 sum = in[id()];
    ROLLED for (u32 step = 1; step < 32; step *= 2) {
        u64 below = __shfl_up_sync(WARP, sum, step);
        if (lane >= step) sum += below;
    }
    if (lane == 31) totals[warp] = sum;
    __syncthreads();
    ROLLED for (u32 earlier = 0; earlier < warp; earlier++) sum += totals[earlier];
    out[id()] = sum;
}

KERNEL(histogram, u8, u32) {
    __shared__ u32 bins[THREADS];
    bins[threadIdx.x] = 0;
    __syncthreads();
    ROLLED for (u32 i = id(); i < 4 * WORDS; i += GRID) atomicAdd(&bins[in[i]], 1);
    __syncthreads();
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

KERNEL(bitonic_sort, int, int) {
    __shared__ int keys[THREADS];
    u32 own = threadIdx.x;
    keys[own] = in[id()];
    __syncthreads();
    for (u32 run = 2; run <= blockDim.x; run *= 2) {
        for (u32 gap = run / 2; gap > 0; gap /= 2) {
            u32 other = own ^ gap;
            if (other > own && (keys[own] > keys[other]) == !(own & run)) {
                int key = keys[own];
                keys[own] = keys[other];
                keys[other] = key;
            }
            __syncthreads();
        }
    }
    out[id()] = keys[own];
}

KERNEL(shuffles, u32, uint4) {
    u32 word = in[id()];
    out[id()] = {__shfl_sync(WARP, word, word >> 27), __shfl_down_sync(WARP, word, 3, 8),
                 __shfl_xor_sync(WARP, word, 5, 16), __shfl_up_sync(WARP, word, 2, 4)};
}

KERNEL(votes_and_matches, u32, uint4) {
    u32 word = in[id()], odd = __ballot_sync(WARP, word & 1), among_odd = 0;
    int same;
    if (word & 1) among_odd = __reduce_max_sync(odd, word) ^ __match_all_sync(odd, word & 1, &same);
    u32 votes = __all_sync(WARP, word % 41) | __any_sync(WARP, word % 43 == 0) << 1;
    votes |= __syncthreads_count(word & 2) << 4 | __syncthreads_or(word % 300 == 0) << 2;
    out[id()] = {odd, among_odd, votes, __match_any_sync(WARP, u64(word % 5) << 40)};
}

KERNEL(tiles_of_a_group, int, int2) {
    auto block = cg::this_thread_block();
    auto eight = cg::tiled_partition<8>(block);
    int value = in[id()] >> 8;
    out[id()] = {cg::reduce(eight, value, cg::plus<int>()),
                 cg::reduce(cg::tiled_partition<32>(block), value, cg::less<int>()) + eight.shfl(value, 7)};
}

KERNEL(half_polynomial, int2, __half2) {
    __half2 x = __floats2half2_rn(3 * unit(in[id()].x), 3 * unit(in[id()].y)), y = __float2half2_rn(0.25f);
    ROLLED for (int k = 1; k < 6; k++) y = __hfma2(y, x, __half2half2(__int2half_rn(k)));
    out[id()] = y;
    out[GRID + id()] = __hmul2_rn(__hmax2(__habs2(x), __lowhigh2highlow(y)), __hgt2(x, __hneg2(y)));
}

KERNEL(bfloat_dot, int, float2) {
    __nv_bfloat162 narrow = __float2bfloat162_rn(0);
    float wide = 0;
    ROLLED for (u32 i = id(); i < WORDS; i += GRID) {
        __nv_bfloat162 pair = __floats2bfloat162_rn(unit(in[i]), unit(in[i ^ 1]));
        narrow = __hfma2(pair, __lowhigh2highlow(pair), narrow);
        wide += __low2float(pair) * __high2float(pair);
    }
    out[id()] = {wide, __bfloat162float(__hadd_rn(narrow.x, __float2bfloat16_rz(wide)))};
}

KERNEL(double_maths, i64, double2) {
    double x = in[id()] * 0x1p-58, y = in[GRID + id()] * 0x1p-60;
    out[id()] = {exp(x) / sqrt(fabs(y) + 1), fma(floor(x), expm1(y), ldexp(rint(y), int(x)))};
}

// Large angles take the slow path of the range reduction, with its table and its local array.
KERNEL(float_maths, int, float4) {
    float x = ldexpf(unit(in[id()]), id() % 40);
    out[id()] = {sinf(x), logf(fabsf(x)), log1pf(fabsf(x)), roundf(x) / 3};
}

KERNEL(wide_division, u64, u64) {
    u64 a = in[id()], b = in[GRID + id()] >> id() % 63 | 1;
    out[id()] = a / b + a % 1000003 + __umul64hi(a, b);
    out[GRID + id()] = i64(a) / -i64(b >> 1 | 1) ^ i64(a) % (int(b) | 1) ^ i64(a) / 7;
}

KERNEL(wide_products, u64, ulonglong2) {
    unsigned __int128 state = in[id()];
    ROLLED for (u32 i = 0; i < 5; i++) state = state * (state >> 17 | 1) + in[GRID + (id() + i) % GRID];
    out[id()] = {u64(state), u64(state >> 64)};
}

KERNEL(bytecode, u32, u32) {
    u32 value = in[id()];
    ROLLED for (u32 step = 0; step < 16; step++) {
        u32 word = in[(id() + 67 * step) % WORDS];
        switch (word % 11) {
        case 0: value += word; break;
        case 1: value = __brev(value); break;
        case 2: value = __funnelshift_l(value, word, word >> 8); break;
        case 3: value ^= __popc(word) * __clz(value); break;
        case 4: value = __byte_perm(value, word, word >> 16); break;
        case 5: value *= 0x9e3779b9;  // Falls through.
        case 6: value -= __ffs(word); break;
        case 7: value = __sad(value, word, step); break;
        case 8: value = __dp4a(value, word, value); break;
        case 9: continue;
        default: value = __mulhi(value, word);
        }
        value ^= step;
    }
    out[id()] = value;
}

KERNEL(insertion_sort, short, short) {
    short keys[8];
    ROLLED for (int i = 0; i < 8; i++) {
        short key = in[8 * id() + i];
        int at = i;
        ROLLED for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
    ROLLED for (int i = 0; i < 8; i++) out[8 * id() + i] = keys[i];
}

__constant__ u32 CRC_NIBBLES[16] = {0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
                                    0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
                                    0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};
__device__ char DIGITS[] = "0123456789abcdef";

KERNEL(checksum_in_hex, u8, char) {
    u32 crc = ~0u;
    ROLLED for (u32 i = 0; i < 32; i++) crc = crc >> 4 ^ CRC_NIBBLES[(crc ^ in[16 * id() + i / 2] >> i % 2 * 4) % 16];
    ROLLED for (u32 i = 0; i < 8; i++) out[8 * id() + i] = DIGITS[~crc >> 4 * i & 15];
}

KERNEL(blend_pixels, uint4, uchar4) {
    uint4 words = __ldcs(&in[id()]);
    char4 shift = reinterpret_cast<const char4 *>(in)[id()];
    auto blend = [](u32 word, int shift) { return u8(__float2uint_rn(255 * __saturatef(unit(word) + shift / 64.f))); };
    out[id()] = {blend(words.x, shift.w), blend(words.y, shift.z), blend(words.z, shift.y), blend(words.w, shift.x)};
}

KERNEL(pipelined_copy, u32, u32) {
    __shared__ u32 stages[2][THREADS];
    u32 hash = 0;
    __pipeline_memcpy_async(&stages[0][threadIdx.x], &in[id()], 4);
    __pipeline_commit();
    ROLLED for (u32 tile = 1; tile <= 4; tile++) {
        if (tile < 4) __pipeline_memcpy_async(&stages[tile % 2][threadIdx.x], &in[tile * GRID + id()], 4);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        hash = 31 * hash + stages[(tile - 1) % 2][THREADS - 1 - threadIdx.x];
        __syncthreads();
    }
    out[id()] = hash;
}

// The block that finishes last reads what the others published.
KERNEL(last_block_sums, u32, u32) {
    using Atomic = cuda::atomic_ref<u32, cuda::thread_scope_device>;
    Atomic(out[8 + in[id()] % 8]).fetch_max(in[id()], cuda::memory_order_relaxed);
    Atomic(out[16]).fetch_xor(in[id()], cuda::memory_order_relaxed);
    if (threadIdx.x != 0) return;
    out[4 + blockIdx.x] = in[id()] / 4;
    if (Atomic(out[0]).fetch_add(1, cuda::memory_order_acq_rel) == gridDim.x - 1)
        out[1] = out[4] + out[5] + out[6] + out[7];
}

KERNEL(product_by_compare_and_swap, u64, u64) {
    cuda::atomic_ref<u64, cuda::thread_scope_device> product(out[id() % 128]);
    u64 old = product.load(cuda::memory_order_relaxed);
    while (!product.compare_exchange_weak(old, (old + 1) * (in[id()] | 1) - 1, cuda::memory_order_relaxed)) {}
}

KERNEL(mandelbrot, int2, u32) {
    float re = unit(in[id()].x) - 0.5f, im = unit(in[id()].y), x = 0, y = 0;
    u32 steps = 0;
    ROLLED for (; steps < 64 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
    }
    out[id()] = steps;
}
