#include <utility>

#include "code/ptx/accesses.h"
#include "core/support/names.h"

namespace cacheprobe::code {
namespace {

// Most registers of PTX are set once. So the order of the instructions is left aside, and a register that is set in
// several places may hold any of those values.
class PtxBaseTracer {
 public:
  using Id = AddressBases::Id;

  PtxBaseTracer(const PtxModule& module, const std::string& name)
      : module_(module), function_(module.functions.at(name)), bases_(name, function_.parameters.size()) {}

  PtxBases trace() {
    if (solve()) solve();
    PtxBases found;
    for (const PtxInstruction& instruction : function_.code) {
      if (const std::optional<PtxAddress> address = instruction.global_address())
        found.emplace(instruction.id, bases_.at(base_of(address->base)));
    }
    return found;
  }

 private:
  // Returns whether it learnt that some parameter is a pointer, which can settle sums that it has already passed.
  bool solve() {
    held_.clear();
    bool learnt = false;
    for (bool changed = true; std::exchange(changed, false);) {
      for (const PtxInstruction& instruction : function_.code) {
        if (instruction.opcode.starts_with("cvta.to.global") && instruction.operands.size() == 2)
          learnt |= bases_.note_pointer(base_of(instruction.operands[1]));
        changed |= execute(instruction);
      }
    }
    return learnt;
  }

  // Returns whether a register has changed.
  bool execute(const PtxInstruction& instruction) {
    const bool may_give_pointer = instruction.opcode.ends_with("64") || instruction.opcode.starts_with("mad.wide");
    if (!may_give_pointer || instruction.operands.size() < 2 || instruction.operands[0].starts_with('[')) return false;
    bool changed = false;
    const std::vector<std::string> targets = names_within(instruction.operands[0]);
    for (std::size_t lane = 0; lane < targets.size(); ++lane) {
      const Id result = result_of(instruction, lane);
      Id& held = held_[targets[lane]];
      const Id merged = bases_.either(held, result);
      changed |= std::exchange(held, merged) != merged;
    }
    return changed;
  }

  Id result_of(const PtxInstruction& instruction, std::size_t lane) {
    const std::string name = instruction.opcode.substr(0, instruction.opcode.find('.'));
    const auto input = [&](std::size_t i) {
      return i < instruction.operands.size() ? base_of(instruction.operands[i]) : AddressBases::number;
    };
    if (const std::optional<PtxAddress> address = instruction.global_address()) {
      const long long offset = address->offset + 8 * static_cast<long long>(lane);
      const auto parameter = std::ranges::find(function_.parameters, address->base);
      if (parameter == function_.parameters.end()) return bases_.loaded(base_of(address->base), std::to_string(offset));
      const auto index = static_cast<std::size_t>(parameter - function_.parameters.begin());
      return bases_.parameter(index, static_cast<std::size_t>(offset));
    }
    if (name == "cvta" && instruction.opcode.find("global") == std::string::npos) return AddressBases::unknown;
    if (name == "mov" && instruction.operands[1].starts_with('{')) return AddressBases::unknown;
    if (contains(std::array{"mov", "cvta", "sub"}, name)) return input(1);
    if (contains(std::array{"add", "and", "or", "xor"}, name)) return bases_.sum(input(1), input(2));
    if (contains(std::array{"selp", "min", "max"}, name)) return bases_.either(input(1), input(2));
    if (name == "mad") return input(3);
    const bool scales = contains(std::array{"mul", "shl", "shr", "cvt", "neg", "not", "div", "rem", "bfe"}, name);
    return scales ? AddressBases::number : AddressBases::unknown;
  }

  Id base_of(const std::string& operand) {
    if (const auto found = held_.find(operand); found != held_.end()) return found->second;
    const std::string symbol = operand.substr(0, operand.find('+'));
    return module_.global_variables.contains(symbol) ? bases_.variable(symbol) : AddressBases::number;
  }

  const PtxModule& module_;
  const PtxFunction& function_;
  AddressBases bases_;
  std::map<std::string, Id> held_;
};

}  // namespace

PtxBases ptx_address_bases(const PtxModule& module, const std::string& name) {
  return PtxBaseTracer(module, name).trace();
}

}  // namespace cacheprobe::code
