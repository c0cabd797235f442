#pragma once

#include "app/cli/arguments.h"
#include "experiment/config/config.h"

namespace cacheprobe::app {

// Each of these applies --set, --target and --arch, and ends with check_outputs_replaceable(). They throw InputError.
[[nodiscard]] std::vector<experiment::Config> with_overrides(std::vector<experiment::Config> configs,
                                                             const Arguments& given);
[[nodiscard]] std::vector<experiment::Config> load_configs(const Arguments& given);
[[nodiscard]] experiment::Config only_config(const Arguments& given);

}  // namespace cacheprobe::app
