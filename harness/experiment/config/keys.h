#pragma once

#include <string>
#include <vector>

#include "core/result/params.h"
#include "core/target/target.h"
#include "experiment/config/config.h"

namespace cacheprobe::experiment {

// Every dotted key of this config: `target`, the launch's, then each stream's.
[[nodiscard]] std::vector<std::string> dotted_keys(const Config& config);

// These throw InputError, with the likely fix.
void check_key(const Config& config, const std::string& dotted, const Location& where);
[[nodiscard]] Value parse_value(const std::string& dotted, const Literal& literal, const Target& target);

}  // namespace cacheprobe::experiment
