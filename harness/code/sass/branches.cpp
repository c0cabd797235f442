#include "code/sass/branches.h"

#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

// The code that follows a call of a subroutine with no RET belongs to some other path.
bool never_returns(const SassFunction& function, const std::map<std::size_t, std::string>& subroutines,
                   std::size_t entry) {
  for (std::size_t i = entry; i < function.code.size() && (i == entry || !subroutines.contains(i)); ++i) {
    if (function.code[i].opcode == "RET") return false;
  }
  return subroutines.contains(entry);
}

std::vector<std::size_t> targets_of(const SassFunction& function, std::size_t index) {
  const Instruction& instruction = function.code[index];
  std::vector<std::size_t> targets;
  // CALL.REL R6 `(kernel) calls through a pointer. ptxas puts each function that a pointer can name into the kernel.
  if (instruction.opcode == "CALL" && instruction.last_operand().find(" `(") != std::string::npos) {
    for (const auto& [entry, name] : subroutines_in(function)) {
      if (!name.starts_with("$__internal")) targets.push_back(entry);
    }
  } else {
    for (const std::string& name : split(target_name(instruction), ',')) {
      if (function.labels.contains(name)) targets.push_back(function.labels.at(name));
    }
  }
  if (!targets.empty() || is_call(instruction)) return targets;
  // A jump whose target is not known may go to any later label.
  for (const auto& label : function.labels) {
    if (label.second > index) targets.push_back(label.second);
  }
  return targets;
}

}  // namespace

bool is_call(const Instruction& instruction) {
  return instruction.opcode == "CAL" ||
         (instruction.opcode == "CALL" && !instruction.last_operand().starts_with("`(.L"));
}

bool is_jump(const Instruction& instruction) {
  static const std::set<std::string_view> jumps{"BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "CALL"};
  return (jumps.contains(instruction.opcode) || !instruction.goes_to.empty()) && !is_call(instruction);
}

// The operand is written `(.L_x_3)
std::string target_name(const Instruction& instruction) {
  const std::string_view last = instruction.last_operand();
  if (!instruction.goes_to.empty() || !last.starts_with("`(")) return instruction.goes_to;
  return std::string(last.substr(2, last.size() - 3));
}

std::map<std::size_t, std::string> subroutines_in(const SassFunction& function) {
  std::map<std::size_t, std::string> entries;
  for (const auto& [name, index] : function.labels) {
    if (name.starts_with('$')) entries.emplace(index, name);
  }
  return entries;
}

std::vector<Transfer> transfers_in(const SassFunction& function) {
  const std::map<std::size_t, std::string> subroutines = subroutines_in(function);
  std::vector<Transfer> transfers(function.code.size());
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const Instruction& instruction = function.code[i];
    // ptxas issues a bulk copy for one lane at a time, in a loop that is no loop of the source.
    if (instruction.mnemonic == "BRA.U.ANY") continue;
    const std::string_view opcode = instruction.opcode;
    Transfer& transfer = transfers[i];
    transfer.calls = is_call(instruction);
    transfer.ends = opcode == "EXIT" || opcode == "KILL" || opcode == "RET";
    const bool jumps = !transfer.ends && is_jump(instruction);
    if (transfer.calls || jumps) transfer.targets = targets_of(function, i);
    // A condition can stand before the instruction or among its operands.
    const bool has_condition = !instruction.guard.empty() || (opcode == "BRA" && instruction.operands.size() > 1) ||
                               (opcode == "EXIT" && !instruction.operands.empty());
    const bool calls_one = transfer.calls && transfer.targets.size() == 1;
    const bool stops =
        calls_one ? never_returns(function, subroutines, transfer.targets[0]) : instruction.mnemonic == "BPT.TRAP";
    transfer.falls_through = has_condition || !(jumps || transfer.ends || stops);
  }
  return transfers;
}

}  // namespace cacheprobe::code
