#pragma once

#include <map>

namespace cacheprobe::inline core {

// The value that `memo` holds for `key`, computed on first use.
template <class Key, class Value, class Compute>
const Value& remembered(std::map<Key, Value>& memo, const Key& key, const Compute& compute) {
  const auto found = memo.find(key);
  return found != memo.end() ? found->second : memo.emplace(key, compute()).first->second;
}

}  // namespace cacheprobe::inline core
