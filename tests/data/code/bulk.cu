// Kernels that read through the Tensor Memory Accelerator, in chunks of 4 KiB. They need sm_90 and 256 threads.
#include <cuda.h>

constexpr unsigned chunk_words = 1024;

__device__ unsigned place(const void* shared) { return __cvta_generic_to_shared(shared); }

// A barrier for the copies of one step.
struct Arrival {
  unsigned barrier, parity = 0;

  __device__ explicit Arrival(unsigned long long* word) : barrier(place(word)) {
    if (threadIdx.x == 0)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    __syncthreads();
  }
  __device__ void expect(unsigned bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
  }
  __device__ void wait() {
    for (unsigned done = 0; !done;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done)
                   : "r"(barrier), "r"(parity)
                   : "memory");
    }
    parity ^= 1;
  }
};

__device__ void copy_in(unsigned* to, const unsigned* from, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global"
      ".mbarrier::complete_tx::bytes [%0], [%1], "
      "4096, [%2];\n" ::"r"(place(to)),
      "l"(from), "r"(barrier)
      : "memory");
}

// It reads 16 KiB sixteen times beside 256 KiB once, loads 1 KiB, and writes 1 KiB.
__global__ void hot_and_cold(const unsigned* hot, const unsigned* cold, const unsigned* bias, unsigned* out) {
  __shared__ alignas(128) unsigned tiles[2][chunk_words];
  __shared__ unsigned long long word;
  Arrival arrival(&word);
  unsigned sum = bias[threadIdx.x];
  for (unsigned step = 0; step < 64; ++step) {
    if (threadIdx.x == 0) {
      arrival.expect(8192);
      copy_in(tiles[0], hot + step % 4 * chunk_words, arrival.barrier);
      copy_in(tiles[1], cold + step * chunk_words, arrival.barrier);
    }
    arrival.wait();
    sum += tiles[0][threadIdx.x] + tiles[1][threadIdx.x];
    __syncthreads();
  }
  tiles[0][threadIdx.x] = sum;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;" ::"l"(out), "r"(place(tiles))
               : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// Each block reads 8 chunks of a stream, and as many of a table that is used again and again.
__global__ void rows_beside_stream(const unsigned* table, unsigned rows, const unsigned* in, unsigned* out) {
  __shared__ alignas(128) unsigned tiles[2][chunk_words];
  __shared__ unsigned long long word;
  Arrival arrival(&word);
  unsigned sum = 0;
  for (unsigned chunk = blockIdx.x * 8; chunk < blockIdx.x * 8 + 8; ++chunk) {
    if (threadIdx.x == 0) {
      arrival.expect(8192);
      copy_in(tiles[0], table + chunk % rows * chunk_words, arrival.barrier);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 4096, [%2];" ::"r"(
                       place(tiles[1])),
                   "l"(in + size_t{chunk} * chunk_words), "r"(arrival.barrier)
                   : "memory");
    }
    arrival.wait();
    sum += tiles[0][threadIdx.x] + tiles[1][threadIdx.x];
    __syncthreads();
  }
  if (threadIdx.x == 1) out[blockIdx.x] = sum;
}

// The reads of hot_and_cold through tensor maps, whose tiles are 32 by 32 words. `hot` has CUTLASS's EVICT_NORMAL.
__global__ void tiles_by_map(const __grid_constant__ CUtensorMap hot, const __grid_constant__ CUtensorMap cold,
                             unsigned* out) {
  __shared__ alignas(128) unsigned tiles[2][chunk_words];
  __shared__ unsigned long long word;
  Arrival arrival(&word);
  unsigned sum = 0;
  for (unsigned step = 0; step < 64; ++step) {
    if (threadIdx.x == 0) {
      arrival.expect(8192);
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
          " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(place(tiles[0])),
          "l"(&hot), "r"(0), "r"(step % 4 * 32), "r"(arrival.barrier), "l"(0x1000000000000000ULL)
          : "memory");
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::
              "r"(place(tiles[1])),
          "l"(&cold), "r"(0), "r"(step * 32), "r"(arrival.barrier)
          : "memory");
    }
    arrival.wait();
    sum += tiles[0][threadIdx.x] + tiles[1][threadIdx.x];
    __syncthreads();
  }
  out[threadIdx.x] = sum;
}

// It is never launched.
__global__ void other_forms(const unsigned* soon, unsigned* sums, const CUtensorMap* map, unsigned long long hint) {
  __shared__ alignas(128) unsigned tile[chunk_words];
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], 4096;" ::"l"(soon));
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 4096;" ::"l"(sums),
               "r"(place(tile)));
  asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group.L2::cache_hint [%0, {%1}], [%2], %3;" ::"l"(map),
               "r"(0), "r"(place(tile)), "l"(hint));
}
