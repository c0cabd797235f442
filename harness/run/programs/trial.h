// Finds out whether the pieces that a capture has of large allocations are all that its launch touches. The launch is
// made with nothing else mapped. It may fault, so it has a process to itself.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "core/capture/messages.h"

namespace cacheprobe::run {

// The program's first argument in that process.
constexpr std::string_view trial_option = "--try-capture";

struct TrialSettings {
  int device = 0;
  double time_limit_s = 0;
};

// `code` is the kernel's file in the capture's folder.
[[nodiscard]] TrialOutcome try_capture(const std::filesystem::path& code, const TrialSettings& settings);

// That process's main function, given the arguments after `trial_option`. Throws std::exception.
[[nodiscard]] int trial_main(std::span<char*> arguments);

}  // namespace cacheprobe::run
