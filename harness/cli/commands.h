#pragma once

#include <array>
#include <optional>
#include <string>

#include "config/config.h"
#include "measure/metrics.h"
#include "support/names.h"

namespace cacheprobe {

// The commands that only print. Each returns its text.

enum class Stage { plan, source, ptx, sass };
template <>
struct Names<Stage> {
  static constexpr std::array list{"plan", "source", "ptx", "sass"};
};

[[nodiscard]] std::string dump_text(const Config& config, Stage stage, std::optional<int> arch);
[[nodiscard]] std::string doctor_text(int device, bool colour);
[[nodiscard]] std::string targets_text(bool colour);
[[nodiscard]] std::string characterize_text(int device, const Progress& progress);
[[nodiscard]] std::string policies_text(int arch, bool colour);

}  // namespace cacheprobe
