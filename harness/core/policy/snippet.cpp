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

std::string inline_ptx(const Access& access) {
  const DataType& type = access.type;
  const Operation& does = access.does();
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  // Adds an operand of the asm statement, and gives its number. The outputs must come first.
  const auto bind = [&](std::vector<std::string>& list, const std::string& expression) {
    list.push_back(expression);
    return formatted("%{}", outputs.size() + inputs.size() - 1);
  };
  OperandNames names;
  const auto bind_lanes = [&](std::vector<std::string>& list, const char* modifier) {
    for (int i = 0; i < type.lanes; ++i) {
      const std::string lane = type.lanes == 1 ? "v" : formatted("v.{}", "xyzw"[i]);
      names.lanes.push_back(bind(list, formatted("\"{}{}\"({})", modifier, constraint_of(type), lane)));
    }
  };
  if (does.fills_registers()) bind_lanes(outputs, "=");
  if (does.fills_shared()) names.shared = bind(inputs, R"("r"((unsigned)__cvta_generic_to_shared(s)))");
  names.address = bind(inputs, R"("l"(p))");
  if (does.stores()) bind_lanes(inputs, "");

  const std::string indent(13, ' ');
  std::string code = formatted("{} {};", ptx_instruction(access), ptx_operands(access, names));
  if (const std::string create = ptx_createpolicy(access, "policy"); !create.empty())
    code = formatted("{{ .reg .b64 policy; {};\"\n{}\"{} }}", create, indent, code);
  const bool widened = type.lane_bytes == 1 && (does.fills_registers() || does.stores());
  return formatted("{}asm volatile(\"{}\"\n{}:{}{} : {}{});\n",
                   widened ? "// Each byte of v is an unsigned short here.\n" : "", code, indent,
                   outputs.empty() ? "" : " ", joined(outputs, ", "), joined(inputs, ", "),
                   does.stores() || does.fills_shared() ? " : \"memory\"" : "");
}

}  // namespace cacheprobe::inline core
