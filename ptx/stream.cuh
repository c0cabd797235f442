// One thread's view of one stream: where its next access goes, and what that access loads or stores.
#pragma once

#include "access.cuh"
#include "arguments.h"

namespace cacheprobe::ptx {

template <class Index>
CP_SHARED Index thread_in_scope(const Bounds& bounds) {
  return static_cast<Index>(blockIdx.x) * bounds.block_span + threadIdx.x;
}

// One step of one thread, which makes access k of every stream.
struct Step {
  u64 access;
  bool active;
  bool loaded;
  Value value;  // The XOR of what the step has loaded so far.
  u32 sum;
  bool counted;  // These two are for the timed twin.
  u32 zero;
};

// Issues a stream's accesses as they are. The timed twin has a Stopwatch in its place.
struct Untimed {
  template <class Access>
  CP_SHARED void issue(u64 address, u64, const Step& step, typename Access::Lane (&lanes)[Access::lanes]) {
    Access::issue(address, step.active, lanes);
  }
  CP_SHARED void report(u64) const {}
};

// `Group` numbers the runs of neighbouring loads, or of neighbouring stores, in file order.
template <class Access, class Index, Pattern Order, bool Folds, int Group, class Issuer>
class Stream {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = false;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread)
      : arguments_(arguments), start_(arguments.layout, thread), cursor_(start_) {}

  CP_SHARED const Issuer& issuer() const { return issuer_; }

  CP_SHARED void begin_pass() { cursor_ = start_; }

  CP_SHARED void make(Step& step) {
    const Layout& layout = arguments_.layout;
    const Index element = element_at(layout, Order, cursor_.position(layout, Folds));
    const u64 address = arguments_.base + byte_offset(layout, element);
    cursor_.advance(layout);

    typename Access::Lane lanes[Access::lanes] = {};
    if constexpr (Access::loads) {
      issuer_.template issue<Access>(address, arguments_.offset + byte_offset(layout, element), step, lanes);
      xor_into<Access>(step.value, lanes);
      step.sum += sum_of_words<Access>(lanes);
      step.loaded = true;
    } else {
#pragma unroll
      for (int i = 0; i < Access::lanes; ++i) lanes[i] = step.loaded ? lane_of<Access>(step.value, i) : step.access;
      Access::issue(address, step.active, lanes);
    }
  }

 private:
  const StreamArguments& arguments_;
  Issuer issuer_;
  Cursor<Index> start_;
  Cursor<Index> cursor_;
};

// A node's first lane holds the next node's address, or its low half when lanes have 32 bits: such a ring never
// crosses a 4 GiB boundary. Either way no arithmetic stands between one load and the next to pass for latency.
template <class Access, class Index, bool Folds, int Group, class Issuer>
class Stream<Access, Index, Pattern::chase, Folds, Group, Issuer> {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = true;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread) : arguments_(arguments) {
    const Layout& layout = arguments.layout;
    start_ = arguments.base + byte_offset(layout, random_element(layout, chase_start(layout, thread)));
    link_ = start_;
  }

  CP_SHARED const Issuer& issuer() const { return issuer_; }

  CP_SHARED void begin_pass() { link_ = arguments_.restarts != 0 ? start_ : link_; }

  CP_SHARED void make(Step& step) {
    u64 address = link_;
    if constexpr (Access::lane_bytes == 4) {
      asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(link_), "r"(static_cast<u32>(arguments_.base >> 32)));
    }
    typename Access::Lane lanes[Access::lanes] = {link_};
    // Where a chase goes next is loaded data, which may not decide a load. So each lane counts as a line of its own.
    issuer_.template issue<Access>(address, threadIdx.x * line_bytes, step, lanes);
    link_ = lanes[0];
    xor_into<Access>(step.value, lanes);
    step.sum += step.active ? sum_of_words<Access>(lanes) : 0;
    step.loaded = true;
  }

 private:
  const StreamArguments& arguments_;
  Issuer issuer_;
  typename Access::Lane start_;
  typename Access::Lane link_;
};

}  // namespace cacheprobe::ptx
