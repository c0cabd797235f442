// One thread's view of one stream: where its next access goes, and what that access loads or stores.
#pragma once

#include "access.cuh"
#include "arguments.h"

namespace cacheprobe::ptx {

template <class Index>
CP_SHARED Index thread_in_scope(const Bounds& bounds, u32 block) {
  return static_cast<Index>(block) * bounds.block_span + threadIdx.x;
}

// One step of one thread, which makes access k of every stream.
struct Step {
  u64 access;
  int slot;  // Within its round.
  bool active;
  bool loaded;
  Value value;  // The XOR of what the step has loaded so far.
  u32 sum;
  bool counted;  // For the timed twin.
  u32 zero;

  template <class Access>
  CP_SHARED void take(const typename Access::Lane (&lanes)[Access::lanes]) {
    xor_into<Access>(value, lanes);
    sum += sum_of_words<Access>(lanes);
    loaded = true;
  }
};

// Issues a stream's loads as they are. The timed twin has a Stopwatch in its place.
struct Untimed {
  static constexpr bool timed = false;

  template <class Lanes, class Load>
  CP_SHARED void issue(u64, const Step& step, Lanes&, const Load& load) {
    load(step.active);
  }
};

// A round calls look_up() for all its steps, then make() for all, then collect() for all.
// `Group` numbers the runs of neighbouring stores, and of neighbours that are not stores, in file order.
template <class Access, class Index, Pattern Order, bool Folds, int Group, int Steps, class Issuer>
class Stream {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = false;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread)
      : arguments_(arguments), start_(arguments.layout, thread), cursor_(start_) {}

  CP_SHARED Issuer& issuer() { return issuer_; }
  CP_SHARED void report(u64 timings) const { issuer_.report(timings + arguments_.number * sizeof(Timings)); }

  CP_SHARED void begin_pass() { cursor_ = start_; }

  // An atomic that changes nothing reads the table, as neither L1 nor the counters of loads see one.
  CP_SHARED void look_up(const Step& step) {
    if constexpr (Order == Pattern::indices) {
      const u64 entry = arguments_.layout.table_address + sizeof(u32) * next_position();
      looked_up_[step.slot] = 0;
      asm volatile(CP_WHEN("%2", "atom.global.or.b32 %0, [%1], 0")
                   : "+r"(looked_up_[step.slot])
                   : CP_ADDRESS(entry), "r"(u32{step.active}));
    }
  }

  CP_SHARED void make(Step& step) {
    const Layout& layout = arguments_.layout;
    const Index element =
        Order == Pattern::indices ? looked_up_[step.slot] : element_at(layout, Order, next_position());
    const u64 address = arguments_.base + byte_offset(layout, element);
    if constexpr (Access::kind == Kind::prefetch) {
      Access::issue(address, step.active);
    } else if constexpr (Access::kind == Kind::store) {
      store(address, step);
    } else if constexpr (Access::kind == Kind::copy && !Issuer::timed) {
      Access::start(address, step.active, shared_place(step));
    } else {
      typename Access::Lane lanes[Access::lanes] = {};
      issuer_.issue(arguments_.offset + byte_offset(layout, element), step, lanes,
                    [&](u32 active) { load(address, active, step, lanes); });
      step.take<Access>(lanes);
    }
  }

  CP_SHARED void collect(Step& step) {
    if constexpr (Access::kind == Kind::copy && !Issuer::timed) {
      if (step.slot == 0) Access::await();
      typename Access::Lane lanes[Access::lanes] = {};
      Access::issue(shared_place(step), step.active, lanes);
      step.take<Access>(lanes);
    }
  }

 private:
  CP_SHARED Index next_position() {
    const Index position = cursor_.position(arguments_.layout, Folds);
    cursor_.advance(arguments_.layout);
    return position;
  }

  template <class Lanes>
  CP_SHARED void load(u64 address, u32 active, const Step& step, Lanes& lanes) const {
    if constexpr (Access::kind == Kind::copy) {
      Access::start(address, active, shared_place(step));
      Access::await();
      Access::issue(shared_place(step), active, lanes);
    } else {
      Access::issue(address, active, lanes);
    }
  }

  static CP_SHARED void store(u64 address, const Step& step) {
    typename Access::Lane lanes[Access::lanes];
#pragma unroll
    for (int i = 0; i < Access::lanes; ++i) lanes[i] = step.loaded ? lane_of<Access>(step.value, i) : step.access;
    Access::issue(address, step.active, lanes);
  }

  // The XOR with 0 keeps ptxas from splitting off a uniform part. For a hinted cp.async on sm_90, ptxas 13.0 then
  // names uniform registers that it never sets.
  CP_SHARED u32 shared_place(const Step& step) const {
    extern __shared__ __attribute__((aligned(16))) char landing[];
    const u32 place = static_cast<u32>(__cvta_generic_to_shared(landing)) + arguments_.shared_start +
                      step.slot * arguments_.shared_step + threadIdx.x * (Access::lanes * Access::lane_bytes);
    return place ^ step.zero;
  }

  const StreamArguments& arguments_;
  Issuer issuer_;
  Cursor<Index> start_;
  Cursor<Index> cursor_;
  u32 looked_up_[Order == Pattern::indices ? Steps : 1];
};

// A node's first lane holds the next node's address, or its low half when lanes have 32 bits: such a ring never
// crosses a 4 GiB boundary. Either way no arithmetic stands between one load and the next to pass for latency.
template <class Access, class Index, bool Folds, int Group, int Steps, class Issuer>
class Stream<Access, Index, Pattern::chase, Folds, Group, Steps, Issuer> {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = true;

  CP_SHARED Stream(const StreamArguments& arguments, Index thread) : arguments_(arguments) {
    const Layout& layout = arguments.layout;
    start_ = arguments.base + byte_offset(layout, random_element(layout, chase_start(layout, thread)));
    link_ = start_;
  }

  CP_SHARED Issuer& issuer() { return issuer_; }
  CP_SHARED void report(u64 timings) const { issuer_.report(timings + arguments_.number * sizeof(Timings)); }

  CP_SHARED void begin_pass() { link_ = arguments_.restarts != 0 ? start_ : link_; }

  CP_SHARED void look_up(const Step&) {}
  CP_SHARED void collect(Step&) {}

  CP_SHARED void make(Step& step) {
    u64 address = link_;
    if constexpr (Access::lane_bytes == 4) {
      asm("mov.b64 %0, {%1, %2};" : "=l"(address) : "r"(link_), "r"(static_cast<u32>(arguments_.base >> 32)));
    }
    typename Access::Lane lanes[Access::lanes] = {link_};
    // Where a chase goes next is loaded data, which may not decide a load. So each lane counts as a line of its own.
    issuer_.issue(threadIdx.x * line_bytes, step, lanes, [&](u32 active) { Access::issue(address, active, lanes); });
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
