#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cacheprobe::cuda {

// Of a kernel, in constant bank 0.
struct ParameterLayout {
  std::size_t start = 0;
  std::vector<std::size_t> offsets = {};  // Of each parameter from the start, in rising order.
};

struct CubinFacts {
  int arch = 0;
  std::vector<std::string> functions;                      // Mangled.
  std::uint64_t bytes = 0;                                 // To the end of its tables, which is its own end.
  std::set<std::string> kernels = {};                      // Those of the functions that a host can launch.
  std::map<std::string, ParameterLayout> parameters = {};  // By kernel.
  std::map<std::size_t, std::string> addresses = {};    // The symbols whose addresses constant bank 4 holds, by offset.
  std::map<std::string, std::uint64_t> registers = {};  // Of a thread, by function.
};

// None unless the bytes are an ELF file for a GPU.
[[nodiscard]] std::optional<CubinFacts> read_cubin(std::string_view bytes);

// As C++ writes it; the name itself if it is not mangled.
[[nodiscard]] std::string demangled(const std::string& name);

}  // namespace cacheprobe::cuda
