#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/capture/messages.h"

namespace cacheprobe::run {

// Which launches of a program the user wants.
struct LaunchChoice {
  std::vector<std::string> kernels = {};  // Parts of their demangled or mangled names; none for any kernel.
  std::uint64_t launch = 0;               // Of each kernel, from 1; 0 for any.
  std::size_t most = 5;                   // The kernels that take the most time are preferred.
};

// Decides what to capture while the program runs, which it does once. What a kernel costs is known only after it has
// run, so each is captured when it first appears, and dropped when others have outrun it. One that catches up is
// captured again.
class LaunchPicker {
 public:
  struct Decision {
    bool captures = false;
    std::uint64_t next_offer = 0;           // 0 for none.
    std::vector<std::string> dropped = {};  // The kernels whose captures are no longer needed.
  };

  explicit LaunchPicker(LaunchChoice choice) : choice_(std::move(choice)) {}

  // With `has_other_code`, its launch takes the place of one that was captured from another image.
  [[nodiscard]] Decision offer(const std::string& kernel, std::uint64_t launch, const KernelTotals& totals,
                               bool has_other_code = false);
  // Ends a capture. With a reason it has failed, and the kernel is not tried again.
  void settle(const std::string& kernel, const std::string& reason);

  // The captures to keep in the end, the longest first.
  [[nodiscard]] std::vector<std::string> picked(const KernelTotals& totals) const;
  // Why each kernel was not picked, if the user would have expected it to be.
  [[nodiscard]] std::map<std::string, std::string> passed_over(const KernelTotals& totals) const;

 private:
  enum class State { waiting, capturing, kept, dropped, refused };

  struct Kernel {
    State state = State::waiting;
    std::string reason = {};
  };

  [[nodiscard]] bool is_wanted(const std::string& kernel) const;
  [[nodiscard]] std::vector<std::string> longest_first(const std::vector<State>& states,
                                                       const KernelTotals& totals) const;
  [[nodiscard]] std::string why_not(const std::string& kernel, const KernelTotal& total) const;

  LaunchChoice choice_;
  std::map<std::string, Kernel> kernels_;  // Those that are wanted and have been offered.
  std::set<std::string> in_versions_;
};

}  // namespace cacheprobe::run
