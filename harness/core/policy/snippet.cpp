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

// What a reader has to know beyond `p`, `v` and `s`.
std::string snippet_comment(const Access& access) {
  const Operation& does = access.does();
  if (access.op == Op::bulk_tensor)
    return formatted("// p is a tensor map with {}, and b an mbarrier.\n", promotion_name(access.policy));
  if (access.op == Op::bulk) return "// It copies n bytes, and b is an mbarrier.\n";
  if (access.op == Op::bulk_prefetch) return "// It prefetches n bytes.\n";
  if (access.op == Op::tex) return "// p is a texture object, and v a uint4.\n";
  const bool widened = access.type.lane_bytes == 1 && (does.fills_registers() || does.stores());
  return widened ? "// Each byte of v is an unsigned short here.\n" : "";
}

}  // namespace

std::string promotion_name(const Policy& policy) {
  const std::uint32_t bytes = prefetch_bytes(policy);
  return "CU_TENSOR_MAP_L2_PROMOTION_" + (bytes > 0 ? formatted("L2_{}B", bytes) : "NONE");
}

std::string ptx_operands(const Access& access, const OperandNames& names) {
  const std::string width = names.bytes.empty() ? std::to_string(access.type.bytes()) : names.bytes;
  const std::string lanes = names.lanes.size() == 1 ? names.lanes.front() : "{" + joined(names.lanes, ", ") + "}";
  // These are not const, or fmt would not see their names.
  auto address = fmt::arg("address", names.address);
  auto value = fmt::arg("value", lanes);
  auto shared = fmt::arg("shared", names.shared);
  auto bytes = fmt::arg("bytes", width);
  auto barrier = fmt::arg("barrier", names.barrier);
  auto coordinates = fmt::arg("coordinates", names.coordinates);
  auto addend = fmt::arg("addend", names.addend);
  return vformatted(access.does().operands,
                    fmt::make_format_args(address, value, shared, bytes, barrier, coordinates, addend)) +
         (hint_of(access) ? ", policy" : "");
}

std::string inline_ptx(const Access& access) {
  const DataType type = access.op == Op::tex ? parse_data_type("uint4") : access.type;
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
  if (does.is_atomic()) names.addend = bind(inputs, formatted("\"{}\"(addend)", constraint_of(type)));
  if (access.op == Op::bulk || access.op == Op::bulk_prefetch) names.bytes = bind(inputs, R"("r"(n))");
  if (access.op == Op::tex || access.op == Op::bulk_tensor) names.coordinates = bind(inputs, R"("r"(x))");
  if (access.op == Op::bulk_tensor) names.coordinates += ", " + bind(inputs, R"("r"(y))");
  if (does.counted_as == CountedAs::bulk) names.barrier = bind(inputs, R"("r"((unsigned)__cvta_generic_to_shared(b)))");

  const std::string indent(13, ' ');
  std::string code = formatted("{} {};", ptx_instruction(access), ptx_operands(access, names));
  if (const std::string create = ptx_createpolicy(access, "policy"); !create.empty())
    code = formatted("{{ .reg .b64 policy; {};\"\n{}\"{} }}", create, indent, code);
  const bool clobbers =
      does.stores() || does.fills_shared() || does.is_atomic() || access.op == Op::discard || access.policy.fences();
  return formatted("{}asm volatile(\"{}\"\n{}:{}{} : {}{});\n", snippet_comment(access), code, indent,
                   outputs.empty() ? "" : " ", joined(outputs, ", "), joined(inputs, ", "),
                   clobbers ? " : \"memory\"" : "");
}

}  // namespace cacheprobe::inline core
