#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "run/programs/injection.h"
#include "run/programs/picker.h"
#include "run/programs/trial.h"

namespace cacheprobe::run {

constexpr const char* captured_config = "kernel.toml";

struct CaptureFolder {
  std::string kernel;          // Mangled.
  std::filesystem::path path;  // It has `captured_config`, the kernel's code and its memory.
  std::uint64_t launch = 0;
};

struct CapturedProgram {
  ProgramRun run;
  std::vector<CaptureFolder> captures;       // The longest kernel first.
  std::map<std::string, std::string> notes;  // Why a kernel has none, by its mangled name.
};

// Runs the program once, and leaves its captures in folders within `work`, which must outlive the result. No wait for
// the GPU takes longer than the limit. Throws as run_injected().
[[nodiscard]] CapturedProgram capture_launches(const std::vector<std::string>& command, const LaunchChoice& choice,
                                               const std::filesystem::path& work, const TrialSettings& settings);

}  // namespace cacheprobe::run
