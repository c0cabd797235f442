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
        port_(port),
        thread_(thread_in_scope<Index>(bounds, OwnPace ? quotient(block, extension.pace.share) : block)),
        start_(arguments.layout, thread_),
        cursor_(start_),
        access_(thread_) {}

  CP_SHARED void begin_pass() {
    cursor_ = start_;
    access_ = thread_;
    idle_steps_ = 0;
  }

  CP_SHARED void look_up(const Step& step) {
    const Layout& layout = arguments_.layout;
    const bool is_due = !OwnPace || idle_steps_ == 0;
    active_[step.slot] = OwnPace ? is_due && access_ < extension_.pace.accesses : step.active;
    position_[step.slot] = cursor_.position(layout, Folds);
    if constexpr (Order == Pattern::indices) picked_[step.slot] = read_table(position_[step.slot], active_[step.slot]);

    Cursor<Index> next = cursor_;
    next.advance(layout);
    cursor_ = is_due ? next : cursor_;
    access_ += is_due ? extension_.pace.threads : 0;
    idle_steps_ = (is_due ? extension_.pace.every : idle_steps_) - 1;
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
                 : CP_ADDRESS(entry), "r"(u32{active && lanes_into_record(position) == 0}));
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
  Port port_;
  Index thread_;  // Among those that make different accesses.
  Cursor<Index> start_;
  Cursor<Index> cursor_;
  u64 access_;
  u32 idle_steps_ = 0;
  bool active_[Steps];
  Index position_[Steps];
  u32 picked_[Order == Pattern::indices ? Steps : 1];
};

}  // namespace cacheprobe::ptx
