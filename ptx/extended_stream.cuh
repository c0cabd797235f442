// A Stream with any operation and any pattern but a chase, which may sit out some of its phase's steps.
#pragma once

#include "extended_ports.cuh"

namespace cacheprobe::ptx {

// Without `OwnPace` it makes an access in every step, as a Stream does.
template <class Port, class Index, Pattern Order, bool Folds, int Group, int Steps, bool OwnPace>
class ExtendedStream {
 public:
  static constexpr int group = Group;
  static constexpr bool chases = false;

  CP_SHARED ExtendedStream(const StreamArguments& arguments, const Extension& extension, const Bounds& bounds,
                           u32 block, Port port)
      : arguments_(arguments),
        extension_(extension),
        pace_(extension.pace),
        port_(port),
        thread_(thread_in_scope<Index>(bounds, OwnPace ? quotient(block, extension.pace.share) : block)),
        start_(modulo(thread_, arguments.layout.period)),
        place_(start_),
        access_(thread_) {}

  CP_SHARED void begin_pass() {
    place_ = start_;
    access_ = thread_;
    idle_steps_ = 0;
  }

  // It moves on as a Cursor does, but only in a step that it takes part in. That is done with a mask: of a condition
  // the compiler makes predicated code, through which the audit cannot follow an address.
  CP_SHARED void look_up(const Step& step) {
    const Layout& layout = arguments_.layout;
    const auto due = static_cast<u64>(OwnPace ? static_cast<int>(idle_steps_ - 1) >> 31 : -1);
    active_[step.slot] = OwnPace ? access_ < (pace_.accesses & due) : step.active;
    position_[step.slot] = Folds ? modulo(place_, layout.cycle) : place_;
    if constexpr (Order == Pattern::indices) picked_[step.slot] = read_table(position_[step.slot], active_[step.slot]);

    const Index next = place_ + static_cast<Index>(layout.advance & due);
    const Index wrapped = next - static_cast<Index>(layout.period.value);
    place_ = wrapped < next ? wrapped : next;
    access_ += pace_.threads & due;
    idle_steps_ += (pace_.every & static_cast<u32>(due)) - 1;
  }

  CP_SHARED void make(Step& step) {
    const u64 offset = byte_offset(arguments_.layout, element(step));
    port_.make(arguments_, extension_, offset, active_[step.slot], step);
  }

  CP_SHARED void collect(Step& step) { port_.collect(arguments_, active_[step.slot], step); }

 private:
  // How many lanes before this one are in the same record.
  CP_SHARED u32 lanes_into_record(Index position) const {
    const Index into_record = modulo(position, extension_.record);
    const u32 lane = threadIdx.x % warp_size;
    return into_record < lane ? static_cast<u32>(into_record) : lane;
  }

  // As in Stream::look_up(). Atomics on one word take turns, so only a record's first lane reads its index.
  CP_SHARED u32 read_table(Index position, bool active) const {
    const u64 entry = arguments_.layout.table_address + sizeof(u32) * quotient(position, extension_.record);
    u32 index = 0;
    asm volatile(CP_WHEN("%2", "atom.global.or.b32 %0, [%1], 0")
                 : "+r"(index)
                 : CP_ADDRESS(entry), "r"(u32{active} & u32{lanes_into_record(position) == 0}));
    return index;
  }

  CP_SHARED Index element(const Step& step) const {
    const Index position = position_[step.slot];
    if constexpr (Order == Pattern::indices) {
      const u32 first_lane = threadIdx.x % warp_size - lanes_into_record(position);
      return element_of_record<Index>(extension_.record, __shfl_sync(~0U, picked_[step.slot], first_lane), position);
    } else {
      return extended_element(arguments_.layout, extension_, Order, position);
    }
  }

  const StreamArguments& arguments_;
  const Extension& extension_;
  Pace pace_;
  Port port_;
  Index thread_;  // Among those that make different accesses.
  Index start_;
  Index place_;
  u64 access_;
  u32 idle_steps_ = 0;
  bool active_[Steps];
  Index position_[Steps];
  u32 picked_[Order == Pattern::indices ? Steps : 1];
};

}  // namespace cacheprobe::ptx
