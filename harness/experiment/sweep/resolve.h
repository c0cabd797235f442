#pragma once

#include <map>
#include <string>

#include "experiment/config/config.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/point.h"
#include "experiment/sweep/named_files.h"

namespace cacheprobe::experiment {

// One typed value for each key that has any, `target` always among them.
using Choices = std::map<std::string, const Literal*>;

// Fills in defaults, follows "=a.size", and checks that the values make sense together. Throws InputError.
[[nodiscard]] Point resolve_point(const Config& config, const Choices& choices, NamedFiles& files,
                                  const RegistersOf& registers_of = {});

// The block count that "fill" or "cover" stands for at this point.
[[nodiscard]] std::uint64_t named_block_count(const std::string& word, const Point& point);

}  // namespace cacheprobe::experiment
