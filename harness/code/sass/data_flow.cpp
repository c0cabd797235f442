#include "code/sass/data_flow.h"

#include <array>
#include <map>
#include <set>

namespace cacheprobe::code {
namespace {

using Registers = std::array<Origins, register_count + 8>;  // A wide operand can run past the last register.

// Runs one basic block over the origins of the registers.
class BlockTracer {
 public:
  BlockTracer(const Registers& entry, std::function<Origins(std::size_t)> constant)
      : registers_(entry), constant_(std::move(constant)) {}

  [[nodiscard]] const Registers& registers() const { return registers_; }

  [[nodiscard]] Origins guard(const Instruction& instruction) const {
    const std::optional<Register> predicate = parse_register(instruction.guard);
    return predicate ? registers_.at(*predicate) : 0;
  }

  [[nodiscard]] Origins read(const Instruction& instruction, const Inputs& inputs) const {
    return read_where(inputs, [&](const GuardedWrite& write) {
      return !write.guard.empty() && write.guard == instruction.guard && write.negated == instruction.guard_negated;
    });
  }

  // Short of predicate registers, ptxas sets up a predicated access's address under a copy of its predicate.
  [[nodiscard]] Origins read_address(const Instruction& instruction, const Inputs& inputs) const {
    return read_where(inputs, [&](const GuardedWrite&) { return !instruction.guard.empty(); });
  }

  void execute(const Instruction& instruction, const std::vector<Write>& writes) {
    const Origins extra = guard(instruction) | (memory_access(instruction) ? from_memory : 0);
    std::vector<Origins> results;
    results.reserve(writes.size());
    for (const Write& write : writes) results.push_back(read(instruction, write.inputs) | extra);
    for (std::size_t i = 0; i < writes.size(); ++i) assign(instruction, writes[i].target, results[i]);
    for (const Write& write : writes) {
      for (auto& [target, guarded] : guarded_) {
        if (parse_register(guarded.guard) == write.target) guarded.guard.clear();
      }
    }
  }

 private:
  // A predicated write may not happen, so the register keeps its old origins too. But an instruction under the same
  // predicate sees only the new value, and a write under the opposite predicate ends the old value for good.
  struct GuardedWrite {
    std::string guard;  // Empty once that predicate has been overwritten.
    bool negated;
    Origins origins;
  };

  template <class Predicate>
  [[nodiscard]] Origins read_where(const Inputs& inputs, const Predicate& has_happened) const {
    Origins origins = 0;
    for (const std::size_t offset : inputs.constants) origins |= constant_(offset);
    for (const Register source : inputs.registers) {
      const auto recent = guarded_.find(source);
      origins |=
          recent != guarded_.end() && has_happened(recent->second) ? recent->second.origins : registers_.at(source);
    }
    return origins;
  }

  void assign(const Instruction& instruction, Register target, Origins origins) {
    const auto recent = guarded_.find(target);
    const bool completes = recent != guarded_.end() && !instruction.guard.empty() &&
                           recent->second.guard == instruction.guard &&
                           recent->second.negated != instruction.guard_negated;
    if (instruction.guard.empty() || completes) {
      registers_.at(target) = origins | (completes ? recent->second.origins : 0);
      guarded_.erase(target);
    } else {
      registers_.at(target) |= origins;
      guarded_[target] = {instruction.guard, instruction.guard_negated, origins};
    }
  }

  Registers registers_;
  std::function<Origins(std::size_t)> constant_;
  std::map<Register, GuardedWrite> guarded_;
};

bool merge_into(Registers& into, const Registers& from) {
  const Registers before = into;
  for (std::size_t i = 0; i < into.size(); ++i) into[i] |= from[i];
  return into != before;
}

// Before sm_90, ptxas calls a few straight instructions for a vote or a shuffle in a warp that has diverged.
void trace_subroutine(const SassFunction& function, const Instruction& call, BlockTracer& tracer) {
  for (std::size_t i = branch_target(function, call); i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    if (instruction.opcode == "RET" && instruction.guard.empty()) return;
    if (memory_access(instruction) || instruction.opcode == "BRA" || instruction.opcode == "CALL" ||
        instruction.opcode == "EXIT")
      break;
    tracer.execute(instruction, writes_of(instruction));
  }
  throw Unauditable("the audit cannot follow a subroutine that branches or accesses memory");
}

// What a block's last instruction branches on. One whose target nvdisasm notes depends on its guard alone.
Origins decision_of(const Instruction& last, BlockTracer& tracer) {
  return tracer.guard(last) | (last.goes_to.empty() ? tracer.read(last, inputs_of(last)) : 0);
}

// Both `sites` and `decisions`, the origins of a block's closing branch, go by block.
std::vector<AccessSite> with_branch_conditions(const std::vector<BasicBlock>& blocks,
                                               std::vector<std::vector<AccessSite>> sites,
                                               const std::vector<Origins>& decisions) {
  std::vector<AccessSite> result;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    for (AccessSite& site : sites[b]) {
      for (const std::size_t decider : blocks[b].deciders) site.conditions |= decisions[decider];
      result.push_back(std::move(site));
    }
  }
  return result;
}

}  // namespace

std::vector<AccessSite> trace_accesses(const SassFunction& function, std::size_t base,
                                       const std::function<Origins(std::size_t)>& argument) {
  const auto constant = [&](std::size_t offset) { return offset >= base ? argument(offset - base) : 0; };
  const std::vector<BasicBlock> blocks = analyse_control_flow(function);
  std::vector<std::vector<Write>> writes;
  writes.reserve(function.code.size());
  for (const Instruction& instruction : function.code) writes.push_back(writes_of(instruction));

  // Origins only grow, so what the last visit to a block saw is the fixed point.
  std::vector<Registers> entries(blocks.size(), Registers{});
  std::vector<Origins> decisions(blocks.size());
  std::vector<std::vector<AccessSite>> sites(blocks.size());
  std::set<std::size_t> pending;
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (blocks[b].reachable) pending.insert(b);
  }
  while (!pending.empty()) {
    const std::size_t b = pending.extract(pending.begin()).value();
    BlockTracer tracer(entries[b], constant);
    sites[b].clear();
    for (std::size_t i = blocks[b].begin; i < blocks[b].end; ++i) {
      const Instruction& instruction = function.code[i];
      if (never_executes(instruction)) continue;
      if (const std::optional<MemoryAccess> access = memory_access(instruction)) {
        sites[b].push_back({i, *access, blocks[b].loop_depth, tracer.read_address(instruction, access->address),
                            tracer.guard(instruction)});
      }
      if (i + 1 == blocks[b].end) decisions[b] = decision_of(instruction, tracer);
      tracer.execute(instruction, writes[i]);
      if (calls_subroutine(instruction)) trace_subroutine(function, instruction, tracer);
    }
    for (const std::size_t next : blocks[b].successors) {
      if (merge_into(entries[next], tracer.registers())) pending.insert(next);
    }
  }

  std::vector<AccessSite> result = with_branch_conditions(blocks, std::move(sites), decisions);
  std::map<std::size_t, Descriptor> descriptors = trace_descriptors(function, blocks);
  for (AccessSite& site : result) site.descriptor = descriptors[site.index];
  return result;
}

}  // namespace cacheprobe::code
