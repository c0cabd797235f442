#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "experiment/config/keys.h"

namespace cacheprobe::experiment {

// The values of `--set KEY=1,2,3`. `key` is null for a list of names. Throws InputError, with no place, where the
// commas may be inside a number, or one unit may be meant for several values.
[[nodiscard]] std::vector<std::string> split_set_values(std::string_view list, const Key* key);

}  // namespace cacheprobe::experiment
