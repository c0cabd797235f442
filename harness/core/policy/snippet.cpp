#include "core/policy/snippet.h"

#include "core/support/text.h"

namespace cacheprobe::inline core {
namespace {

// Inline PTX has no 8-bit operands, so bytes go through 16-bit ones.
char constraint_of(const DataType& type) {
  if (type.name.ends_with("f32")) return 'f';
  if (type.name.ends_with("f64")) return 'd';
  return type.lane_bytes == 8 ? 'l' : (type.lane_bytes == 4 ? 'r' : 'h');
}

}  // namespace

std::string inline_ptx(const Access& access) {
  const DataType& type = access.type;
  const bool loads = access.op == Op::load;
  std::vector<std::string> lanes;
  std::vector<std::string> operands;
  for (int i = 0; i < type.lanes; ++i) {
    lanes.push_back(formatted("%{}", loads ? i : i + 1));
    operands.push_back(formatted("\"{}{}\"({})", loads ? "=" : "", constraint_of(type),
                                 type.lanes == 1 ? "v" : formatted("v.{}", "xyzw"[i])));
  }
  const std::string value = type.lanes == 1 ? lanes.front() : "{" + joined(lanes, ", ") + "}";
  const std::string pointer = "\"l\"(p)";

  std::string code = ptx_instruction(access) + " [%0]";
  std::string bindings = ": : " + pointer;
  if (loads) {
    code = formatted("{} {}, [%{}]", ptx_instruction(access), value, type.lanes);
    bindings = formatted(": {} : {}", joined(operands, ", "), pointer);
  } else if (access.op == Op::store) {
    code += ", " + value;
    bindings += formatted(", {} : \"memory\"", joined(operands, ", "));
  } else if (access.op == Op::cp_async) {
    code += formatted(", [%1], {}", type.bytes());
    bindings = formatted(R"(: : "r"((unsigned)__cvta_generic_to_shared(s)), {} : "memory")", pointer);
  }
  const std::string indent(13, ' ');
  const std::string create = ptx_createpolicy(access, "policy");
  code =
      create.empty() ? code + ";" : formatted("{{ .reg .b64 policy; {};\"\n{}\"{}, policy; }}", create, indent, code);
  const bool widened = type.lane_bytes == 1 && (loads || access.op == Op::store);
  return formatted("{}asm volatile(\"{}\"\n{}{});\n", widened ? "// Each byte of v is an unsigned short here.\n" : "",
                   code, indent, bindings);
}

}  // namespace cacheprobe::inline core
