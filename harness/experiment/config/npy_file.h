#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::experiment {

// An array of numbers as numpy.save writes it. Whatever the file had, its elements here are little-endian and in C
// order, so `data` can be copied to a GPU as it is.
struct NpyArray {
  enum class Kind { boolean, signed_integer, unsigned_integer, real };

  Kind kind = Kind::unsigned_integer;
  std::size_t element_bytes = 1;
  std::vector<std::size_t> shape = {};  // Empty for a single number.
  std::string data = {};

  [[nodiscard]] std::size_t size() const { return data.size() / element_bytes; }

  // As numpy names it: "int64".
  [[nodiscard]] std::string dtype() const;

  // Exact, but for an integer above 2^53.
  [[nodiscard]] double number(std::size_t index) const;
};

// It looks at the first bytes alone.
[[nodiscard]] bool is_npy(std::string_view bytes);

// Reads versions 1 to 3 of the format, with booleans, integers of 8 to 64 bits or floats of 16 to 64. Throws
// InputError.
[[nodiscard]] NpyArray parse_npy(std::string bytes, const std::string& origin);

}  // namespace cacheprobe::experiment
