#include "experiment/config/index_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <system_error>

#include "core/support/encoding.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "experiment/config/index_text.h"
#include "experiment/config/npy_file.h"

namespace cacheprobe::experiment {
namespace {

// Above this a float has no room for the last digits of a whole number.
double largest_exact_index(const NpyArray& array) {
  if (array.kind != NpyArray::Kind::real || array.element_bytes == 8) return std::numeric_limits<double>::max();
  return array.element_bytes == 2 ? 0x1p11 : 0x1p24;
}

IndexTable indices_of_array(const NpyArray& array, const Location& file) {
  if (array.kind == NpyArray::Kind::boolean)
    throw InputError(file, "the array is a mask of booleans; save its indices, as numpy.flatnonzero gives them");
  if (array.size() > most_indices) throw InputError(file, "an index file can hold 2^29 indices at most");
  const double largest_exact = largest_exact_index(array);
  IndexTable table;
  table.entries.reserve(array.size());
  for (std::size_t i = 0; i < array.size(); ++i) {
    const double value = array.number(i);
    const auto refused = [&](const std::string& cause) {
      return InputError(file, formatted("element {} of the array is {}, which {}", i, value, cause));
    };
    if (value != std::floor(value)) throw refused("is not a whole number");
    if (value < 0 || value > 0xffffffff) throw refused("is not from 0 to 2^32 - 1");
    if (value > largest_exact) throw refused(formatted("{} may have rounded; save integers", array.dtype()));
    table.entries.push_back(static_cast<std::uint32_t>(value));
  }
  return table;
}

std::string index_file_text(std::string bytes, const Location& file) {
  if (bytes.starts_with("PK\x03\x04")) {
    throw InputError(file,
                     "this is a zip archive, such as an .npz, .xlsx or .pt file; save one array with numpy.save, or "
                     "the sheet as CSV");
  }
  std::string text = as_utf8(std::move(bytes), file.origin, "write the indices as decimal numbers, or with numpy.save");
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  if (std::any_of(text.begin(), text.end(), is_control)) {
    throw InputError(file,
                     "this is not text, nor a .npy file; write the indices as decimal numbers, or with numpy.save");
  }
  return text;
}

}  // namespace

IndexTable parse_index_table(std::string bytes, const std::string& origin) {
  IndexTable table = is_npy(bytes) ? indices_of_array(parse_npy(std::move(bytes), origin), {origin})
                                   : parse_index_text(index_file_text(std::move(bytes), {origin}), origin);
  if (table.entries.empty()) throw InputError({origin}, "the file holds no index");
  table.largest = *std::max_element(table.entries.begin(), table.entries.end());
  return table;
}

IndexTable load_index_table(const std::filesystem::path& path) try {
  return parse_index_table(read_file(path, most_index_file_bytes), path.string());
} catch (const std::system_error& error) {
  if (error.code() == std::errc::file_too_large)
    throw InputError({path.string()}, "an index file can be 1 GiB at most");
  throw InputError(error.what());
}

}  // namespace cacheprobe::experiment
