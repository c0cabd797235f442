#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/result/metrics.h"

namespace cacheprobe::inline core {

// The pointer that an address was made from.
struct ArgumentRef {
  std::optional<std::size_t> index = {};   // Of the kernel's parameter, or of a stream's buffer. None for any other.
  std::optional<std::size_t> offset = {};  // Its place inside a struct that is passed by value.
  // What the user calls it: "table", or "&table" for a __device__ variable. Empty if there is no name to be had.
  std::string name = {};

  // "arg2" or "arg0+16"; empty if it is no parameter.
  [[nodiscard]] std::string id() const {
    if (!index) return "";
    return "arg" + std::to_string(*index) + (offset ? "+" + std::to_string(*offset) : "");
  }

  // Its name, or else its id. Empty for an address that was loaded from memory.
  [[nodiscard]] std::string label() const { return name.empty() ? id() : name; }

  bool operator==(const ArgumentRef&) const = default;
};

// The file of an access that has no source line. Its line is then the address of its first instruction in the kernel.
inline constexpr const char* sass_file = "(SASS)";

// How the reason starts for which a buffer has no figures, where another argument that points to it has them.
inline constexpr const char* same_memory_reason = "it is the same memory as";

// Among the accesses of a kernel, "bulk" is a bulk copy that reads, and this is one that writes.
inline constexpr const char* bulk_store_op = "bulk.store";

// What a user would edit: the loads, or the stores, of one source line through one argument. A stream is one too.
struct AccessResult {
  std::string op;  // One of access_ops, or bulk_store_op.
  ArgumentRef argument = {};
  std::string file = {};  // Empty for a stream.
  std::size_t line = 0;
  std::string policy = {};  // The one that it ran under.
  // l1_sectors and, for a load, l1_hit_rate, l2_read_sectors, l2_hit_rate and l2_miss_bytes. Its l2_read_sectors are
  // its misses in L1. A bulk copy that reads has the last three.
  Metrics metrics = {};
  Metrics prediction = {};  // What the model makes of its trace, beside what counters gave.

  // "gather.cu:13", or "0x01a0" in the SASS. It is empty for a stream.
  [[nodiscard]] std::string place() const;
  // "gather.cu:13 load table", or "load table" for a stream. A tuning names an access by this.
  [[nodiscard]] std::string label() const;
};

// The sum of the loads through one argument.
struct BufferResult {
  ArgumentRef argument;
  std::uint64_t bytes = 0;
  Metrics metrics = {};
};

}  // namespace cacheprobe::inline core
