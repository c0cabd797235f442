#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/result/metrics.h"
#include "core/support/names.h"
#include "core/support/progress.h"
#include "experiment/config/config.h"

namespace cacheprobe::app {

// The commands that only print. Each returns its text.

enum class Stage { plan, source, ptx, sass };
constexpr auto spellings(Stage /*unused*/) { return std::array{"plan", "source", "ptx", "sass"}; }

[[nodiscard]] std::string dump_text(const experiment::Config& config, Stage stage, std::optional<int> arch);
[[nodiscard]] std::string doctor_text(int device, bool colour);
[[nodiscard]] std::string targets_text(bool colour);
[[nodiscard]] std::string characterize_text(int device, const Progress& progress);
[[nodiscard]] std::string policies_text(int arch, bool colour);

}  // namespace cacheprobe::app
