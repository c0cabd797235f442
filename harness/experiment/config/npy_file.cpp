#include "experiment/config/npy_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/support/error.h"
#include "core/support/number_text.h"
#include "core/support/text.h"

namespace cacheprobe::experiment {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t most_npy_header_bytes = 65535;
constexpr std::size_t most_npy_dimensions = 64;  // As in numpy.

std::uint64_t little_endian_number(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) number = number << 8U | static_cast<unsigned char>(bytes[i]);
  return number;
}

double half_precision_value(std::uint64_t bits) {
  const auto exponent = static_cast<int>(bits >> 10U & 0x1fU);
  const auto fraction = static_cast<double>(bits & 0x3ffU);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1f) magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

// Takes the header off `bytes`. It is a Python dict: {'descr': '<i8', 'fortran_order': False, 'shape': (6,), }.
std::string take_npy_header(std::string& bytes) {
  constexpr std::size_t length_at = npy_magic.size() + 2;
  if (bytes.size() < length_at + 4) throw InputError("the .npy file is cut short");
  const int version = static_cast<unsigned char>(bytes[npy_magic.size()]);
  if (version < 1 || version > 3)
    throw InputError(formatted("this is version {} of the .npy format, and cacheprobe reads 1 to 3", version));
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t start = length_at + length_bytes;
  const auto length = static_cast<std::size_t>(little_endian_number(bytes.substr(length_at, length_bytes)));
  if (length > most_npy_header_bytes) throw InputError("the header of a .npy file can be 64 KiB at most");
  if (length > bytes.size() - start) throw InputError("the .npy file is cut short");
  std::string header = bytes.substr(start, length);
  bytes.erase(0, start + length);
  std::replace(header.begin(), header.end(), '"', '\'');
  std::erase(header, ' ');
  return header;
}

// The rest of the header, starting at the value of `key`.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const std::string label = formatted("'{}':", key);
  const std::size_t at = header.find(label);
  if (at == std::string_view::npos) throw InputError(formatted("the header of the .npy file has no `{}`", key));
  return header.substr(at + label.size());
}

// An array with no elements yet, of the type that the header names.
NpyArray array_of_npy_type(std::string_view header) {
  struct Code {
    char letter;
    NpyArray::Kind kind;
    std::string_view widths;
  };
  constexpr std::array<Code, 4> codes{{{'b', NpyArray::Kind::boolean, "1"},
                                       {'i', NpyArray::Kind::signed_integer, "1248"},
                                       {'u', NpyArray::Kind::unsigned_integer, "1248"},
                                       {'f', NpyArray::Kind::real, "248"}}};
  const std::string_view field = npy_field(header, "descr");
  if (!field.starts_with('\''))
    throw InputError("the array has records with named fields; save one field, as array['name']");
  const std::string_view descr = field.substr(1, field.find('\'', 1) - 1);
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const std::string_view type = descr.substr(has_order ? 1 : 0);
  for (const Code& code : codes) {
    if (type.size() != 2 || type[0] != code.letter || code.widths.find(type[1]) == std::string_view::npos) continue;
    return {.kind = code.kind, .element_bytes = static_cast<std::size_t>(type[1] - '0')};
  }
  throw InputError(
      formatted("the array's dtype is `{}`, which is no integer or float of up to 64 bits; convert it "
                "with astype()",
                descr.substr(0, 20)));
}

std::vector<std::size_t> npy_shape(std::string_view header) {
  const std::string_view field = npy_field(header, "shape");
  const std::size_t close = field.find(')');
  const auto damaged = [] { return InputError("the shape in the header of the .npy file is damaged"); };
  if (!field.starts_with('(') || close == std::string_view::npos) throw damaged();
  std::vector<std::string> lengths = split(field.substr(1, close - 1), ',');
  if (lengths.back().empty()) lengths.pop_back();
  if (lengths.size() > most_npy_dimensions) throw damaged();
  std::vector<std::size_t> shape;
  for (std::string_view length : lengths) {
    if (length.ends_with('L')) length.remove_suffix(1);  // Python 2 wrote 6L.
    const auto [end, error] = std::from_chars(length.data(), length.data() + length.size(), shape.emplace_back());
    if (error != std::errc() || end != length.data() + length.size()) throw damaged();
  }
  return shape;
}

void check_npy_size(const NpyArray& array) {
  // A double cannot wrap round, and is exact for any size that a file can have.
  auto wanted = static_cast<double>(array.element_bytes);
  for (const std::size_t length : array.shape) wanted = std::min(wanted * static_cast<double>(length), 0x1p63);
  const auto found = static_cast<double>(array.data.size());
  if (found == wanted) return;
  throw InputError(formatted("the .npy file {}: its shape takes {} bytes, and {} follow the header",
                             found < wanted ? "is cut short" : "holds more than one array, or is damaged",
                             count_text(wanted), count_text(found)));
}

// In Fortran's order the first axis varies fastest, and in C's the last.
std::string in_c_order(const NpyArray& array) {
  struct Dimension {
    std::size_t length;
    std::size_t stride;
    std::size_t position = 0;
  };
  std::vector<Dimension> dimensions;
  std::size_t stride = array.element_bytes;
  for (const std::size_t length : array.shape) {
    if (length > 1) dimensions.insert(dimensions.begin(), {.length = length, .stride = stride});
    stride *= length;
  }
  std::string data;
  data.reserve(array.data.size());
  for (std::size_t from = 0; data.size() < array.data.size();) {
    data.append(array.data, from, array.element_bytes);
    for (Dimension& dimension : dimensions) {
      from += dimension.stride;
      if (++dimension.position < dimension.length) break;
      from -= dimension.length * dimension.stride;
      dimension.position = 0;
    }
  }
  return data;
}

}  // namespace

std::string NpyArray::dtype() const {
  if (kind == Kind::boolean) return "bool";
  const char* integer = kind == Kind::signed_integer ? "int" : "uint";
  return formatted("{}{}", kind == Kind::real ? "float" : integer, 8 * element_bytes);
}

double NpyArray::number(std::size_t index) const {
  const std::uint64_t bits = little_endian_number(std::string_view(data).substr(index * element_bytes, element_bytes));
  if (kind == Kind::signed_integer) {
    const std::uint64_t sign = std::uint64_t{1} << (8 * element_bytes - 1);
    return static_cast<double>(static_cast<std::int64_t>((bits ^ sign) - sign));
  }
  if (kind != Kind::real) return static_cast<double>(bits);
  if (element_bytes == 2) return half_precision_value(bits);
  return element_bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

bool is_npy(std::string_view bytes) { return bytes.starts_with(npy_magic); }

NpyArray parse_npy(std::string bytes, const std::string& origin) try {
  if (!is_npy(bytes)) throw InputError("this is no .npy file; write it with numpy.save");
  const std::string header = take_npy_header(bytes);
  NpyArray array = array_of_npy_type(header);
  array.shape = npy_shape(header);
  array.data = std::move(bytes);
  check_npy_size(array);
  const bool big_endian = npy_field(header, "descr").starts_with("'>");
  for (std::size_t at = 0; big_endian && at < array.data.size(); at += array.element_bytes)
    std::reverse(array.data.data() + at, array.data.data() + at + array.element_bytes);
  const std::string_view order = npy_field(header, "fortran_order");
  if (order.starts_with("True")) {
    array.data = in_c_order(array);
  } else if (!order.starts_with("False")) {
    throw InputError("`fortran_order` in the header of the .npy file is damaged");
  }
  return array;
} catch (const InputError& error) {
  throw InputError({origin}, error.what());
}

}  // namespace cacheprobe::experiment
