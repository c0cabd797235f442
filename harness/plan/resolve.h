#pragma once

#include <map>
#include <string>

#include "config/config.h"
#include "plan/named_files.h"
#include "plan/occupancy.h"
#include "plan/point.h"
#include "target/target.h"

namespace cacheprobe {

// One typed value for each key that has any, `target` always among them.
using Choices = std::map<std::string, const Literal*>;

// Fills in defaults, follows "=a.size", and checks that the values make sense together. Throws InputError.
[[nodiscard]] Point resolve_point(const Config& config, const Choices& choices, NamedFiles& files,
                                  const RegistersOf& registers_of = {});

// The block count that "fill" or "cover" stands for at this point.
[[nodiscard]] std::uint64_t named_block_count(const std::string& word, const Point& point);

}  // namespace cacheprobe
