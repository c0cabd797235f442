#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/result/other_accesses.h"
#include "core/target/cache_state.h"

namespace cacheprobe::measuring {

// How much of its work a launch does. What a figure should leave out is measured by a shorter launch, the baseline,
// and subtracted.
struct Extent {
  std::size_t phases = std::numeric_limits<std::size_t>::max();  // With 0, it stops after any warm-up.
  bool idle = false;                                             // One block makes no access: the cost of a launch.

  static const Extent whole;
  static const Extent warmup;
  static const Extent nothing;
};
inline const Extent Extent::whole{};
inline const Extent Extent::warmup{.phases = 0};
inline const Extent Extent::nothing{.phases = 0, .idle = true};

// A phase is a part of a launch that gets figures of its own.
struct PhaseFacts {
  std::string name = {};
  double requested_bytes = 0;
  double chased_loads = 0;              // The dependent loads of one thread, if the phase is a pointer chase.
  double table_sectors = 0;             // Of indices that it reads beside its data.
  bool pinned = false;                  // Some of its memory is the host's.
  std::optional<bool> prefetches = {};  // If it is not known, further counters are read to find out.
};

// All that measuring has to know of a launch. The defaults suit code that we know nothing about, but for `others`.
struct LaunchFacts {
  std::string kernel = {};                 // As a profiler names it.
  std::optional<std::size_t> number = {};  // Its place in the run, which names it to a watchdog or another process.
  CacheState cache = CacheState::cold;
  std::vector<std::string> further_counters = {};
  std::vector<PhaseFacts> phases = {PhaseFacts()};
  std::uint64_t blocks = 0;  // Launches of one kernel with as many blocks and threads may share a baseline.
  std::uint64_t threads = 0;
  bool stops_early = false;  // It obeys an Extent. Otherwise its baseline is an empty kernel.
  bool warms_up = false;     // It makes passes that are not to be measured before its first phase.
  bool stores = true;
  bool keeps_lines = false;      // It may leave evict-last or persisting lines in L2.
  bool changes_context = false;  // Its settings may change the background traffic, so it shares no counted baseline.
  bool uses_system_l2 = false;   // It reads the host's memory, on a chip whose L2 counts that apart.
  OtherAccesses others = {};     // What it may do besides loads and stores. Nothing else is counted.
};

// Work on the GPU that can be measured. Both calls throw std::runtime_error on a failure.
class Launchable {
 public:
  explicit Launchable(LaunchFacts facts) : facts_(std::move(facts)) {}
  virtual ~Launchable() = default;

  // Makes its memory ready. This is called before every launch, outside what is timed or counted.
  virtual void prepare() const = 0;

  // Queues the work. A chase writes the cycles that it took to `cycles_address`, which is 0 unless the launch is timed.
  virtual void launch(Extent extent, std::uint64_t cycles_address) const = 0;

  [[nodiscard]] const LaunchFacts& facts() const { return facts_; }

 private:
  LaunchFacts facts_;
};

}  // namespace cacheprobe::measuring
