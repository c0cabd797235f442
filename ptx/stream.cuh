// One thread's view of one stream: where its next access goes, and what that access loads or stores.
#pragma once

#include "access.cuh"
#include "arguments.h"

namespace cacheprobe::ptx {

// One step of one thread, which makes access k of every stream.
struct Step {
  u64 access;
  bool active;
  bool loaded;
  Value value;  // The XOR of what the step has loaded so far.
  u32 sum;
};

// `Group` numbers the runs of neighbouring loads, or of neighbouring stores, in file order.
template <class Access, class Index, Pattern Order, bool Folds, int Group>
class Stream {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = false;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread)
      : arguments_(arguments), start_(arguments.layout, thread), cursor_(start_) {}

  CP_SHARED void begin_pass() { cursor_ = start_; }

  CP_SHARED void make(Step& step) {
    const Layout& layout = arguments_.layout;
    const Index element = element_at(layout, Order, cursor_.position(layout, Folds));
    const u64 address = arguments_.base + byte_offset(layout, element);
    cursor_.advance(layout);

    typename Access::Lane lanes[Access::lanes] = {};
    if constexpr (Access::loads) {
      Access::issue(address, step.active, lanes);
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
  Cursor<Index> start_;
  Cursor<Index> cursor_;
};

// A node's first lane holds the next node's address, or its low half when lanes have 32 bits: such a ring never
// crosses a 4 GiB boundary. Either way no arithmetic stands between one load and the next to pass for latency.
template <class Access, class Index, bool Folds, int Group>
class Stream<Access, Index, Pattern::chase, Folds, Group> {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = true;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread) : arguments_(arguments) {
    const Layout& layout = arguments.layout;
    start_ = arguments.base + byte_offset(layout, random_element(layout, chase_start(layout, thread)));
    link_ = start_;
  }

  CP_SHARED void begin_pass() { link_ = arguments_.restarts != 0 ? start_ : link_; }

  CP_SHARED void make(Step& step) {
    u64 address = link_;
    if constexpr (Access::lane_bytes == 4) {
      asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(link_), "r"(static_cast<u32>(arguments_.base >> 32)));
    }
    typename Access::Lane lanes[Access::lanes] = {link_};
    Access::issue(address, step.active, lanes);
    link_ = lanes[0];
    xor_into<Access>(step.value, lanes);
    step.sum += step.active ? sum_of_words<Access>(lanes) : 0;
    step.loaded = true;
  }

 private:
  const StreamArguments& arguments_;
  typename Access::Lane start_;
  typename Access::Lane link_;
};

}  // namespace cacheprobe::ptx
