// What NVRTC has built in, for clang, which compiles these files for boards that have no NVRTC. It has no CUDA headers
// then, and their drivers read only old PTX.
#pragma once

#include "integers.h"

// An address as an operand of inline PTX. It is kept in a u64 everywhere, so that arguments have one layout.
#if defined(__SIZEOF_POINTER__) && __SIZEOF_POINTER__ == 4
#define CP_ADDRESS(address) "r"(static_cast<u32>(address))
#else
#define CP_ADDRESS(address) "l"(static_cast<u64>(address))
#endif

#if defined(__clang__) && !defined(__CUDACC_RTC__)

#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

namespace cacheprobe::ptx {

struct Dimension {
  u32 x;
};

#define threadIdx (Dimension{static_cast<u32>(__nvvm_read_ptx_sreg_tid_x())})
#define blockIdx (Dimension{static_cast<u32>(__nvvm_read_ptx_sreg_ctaid_x())})
#define blockDim (Dimension{static_cast<u32>(__nvvm_read_ptx_sreg_ntid_x())})
#define gridDim (Dimension{static_cast<u32>(__nvvm_read_ptx_sreg_nctaid_x())})

CP_SHARED u64 clock64() {
  u64 cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles));
  return cycles;
}

CP_SHARED int __ffs(u32 bits) { return __builtin_ffs(static_cast<int>(bits)); }

CP_SHARED u64 __cvta_generic_to_shared(const void* pointer) {
  return reinterpret_cast<u64>((__attribute__((address_space(3))) const void*)pointer);
}

// Before sm_70 a warp is always together, and PTX has no other form of these.
#if __CUDA_ARCH__ >= 700
CP_SHARED u32 __ballot_sync(u32 lanes, bool vote) { return __nvvm_vote_ballot_sync(lanes, vote); }
CP_SHARED u32 __shfl_sync(u32 lanes, u32 value, int lane) { return __nvvm_shfl_sync_idx_i32(lanes, value, lane, 31); }
#else
CP_SHARED u32 __ballot_sync(u32, bool vote) {
  u32 votes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.ballot.b32 %0, p; }" : "=r"(votes) : "r"(u32{vote}));
  return votes;
}
CP_SHARED u32 __shfl_sync(u32, u32 value, int lane) {
  asm volatile("shfl.idx.b32 %0, %0, %1, 31;" : "+r"(value) : "r"(lane));
  return value;
}
#endif
CP_SHARED bool __any_sync(u32 lanes, bool vote) { return __ballot_sync(lanes, vote) != 0; }

}  // namespace cacheprobe::ptx

#endif
