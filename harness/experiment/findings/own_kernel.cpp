// What can make a user's kernel do other work here than in its program.
#include "core/support/decimal.h"
#include "core/support/text.h"
#include "cuda/cubin.h"
#include "experiment/findings/rules.h"
#include "experiment/kernel/kernel_point.h"

namespace cacheprobe::experiment::findings {
namespace {

// Whether the machine code names a place in constant bank 3 that is the variable's. An index is added to such a place.
bool names_constant(const code::SassFunction& function, const cuda::CubinVariable& variable) {
  const auto is_in_it = [&](const std::string& operand) {
    const std::size_t bank = operand.find("c[0x3][");
    if (bank == std::string::npos) return false;
    const std::size_t number = std::min(operand.find("0x", operand.find(']', bank)), operand.size());
    return leading_integer<std::uint64_t>(operand.substr(number)).value_or(0) - variable.offset < variable.bytes;
  };
  return std::ranges::any_of(function.code,
                             [&](const auto& each) { return std::ranges::any_of(each.operands, is_in_it); });
}

std::vector<std::string> unset_in_cubin(const KernelSource& source) {
  std::vector<std::string> unset;
  for (const auto& [name, variable] : source.cubin->facts.variables) {
    const std::string shown = cuda::demangled(name);
    const auto loads_it = [&](const KernelAccess& access) {
      return access.loads() && access.listed.argument.name == "&" + shown;
    };
    if (variable.is_zero && (variable.is_constant ? names_constant(source.cubin->function, variable)
                                                  : std::ranges::any_of(source.accesses, loads_it)))
      unset.push_back(shown);
  }
  return unset;
}

// The __constant__ and __device__ variables that the kernel names and that have no initializer.
std::vector<std::string> unset_variables(const KernelSource& source) {
  if (source.cubin) return unset_in_cubin(source);
  const code::PtxModule& module = source.ptx.module;
  std::set<std::string> used;
  for (const code::PtxInstruction& instruction : module.functions.at(source.ptx.entry).code) {
    for (const std::string& operand : instruction.operands) {
      if (operand.starts_with('%')) continue;
      for (const std::string& name : code::names_within(operand)) used.insert(name);
    }
  }
  std::vector<std::string> unset;
  for (const std::string& name : module.unset_variables) {
    const std::string shown = cuda::demangled(name);
    const bool is_read =
        !module.global_variables.contains(name) || source.may_touch({.name = "&" + shown}, &KernelAccess::loads);
    if (used.contains(name) && is_read) unset.push_back(shown);
  }
  return unset;
}

}  // namespace

void add_kernel_caveats(const Observation& seen) {
  const auto unset = seen.point.own->capture ? std::vector<std::string>{} : unset_variables(*seen.point.own->source);
  if (!unset.empty()) {
    seen.add({.id = "unset_variable",
              .text = formatted("the kernel reads {}, which no program has set here: it holds zeros unless the source "
                                "gives it an initializer",
                                joined(unset, ", "))});
  }
  const auto ran = [&](const char* count) { return value_of(seen, count) > 0; };
  if (value_of(seen, "load_instructions") == 0 && std::ranges::none_of(access_counts, ran) &&
      !seen.point.own->source->accesses.empty()) {
    seen.add({.id = "no_access_ran",
              .text = "the kernel neither loaded nor stored; do its arguments make every thread leave at once?"});
  }
}

}  // namespace cacheprobe::experiment::findings
