#include "core/policy/data_type.h"

#include <map>
#include <vector>

#include "core/support/error.h"
#include "core/support/names.h"
#include "core/support/suggestion.h"
#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

struct Scalar {
  std::string ptx;
  std::string moved_as;  // A load or a store only moves bits, so one type of each width stands for the others.
  int bytes;
  std::vector<std::string> cuda_names = {};  // Those that take a 2 or a 4 to become a vector.
  std::vector<std::string> other_names = {};
};

struct TypeSpelling {
  std::string exact;
  DataType type;
};

using TypeSpellings = std::map<std::string, TypeSpelling>;

void add_scalar_spellings(TypeSpellings& types, const Scalar& scalar) {
  for (const int lanes : {1, 2, 4}) {
    const std::string vector = lanes == 1 ? "" : formatted("v{}.", lanes);
    const TypeSpelling spelling{.exact = vector + scalar.ptx,
                                .type = {.name = vector + scalar.moved_as, .lanes = lanes, .lane_bytes = scalar.bytes}};
    types[spelling.exact] = spelling;
    for (const std::string& name : scalar.cuda_names)
      types[lanes == 1 ? name : name + std::to_string(lanes)] = spelling;
  }
  for (const std::string& name : scalar.other_names) types[name] = types.at(scalar.ptx);
}

TypeSpellings spellings() {
  const std::vector<Scalar> scalars{
      {"u8", "u8", 1, {"uchar"}, {"unsigned char", "uint8_t", "uint8", "bool"}},
      {"s8", "u8", 1, {"char"}, {"signed char", "int8_t", "int8"}},
      {"b8", "u8", 1},
      {"e4m3", "u8", 1, {}, {"__nv_fp8_e4m3"}},
      {"e5m2", "u8", 1, {}, {"__nv_fp8_e5m2"}},
      {"u16", "u16", 2, {"ushort"}, {"unsigned short", "uint16_t", "uint16"}},
      {"s16", "u16", 2, {"short"}, {"int16_t", "int16"}},
      {"b16", "u16", 2},
      {"f16", "u16", 2, {}, {"half", "__half", "float16", "fp16"}},
      {"bf16", "u16", 2, {}, {"nv_bfloat16", "__nv_bfloat16", "bfloat16"}},
      {"e4m3x2", "u16", 2, {}, {"__nv_fp8x2_e4m3"}},
      {"e5m2x2", "u16", 2, {}, {"__nv_fp8x2_e5m2"}},
      {"u32", "u32", 4, {"uint"}, {"unsigned", "unsigned int", "uint32_t", "uint32"}},
      {"s32", "u32", 4, {"int"}, {"int32_t", "int32"}},
      {"b32", "u32", 4},
      {"tf32", "u32", 4},
      {"f16x2", "u32", 4, {}, {"half2", "__half2"}},
      {"bf16x2", "u32", 4, {}, {"nv_bfloat162", "__nv_bfloat162"}},
      {"e4m3x4", "u32", 4, {}, {"__nv_fp8x4_e4m3"}},
      {"e5m2x4", "u32", 4, {}, {"__nv_fp8x4_e5m2"}},
      {"u64",
       "u64",
       8,
       {"ulonglong", "ulong"},
       {"unsigned long long", "unsigned long", "size_t", "uint64_t", "uint64"}},
      {"s64", "u64", 8, {"longlong", "long"}, {"long long", "int64_t", "int64"}},
      {"b64", "u64", 8},
      {"f32", "f32", 4, {"float"}, {"float32", "fp32"}},
      {"f64", "f64", 8, {"double"}, {"float64", "fp64"}},
  };
  TypeSpellings types;
  for (const Scalar& scalar : scalars) add_scalar_spellings(types, scalar);
  for (const char* name : {"b128", "__int128", "unsigned __int128", "__int128_t", "__uint128_t"})
    types[name] = {.exact = "b128", .type = types.at("v2.u64").type};
  for (const std::string name : {"v8.b32", "v8.u32", "v8.s32", "v8.f32"})
    types[name] = {.exact = name, .type = types.at("v4.u64").type};
  for (const std::string name : {"double4", "longlong4", "ulonglong4"}) types[name + "_32a"] = types.at(name);
  return types;
}

const TypeSpelling& spelling_of(std::string_view text) {
  static const TypeSpellings types = spellings();
  std::string name = lowercase(trimmed(text));
  if (name.starts_with('.')) name.erase(0, 1);
  if (name.starts_with("std::")) name.erase(0, name.rfind(':') + 1);
  if (const TypeSpelling* found = find_mapped(types, name)) return *found;
  if (name.ends_with('3') && types.contains(name.substr(0, name.size() - 1) + "4")) {
    throw InputError(
        formatted("no one instruction moves a `{}`; give each of its three parts a stream, with the stride "
                  "of the whole",
                  text));
  }
  const std::vector<std::string> known = transformed(types, &TypeSpellings::value_type::first);
  throw InputError(
      formatted("unknown type `{}`: {} (types are PTX's, such as u8, b32, f64 and v4.f32, and CUDA's, such as half and "
                "float4)",
                text, suggestion(name, known)));
}

}  // namespace

DataType parse_data_type(std::string_view text) { return spelling_of(text).type; }

std::string exact_type_name(std::string_view text) { return spelling_of(text).exact; }

}  // namespace cacheprobe::inline core
