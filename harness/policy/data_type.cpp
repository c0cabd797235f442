#include "policy/data_type.h"

#include <map>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace cacheprobe {
namespace {

struct Scalar {
  std::string ptx;
  int bytes;
  std::vector<std::string> cuda_names;  // Those that take a 2 or a 4 to become a vector.
  std::vector<std::string> other_names;
};

// A signed type moves the same bytes as the unsigned one.
std::map<std::string, DataType> spellings() {
  const std::vector<Scalar> scalars{
      {"u8", 1, {"uchar", "char"}, {"unsigned char", "uint8_t", "int8_t"}},
      {"u16", 2, {"ushort", "short"}, {"unsigned short", "uint16_t", "int16_t"}},
      {"u32", 4, {"uint", "int"}, {"unsigned", "unsigned int", "uint32_t", "int32_t"}},
      {"u64", 8, {"ulonglong", "longlong"}, {"unsigned long long", "long long", "uint64_t", "int64_t"}},
      {"f32", 4, {"float"}, {}},
      {"f64", 8, {"double"}, {}},
  };
  std::map<std::string, DataType> types;
  for (const Scalar& scalar : scalars) {
    for (const int lanes : {1, 2, 4}) {
      const DataType type{lanes == 1 ? scalar.ptx : formatted("v{}.{}", lanes, scalar.ptx), lanes, scalar.bytes};
      types[type.name] = type;
      for (const std::string& name : scalar.cuda_names) types[lanes == 1 ? name : name + std::to_string(lanes)] = type;
    }
    for (const std::string& name : scalar.other_names) types[name] = types[scalar.ptx];
  }
  return types;
}

}  // namespace

DataType parse_data_type(std::string_view text) {
  static const std::map<std::string, DataType> types = spellings();
  std::string name = lowercase(trimmed(text));
  if (name.starts_with('.')) name.erase(0, 1);
  if (const auto found = types.find(name); found != types.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(types.size());
  for (const auto& entry : types) known.push_back(entry.first);
  throw InputError(
      formatted("unknown type `{}`: {} (types are u8, u16, u32, u64, f32, f64, their v2. and v4. vectors, "
                "and CUDA's names such as float4)",
                text, suggestion(name, known)));
}

}  // namespace cacheprobe
