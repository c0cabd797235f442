#pragma once

#include <unordered_map>

#include "inject/graphs.h"
#include "inject/launch_capture.h"
#include "inject/replacement.h"

namespace cacheprobe::inject {

// Follows the program's calls of the driver, and does what the parent says about them. There is one in a process, and
// it is never destroyed.
class Agent {
 public:
  Agent(Parent& parent, Reply orders);

  // Throws std::runtime_error.
  void subscribe();

 private:
  struct Kernel {
    std::string name = {};
    std::atomic<std::uint64_t> launches = 0;
    std::atomic<std::uint64_t> next_offer = 1;
    std::atomic<bool> has_other_code = false;  // Than at its last offer.
    // The agent's mutex guards these two. They go by the numbers of loads.
    std::optional<std::uint64_t> last_load = {};
    std::map<std::uint64_t, int> turns = {};

    void note_launch_from(std::uint64_t load) {
      constexpr int most_turns = 2;  // An autotuner tries each, and goes back to the best.
      if (load == last_load) return;
      if (++turns[load] <= most_turns && last_load) has_other_code = true;
      last_load = load;
    }
    [[nodiscard]] bool is_due(std::uint64_t launch) const {
      const std::uint64_t next = next_offer;
      return has_other_code || (next != 0 && launch >= next);
    }
  };
  struct OpenCall;

  void on_callback(unsigned domain, unsigned id, const void* data) noexcept;
  void before(const cuda::HookedCall& call, OpenCall& open);
  void after(const cuda::HookedCall& call, OpenCall& open);
  void before_launch(const cuda::HookedCall& call, OpenCall& open);
  void before_graph_launch(const cuda::HookedCall& call, bool has_open_graphs, OpenCall& open);
  // Counts the launch, and offers it if it is due. Null unless the parent wants it; the gate is closed then.
  [[nodiscard]] std::unique_ptr<LaunchCapture> wanted(CUfunction function, const char* symbol, OpenCall& open);
  void after_success(const cuda::HookedCall& call, unsigned id);
  void reopen_gate(OpenCall& open);
  [[nodiscard]] Kernel* kernel_of(CUfunction function, const char* symbol);
  void forget_functions();

  Parent& parent_;
  const Reply orders_;
  LaunchGate gate_;
  LoadedImages images_;
  ProgramGraphs graphs_;
  std::atomic<bool> has_just_captured_ = false;

  std::mutex mutex_;  // For the two that follow.
  std::map<std::string, Kernel> kernels_;
  std::unordered_map<CUfunction, std::pair<Kernel*, std::uint64_t>> functions_;  // With their loads' numbers.
};

}  // namespace cacheprobe::inject
