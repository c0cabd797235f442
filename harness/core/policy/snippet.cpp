#include "core/policy/snippet.h"

#include <utility>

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

std::string ptx_operands(const Access& access, const OperandNames& names) {
  const int width = access.type.bytes();
  const std::string lanes = names.lanes.size() == 1 ? names.lanes.front() : "{" + joined(names.lanes, ", ") + "}";
  // These are not const, or fmt would not see their names.
  auto address = fmt::arg("address", names.address);
  auto value = fmt::arg("value", lanes);
  auto shared = fmt::arg("shared", names.shared);
  auto bytes = fmt::arg("bytes", width);
  return vformatted(access.does().operands, fmt::make_format_args(address, value, shared, bytes)) +
         (hint_of(access) ? ", policy" : "");
}

AsmOperands asm_operands(const Access& access, OperandNames bindings) {
  const Operation& does = access.does();
  AsmOperands operands;
  // Moves a binding to a list, and leaves its number in its place.
  const auto number = [&](std::string& binding, std::vector<std::string>& list) {
    list.push_back(std::exchange(binding, formatted("%{}", operands.outputs.size() + operands.inputs.size())));
  };
  const auto number_lanes = [&](std::vector<std::string>& list) {
    for (std::string& lane : bindings.lanes) number(lane, list);
  };
  if (does.fills_registers()) number_lanes(operands.outputs);
  if (does.fills_shared()) number(bindings.shared, operands.inputs);
  number(bindings.address, operands.inputs);
  if (does.stores()) number_lanes(operands.inputs);
  operands.text = ptx_operands(access, bindings);
  return operands;
}

std::string inline_ptx(const Access& access) {
  const DataType& type = access.type;
  const Operation& does = access.does();
  OperandNames bindings{.address = R"("l"(p))", .shared = R"("r"((unsigned)__cvta_generic_to_shared(s)))", .lanes = {}};
  for (int i = 0; i < type.lanes; ++i) {
    bindings.lanes.push_back(formatted("\"{}{}\"({})", does.fills_registers() ? "=" : "", constraint_of(type),
                                       type.lanes == 1 ? "v" : formatted("v.{}", "xyzw"[i])));
  }
  const AsmOperands operands = asm_operands(access, bindings);
  const std::string indent(13, ' ');
  std::string code = formatted("{} {};", ptx_instruction(access), operands.text);
  if (const std::string create = ptx_createpolicy(access, "policy"); !create.empty())
    code = formatted("{{ .reg .b64 policy; {};\"\n{}\"{} }}", create, indent, code);
  const bool widened = type.lane_bytes == 1 && (does.fills_registers() || does.stores());
  return formatted("{}asm volatile(\"{}\"\n{}:{}{} : {}{});\n",
                   widened ? "// Each byte of v is an unsigned short here.\n" : "", code, indent,
                   operands.outputs.empty() ? "" : " ", joined(operands.outputs, ", "), joined(operands.inputs, ", "),
                   does.stores() || does.fills_shared() ? " : \"memory\"" : "");
}

}  // namespace cacheprobe::inline core
