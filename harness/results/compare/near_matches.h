#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/result/result.h"

namespace cacheprobe::results {

using ParamMap = std::map<std::string, Value>;

// A point, with the parameters by which it is matched.
struct MatchedPoint {
  const PointResult* point = nullptr;
  ParamMap params;
  const MatchedPoint* partner = nullptr;
};

// Whether its blocks came from "fill". Empty where the result does not say.
[[nodiscard]] std::optional<bool> fills_gpu(const PointResult& point);

// These pair points that have no partner yet, although they are the same point of a config or the same kernel.

// How many blocks fill a GPU depends on the compiler, and so do the parameters that follow from them.
void pair_across_fills(std::vector<MatchedPoint>& before, std::uint64_t old_sms, std::vector<MatchedPoint>& after);

// A kernel's name changes with its parameters and its template's arguments.
void pair_across_signatures(std::vector<MatchedPoint>& before, std::vector<MatchedPoint>& after);

}  // namespace cacheprobe::results
