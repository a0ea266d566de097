// The CUDA C++ side of compare.py. `peers CASE…` checks one case's result, and then prints its time in seconds.
#include <cooperative_groups.h>
#include <cub/cub.cuh>
#include <cuda/atomic>
#include <cuda_pipeline.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

static void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "peers: %s\n", what);
  exit(1);
}

static void ok(cudaError_t code) { require(code == cudaSuccess, cudaGetErrorString(code)); }

static double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// The same method as `device_seconds` in measure.py.
template <class Work> static double device_seconds(Work work) {
  cudaEvent_t start, stop;
  ok(cudaEventCreate(&start));
  ok(cudaEventCreate(&stop));
  std::vector<double> times(15);
  for (double& time : times) {
    work();
    ok(cudaEventRecord(start));
    for (int call = 0; call < 10; call++) work();
    ok(cudaEventRecord(stop));
    ok(cudaEventSynchronize(stop));
    float milliseconds;
    ok(cudaEventElapsedTime(&milliseconds, start, stop));
    time = milliseconds / 1e3 / 10;
  }
  ok(cudaGetLastError());
  return median(times);
}

template <bool Counts> __global__ void phases(unsigned* count, unsigned rounds) {
  auto grid = cooperative_groups::this_grid();
  for (unsigned round = 0; round < rounds; round++) {
    if (Counts && grid.thread_rank() == round * 7919ull % grid.size()) ++*count;
    grid.sync();
  }
}

static double barrier(unsigned blocks, unsigned threads) {
  unsigned rounds = 1000, *count, found;
  void* arguments[] = {&count, &rounds};
  ok(cudaMalloc(&count, sizeof *count));
  ok(cudaMemset(count, 0, sizeof *count));
  ok(cudaLaunchCooperativeKernel((void*)phases<true>, blocks, threads, arguments));
  ok(cudaMemcpy(&found, count, sizeof found, cudaMemcpyDeviceToHost));
  require(found == rounds, "the barrier lost an update");
  return device_seconds([&] { ok(cudaLaunchCooperativeKernel((void*)phases<false>, blocks, threads, arguments)); }) / rounds;
}

__global__ void answer(unsigned* ping, unsigned* pong, unsigned last) {
  cuda::atomic_ref<unsigned, cuda::thread_scope_system> asked(*ping), answered(*pong);
  for (unsigned trip = 1; trip <= last; trip++) {
    while (asked.load(cuda::memory_order_acquire) != trip) {}
    answered.store(trip, cuda::memory_order_release);
  }
}

// A bare flag each way, with no data.
static double round_trip() {
  const unsigned batches = 15, trips = 10000;
  std::atomic<unsigned>* flags;
  ok(cudaHostAlloc(&flags, 4096, cudaHostAllocMapped));
  std::atomic<unsigned>&ping = flags[0], &pong = flags[64];
  ping = pong = 0;
  answer<<<1, 1>>>((unsigned*)&ping, (unsigned*)&pong, batches * trips);
  ok(cudaGetLastError());
  std::vector<double> times(batches);
  unsigned sent = 0;
  for (double& time : times) {
    auto start = std::chrono::steady_clock::now();
    for (unsigned trip = 0; trip < trips; trip++) {
      ping.store(++sent, std::memory_order_release);
      while (pong.load(std::memory_order_acquire) != sent) {}
    }
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / trips;
  }
  ok(cudaDeviceSynchronize());
  return median(times);
}

// The twin of `mirror_tiles` in ours/pipeline.rs.
constexpr int THREADS = 256, TILE = 1024, STAGES = 3;

__global__ void __launch_bounds__(THREADS) mirror_tiles(const float4* __restrict__ x, float4* __restrict__ y, size_t all_tiles) {
  __shared__ float4 stages[STAGES][TILE];
  size_t tiles = (all_tiles - blockIdx.x + gridDim.x - 1) / gridDim.x;
  auto start = [&](size_t tile) { return (blockIdx.x + tile * gridDim.x) * TILE; };
  int filling = 0, reading = 0;
  auto fetch = [&](size_t tile) {
    if (tile < tiles)
#pragma unroll
      for (int step = 0; step < TILE / THREADS; step++) {
        int i = step * THREADS + threadIdx.x;
        __pipeline_memcpy_async(&stages[filling][i], &x[start(tile) + i], sizeof(float4));
      }
    __pipeline_commit();
    filling = filling + 1 == STAGES ? 0 : filling + 1;
  };
  for (int tile = 0; tile < STAGES - 1; tile++) fetch(tile);
  for (size_t tile = 0; tile < tiles; tile++) {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
    fetch(tile + STAGES - 1);
#pragma unroll
    for (int step = 0; step < TILE / THREADS; step++) {
      int i = step * THREADS + threadIdx.x;
      float4 a = stages[reading][i], b = stages[reading][TILE - 1 - i];
      y[start(tile) + i] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
    }
    reading = reading + 1 == STAGES ? 0 : reading + 1;
  }
}

constexpr size_t length = 1 << 28, bytes = length * sizeof(float);

// From `least` to one more than that.
static std::vector<float> noise(float least) {
  std::vector<float> values(length);
  unsigned state = 1;
  for (float& value : values) value = least + ((state = state * 1664525 + 1013904223) >> 8) / 16777216.0f;
  return values;
}

static double pipeline() {
  std::vector<float> values = noise(0), found(length);
  float4 *x, *y;
  ok(cudaMalloc(&x, bytes));
  ok(cudaMalloc(&y, bytes));
  ok(cudaMemcpy(x, values.data(), bytes, cudaMemcpyHostToDevice));
  int each, multiprocessors;
  ok(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, mirror_tiles, THREADS, 0));
  ok(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  auto run = [&] { mirror_tiles<<<each * multiprocessors, THREADS>>>(x, y, length / 4 / TILE); };
  run();
  ok(cudaMemcpy(found.data(), y, bytes, cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < length; i++) require(found[i] == values[i] + values[i ^ (TILE - 1) * 4], "the tiles are wrong");
  return device_seconds(run);
}

// CUB's sum or inclusive scan, with its temporary storage allocated ahead.
static double with_cub(bool is_scan) {
  std::vector<float> values = noise(-0.5f);
  float *x, *y, found;
  ok(cudaMalloc(&x, bytes));
  ok(cudaMalloc(&y, bytes));
  ok(cudaMemcpy(x, values.data(), bytes, cudaMemcpyHostToDevice));
  void* storage = nullptr;
  size_t storage_bytes = 0;
  auto run = [&] {
    ok(is_scan ? cub::DeviceScan::InclusiveSum(storage, storage_bytes, x, y, int(length))
               : cub::DeviceReduce::Sum(storage, storage_bytes, x, y, int(length)));
  };
  run();
  ok(cudaMalloc(&storage, storage_bytes));
  run();
  ok(cudaMemcpy(&found, is_scan ? y + length - 1 : y, sizeof found, cudaMemcpyDeviceToHost));
  double expected = 0;
  for (float value : values) expected += value;
  require(std::abs(found - expected) < 1, "CUB's total is wrong");
  return device_seconds(run);
}

static double run_case(const std::vector<std::string>& words) {
  std::string name = words.empty() ? "" : words[0];
  if (name == "barrier" && words.size() == 3) return barrier(std::stoi(words[1]), std::stoi(words[2]));
  if (name == "pipeline") return pipeline();
  if (name == "cub-sum" || name == "cub-scan") return with_cub(name == "cub-scan");
  require(name == "round-trip", "run compare.py instead");
  return round_trip();
}

int main(int count, char** arguments) { printf("%.9g\n", run_case({arguments + 1, arguments + count})); }
