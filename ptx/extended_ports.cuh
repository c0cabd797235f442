// How an extended stream's access reaches memory. A port's make() issues it at a byte offset from the stream's start,
// and its collect() takes in what has been copied to shared memory.
#pragma once

#include "extended.h"
#include "extended_access.cuh"
#include "stream.cuh"

namespace cacheprobe::ptx {

constexpr u32 bulk_lane_bytes = 16;

// A tensor copy needs its place to be aligned to 128 bytes.
CP_SHARED u32 start_of_shared() {
  extern __shared__ __attribute__((aligned(128))) char aligned_landing[];
  return static_cast<u32>(__cvta_generic_to_shared(aligned_landing));
}

// The XOR is there for the reason that Stream::shared_place() gives.
CP_SHARED u32 landing_place(const StreamArguments& arguments, const Step& step, u32 bytes) {
  return (start_of_shared() + arguments.shared_start + step.slot * arguments.shared_step + threadIdx.x * bytes) ^
         step.zero;
}

template <class Access>
CP_SHARED void read_back(const StreamArguments& arguments, bool active, Step& step) {
  typename Access::Lane lanes[Access::lanes] = {};
  Access::issue(landing_place(arguments, step, Access::lanes * Access::lane_bytes), active, lanes);
  step.take<Access>(lanes);
}

// For all that goes through the load and store unit.
template <class Access>
struct PlainPort {
  CP_SHARED void make(const StreamArguments& arguments, const Extension&, u64 offset, bool active, Step& step) {
    const u64 address = arguments.base + offset;
    if constexpr (Access::kind == Kind::prefetch) {
      Access::issue(address, active);
    } else if constexpr (Access::kind == Kind::copy) {
      Access::start(address, active, landing_place(arguments, step, Access::lanes * Access::lane_bytes));
    } else if constexpr (Access::kind == Kind::store) {
      typename Access::Lane lanes[Access::lanes];
#pragma unroll
      for (int i = 0; i < Access::lanes; ++i) lanes[i] = step.loaded ? lane_of<Access>(step.value, i) : step.access;
      Access::issue(address, active, lanes);
    } else {
      typename Access::Lane lanes[Access::lanes] = {};
      Access::issue(address, active, lanes);
      step.take<Access>(lanes);
    }
  }

  CP_SHARED void collect(const StreamArguments& arguments, bool active, Step& step) {
    if constexpr (Access::kind == Kind::copy) {
      if (step.slot == 0) Access::await();
      read_back<Access>(arguments, active, step);
    }
  }
};

template <class Access>
struct TexturePort {
  CP_SHARED void make(const StreamArguments& arguments, const Extension& extension, u64 offset, bool active,
                      Step& step) {
    u32 channels[4] = {};
    const u32 texel =
        static_cast<u32>(arguments.base) + static_cast<u32>(offset) / (Access::lanes * Access::lane_bytes);
    Access::fetch(extension.texture, texel, active, channels);
    u32 lanes[Access::lanes];
#pragma unroll
    for (int i = 0; i < Access::lanes; ++i) lanes[i] = channels[i];
    step.take<Access>(lanes);
  }

  CP_SHARED void collect(const StreamArguments&, bool, Step&) {}
};

// The first thread of each run issues the copy for all of it.
CP_SHARED bool leads_run(const Extension& extension) { return (threadIdx.x & (extension.pace.run - 1)) == 0; }

template <class Access>
struct BulkPrefetchPort {
  CP_SHARED void make(const StreamArguments& arguments, const Extension& extension, u64 offset, bool active, Step&) {
    Access::start(arguments.base + offset, active & leads_run(extension), extension.pace.run * bulk_lane_bytes);
  }

  CP_SHARED void collect(const StreamArguments&, bool, Step&) {}
};

// The mbarrier on which one warp's copies of one stream complete. Each warp has its own, so that warps wait for their
// own data alone, as they do for loads.
class WarpBarrier {
 public:
  CP_SHARED explicit WarpBarrier(const Extension& extension)
      : address_(start_of_shared() + static_cast<u32>(extension.barrier_start) +
                 threadIdx.x / warp_size * mbarrier_bytes) {
    asm volatile(CP_WHEN("%1", "mbarrier.init.shared::cta.b64 [%0], 1") : : "r"(address_), "r"(is_first_lane()));
    asm volatile("fence.proxy.async.shared::cta;");
    meet();
  }

  // The next phase may use its bytes for something else.
  CP_SHARED ~WarpBarrier() {
    meet();
    asm volatile(CP_WHEN("%1", "mbarrier.inval.shared::cta.b64 [%0]") : : "r"(address_), "r"(is_first_lane()));
  }

  WarpBarrier(const WarpBarrier&) = delete;

  static CP_SHARED void meet() { asm volatile("bar.warp.sync 0xffffffff;"); }

  // Returns the barrier's address, for the copy that will bring those bytes.
  CP_SHARED u32 expect(u32 bytes, u32 active) const {
    asm volatile(CP_WHEN("%2", "mbarrier.expect_tx.shared::cta.b64 [%0], %1")
                 :
                 : "r"(address_), "r"(bytes), "r"(active));
    return address_;
  }

  // Waits for all the bytes that any of the warp's threads has told it to expect.
  CP_SHARED void await() {
    meet();
    asm volatile(CP_WHEN("%1", "mbarrier.arrive.shared::cta.b64 _, [%0]") : : "r"(address_), "r"(is_first_lane()));
    for (u32 done = 0; done == 0;) {
      asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(done)
                   : "r"(address_), "r"(parity_));
    }
    parity_ ^= 1;
  }

 private:
  static CP_SHARED u32 is_first_lane() { return threadIdx.x % warp_size == 0; }

  u32 address_;
  u32 parity_ = 0;
};

// A tensor map in global memory has to be fenced before a block uses it. This fence leaves L1 as it is.
CP_SHARED void acquire_tensor_map(const StreamArguments& arguments) {
  asm volatile("fence.proxy.tensormap::generic.acquire.cta [%0], 128;" : : CP_ADDRESS(arguments.base));
}

template <class Access>
struct BulkPort {
  WarpBarrier& barrier;

  CP_SHARED void make(const StreamArguments& arguments, const Extension& extension, u64 offset, bool active,
                      Step& step) {
    if (step.slot == 0) WarpBarrier::meet();  // Every thread has read what the round before left in this place.
    const u32 place = landing_place(arguments, step, bulk_lane_bytes);
    const u32 bytes = extension.pace.run * bulk_lane_bytes;
    const u32 issues = active & leads_run(extension);
    const u32 completion = barrier.expect(bytes, issues);
    if constexpr (Access::by_tensor_map) {
      const u64 row = quotient(offset, extension.tensor_pitch);
      const u64 word = (offset - row * extension.tensor_pitch.value) / sizeof(u32);
      Access::start(arguments.base, issues, place, static_cast<u32>(word), static_cast<u32>(row), completion);
    } else {
      Access::start(arguments.base + offset, issues, place, bytes, completion);
    }
  }

  CP_SHARED void collect(const StreamArguments& arguments, bool active, Step& step) {
    if (step.slot == 0) barrier.await();
    read_back<Access>(arguments, active, step);
  }
};

}  // namespace cacheprobe::ptx
