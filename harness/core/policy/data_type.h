#pragma once

#include <string>
#include <string_view>

namespace cacheprobe::inline core {

struct DataType {
  std::string name;  // As PTX writes it: "v4.f32".
  int lanes = 1;
  int lane_bytes = 4;

  [[nodiscard]] int bytes() const { return lanes * lane_bytes; }
  [[nodiscard]] int least_arch() const { return bytes() > 16 ? 100 : (name.ends_with("f64") ? 13 : 0); }
};

// Takes PTX's names and CUDA's, in any letter case. Throws InputError.
[[nodiscard]] DataType parse_data_type(std::string_view text);

// PTX's name for the type as it was typed: "s32" for int, which is moved as a u32. Throws InputError.
[[nodiscard]] std::string exact_type_name(std::string_view text);

}  // namespace cacheprobe::inline core
