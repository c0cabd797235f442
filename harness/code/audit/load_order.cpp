#include "code/audit/load_order.h"

namespace cacheprobe::code {
namespace {

bool reads_any(const Instruction& instruction, const std::set<Register>& registers) {
  const std::vector<Write> writes = writes_of(instruction);
  // Without a destination, as in a store, every operand is read.
  const Inputs inputs = writes.empty() ? inputs_of(instruction) : writes.front().inputs;
  return std::any_of(inputs.registers.begin(), inputs.registers.end(),
                     [&](Register r) { return registers.contains(r); });
}

bool awaits_copies(const Instruction& instruction) {
  return instruction.opcode == "LDGDEPBAR" || instruction.mnemonic.starts_with("SYNCS.PHASECHK");
}

// Whether such an instruction comes before the next access of the same form, going from `index` in that direction.
bool stands_beside(const SassFunction& function, std::size_t index, bool forwards, std::string_view mnemonic) {
  for (std::size_t i = index; forwards ? ++i < function.code.size() : i-- > 0;) {
    if (function.code[i].mnemonic.starts_with(mnemonic)) return true;
    if (function.code[i].opcode == function.code[index].opcode &&
        function.code[i].modifiers == function.code[index].modifiers)
      return false;
  }
  return false;
}

}  // namespace

int loads_in_flight(const SassFunction& function, std::vector<const AccessSite*> sites) {
  int depth = 0;
  for (const AccessSite* site : sites) depth = std::max(depth, site->is_spare ? 0 : site->loop_depth);
  std::erase_if(sites, [&](const AccessSite* site) {
    return site->loop_depth != depth || site->is_spare || !site->does().reads();
  });
  std::set<Register> awaited;
  std::size_t issued = 0;
  for (std::size_t i = sites.empty() ? 0 : sites.front()->index; issued < sites.size(); ++i) {
    if (reads_any(function.code[i], awaited) || awaits_copies(function.code[i])) break;
    if (i != sites[issued]->index) continue;
    ++issued;
    for (const Write& write : writes_of(function.code[i])) awaited.insert(write.target);
  }
  return static_cast<int>(issued);
}

std::string missing_fence(const SassFunction& function, const AccessSite& site, const Policy& policy) {
  if (policy.empties_l1() && !stands_beside(function, site.index, true, "CCTL.IVALL")) return "CCTL.IVALL after it";
  return policy.releases() && !stands_beside(function, site.index, false, "MEMBAR") ? "MEMBAR before it" : "";
}

// Readings of the clock in an outer loop only watch for interruptions. The others come in pairs.
bool is_timed(const SassFunction& function, const AccessSite& load) {
  std::vector<std::size_t> readings;
  for (const BasicBlock& block : function.flow.blocks) {
    for (std::size_t i = block.begin; i < block.end && block.loop_depth >= load.loop_depth; ++i) {
      if (contains(function.code[i].operands, "SR_CLOCKLO")) readings.push_back(i);
    }
  }
  const auto ending = std::upper_bound(readings.begin(), readings.end(), load.index);
  if (ending == readings.end() || (ending - readings.begin()) % 2 == 0) return false;
  std::set<Register> loaded;
  for (const Write& write : writes_of(function.code[load.index])) loaded.insert(write.target);
  for (std::size_t i = load.index + 1; i < *ending; ++i) {
    if (load.does().fills_shared() ? awaits_copies(function.code[i]) : reads_any(function.code[i], loaded)) return true;
  }
  return false;
}

}  // namespace cacheprobe::code
