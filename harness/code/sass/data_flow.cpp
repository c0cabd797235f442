#include "code/sass/data_flow.h"

#include "code/sass/branches.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

using Registers = std::array<Origins, register_count + 8>;  // A wide operand can run past the last register.

std::optional<MemoryAccess> traced_access(const Instruction& instruction, const std::vector<Op>& further = {}) {
  if (const auto other = further.empty() ? std::nullopt : further_access(instruction);
      other && contains(further, other->op))
    return other;
  const std::optional<MemoryAccess> access = memory_access(instruction);
  return access && access->op ? access : std::nullopt;
}

// Runs one basic block over the origins of the registers.
class BlockTracer {
 public:
  BlockTracer(const Registers& entry, std::function<Origins(std::size_t)> constant, const TraceOptions& options)
      : registers(entry), constant_(std::move(constant)), options_(options) {}

  Registers registers;

  [[nodiscard]] Origins guard(const Instruction& instruction) const {
    const std::optional<Register> predicate = parse_register(instruction.guard);
    return predicate ? registers.at(*predicate) : 0;
  }

  // Short of predicate registers, ptxas sets up a predicated access's address under a copy of its predicate. So an
  // address sees the last write under any predicate.
  [[nodiscard]] Origins read(const Instruction& reader, const Inputs& inputs, bool is_address = false) const {
    Origins origins = 0;
    for (const std::size_t offset : inputs.constants) origins |= constant_(offset);
    for (const Register source : inputs.registers) {
      const auto write = reader.guard.empty() ? guarded_.end() : guarded_.find(source);
      const bool has_happened =
          write != guarded_.end() && (is_address || write->second.is_under(reader.guard, reader.guard_negated));
      origins |= has_happened ? write->second.origins : registers.at(source);
    }
    return origins;
  }

  // What a block's last instruction branches on. One whose target nvdisasm notes depends on its guard alone.
  [[nodiscard]] Origins decision(const Instruction& last) const {
    return guard(last) | (last.goes_to.empty() ? read(last, inputs_of(last)) : 0);
  }

  void execute(const Instruction& instruction, const std::vector<Write>& writes) {
    const Origins extra = guard(instruction) | (traced_access(instruction, options_.further) ? from_memory : 0);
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

    [[nodiscard]] bool is_under(const std::string& predicate, bool sense) const {
      return guard == predicate && negated == sense;
    }
  };

  // TMA takes its operands in uniform registers. ptxas fills them under the predicate of the lane whose turn it is, or
  // under a vote of the warp, and nothing reads them otherwise.
  [[nodiscard]] bool sets_operand_of_tma(const Instruction& instruction) const {
    return std::ranges::any_of(options_.further, [](Op op) { return operation(op).uses_tma(); }) &&
           contains(std::array{"R2UR", "ULDC", "LDCU"}, instruction.opcode);
  }

  void assign(const Instruction& instruction, Register target, Origins origins) {
    const auto recent = instruction.guard.empty() ? guarded_.end() : guarded_.find(target);
    const bool completes =
        recent != guarded_.end() && recent->second.is_under(instruction.guard, !instruction.guard_negated);
    if (instruction.guard.empty() || completes || options_.latest_write_holds || sets_operand_of_tma(instruction)) {
      registers.at(target) = origins | (completes ? recent->second.origins : 0);
      guarded_.erase(target);
    } else {
      registers.at(target) |= origins;
      guarded_[target] = {instruction.guard, instruction.guard_negated, origins};
    }
  }

  std::function<Origins(std::size_t)> constant_;
  const TraceOptions& options_;
  std::map<Register, GuardedWrite> guarded_;
};

bool merge_into(Registers& into, const Registers& from) {
  const Registers before = into;
  for (std::size_t i = 0; i < into.size(); ++i) into[i] |= from[i];
  return into != before;
}

std::size_t only_target(const SassFunction& function, const Instruction& branch) {
  const std::string name = target_name(branch);
  if (function.labels.contains(name)) return function.labels.at(name);
  const std::string operand = name.empty() ? std::string(branch.last_operand()) : "`(" + name + ")";
  throw Unauditable(formatted("a branch goes to `{}`, which is no label", operand));
}

// Where the listing does not say where control goes, the graph guesses. An audit must not rest on a guess.
void check_flow_is_certain(const SassFunction& function) {
  for (const Instruction& instruction : function.code) {
    if (contains(std::array{"BRX", "BRXU", "JMX", "JMXU", "JMP"}, instruction.opcode))
      throw Unauditable(formatted("the audit cannot follow a {}", instruction.opcode));
    // On Kepler .S ends a branch. On these it means shared memory.
    const bool names_shared = instruction.opcode == "FENCE" || instruction.opcode.starts_with("UBLK");
    const bool reconverges = contains(std::array{"SYNC", "BRK", "CONT"}, instruction.opcode) ||
                             (contains(instruction.modifiers, "S") && !names_shared);
    if (reconverges && instruction.goes_to.empty())
      throw Unauditable(formatted("nvdisasm does not say where a {} goes", instruction.mnemonic));
    if (is_jump(instruction)) only_target(function, instruction);
  }
  const ControlFlow& flow = function.flow;
  const auto never_ends = [&](std::size_t b) { return flow.blocks[b].post_dominator == no_node; };
  for (const std::size_t b : postorder(flow.successors, 0)) {
    const BasicBlock& block = flow.blocks[b];
    if (block.begin < block.end && function.code[block.end - 1].opcode == "RET")
      throw Unauditable("the audit cannot tell where a RET returns to");
    // A trap is passed over, unless ptxas has put an endless loop behind it.
    if (never_ends(b) && (block.loop_depth > 0 || (flow.successors[b].empty() && never_ends(b + 1))))
      throw Unauditable("the kernel has a path that never ends");
  }
}

// Before sm_90, ptxas calls a few straight instructions for a vote or a shuffle in a warp that has diverged.
void trace_subroutine(const SassFunction& function, const Instruction& call, BlockTracer& tracer) {
  for (std::size_t i = only_target(function, call); i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    if (instruction.opcode == "RET" && instruction.guard.empty()) return;
    if (traced_access(instruction) || contains(std::array{"BRA", "CALL", "EXIT"}, instruction.opcode)) break;
    tracer.execute(instruction, writes_of(instruction));
  }
  throw Unauditable("the audit cannot follow a subroutine that branches or accesses memory");
}

// Gives each block the origins of every branch that it is control-dependent on, directly or through other branches.
std::vector<Origins> branch_conditions(const ControlFlow& flow, const std::vector<Origins>& decisions) {
  // A branch decides the blocks that lie between it and the place where its paths are sure to meet again.
  Graph decides(flow.blocks.size());
  for (std::size_t branch = 0; branch < decides.size(); ++branch) {
    const std::size_t meeting = flow.blocks[branch].post_dominator;
    for (std::size_t b : flow.successors[branch]) {
      for (; b != meeting && b != no_node; b = flow.blocks[b].post_dominator) decides[branch].push_back(b);
    }
  }
  std::vector<Origins> conditions(decides.size());
  for (std::size_t branch = 0; branch < decides.size(); ++branch) {
    if (decides[branch].empty()) continue;
    for (const std::size_t b : postorder(decides, branch)) {
      if (b != branch || contains(decides[branch], branch)) conditions[b] |= decisions[branch];
    }
  }
  return conditions;
}

// The blocks that a whole warp can reach, which never takes a BRA.DIV.
std::vector<std::size_t> blocks_of_whole_warps(const SassFunction& function) {
  Graph graph = function.flow.successors;
  for (std::size_t b = 0; b < graph.size(); ++b) {
    const BasicBlock& block = function.flow.blocks[b];
    if (block.begin < block.end && function.code[block.end - 1].mnemonic == "BRA.DIV") graph[b] = {b + 1};
  }
  return postorder(graph, 0);
}

}  // namespace

std::vector<AccessSite> trace_accesses(const SassFunction& function, std::size_t base,
                                       const std::function<Origins(std::size_t)>& argument,
                                       const TraceOptions& options) {
  check_flow_is_certain(function);
  const ControlFlow& flow = function.flow;
  const auto constant = [&](std::size_t offset) { return offset >= base ? argument(offset - base) : 0; };
  const std::vector<std::vector<Write>> writes = transformed(function.code, writes_of);

  // Origins only grow, so what the last visit to a block saw is the fixed point.
  std::vector<Origins> decisions(flow.blocks.size());
  std::map<std::size_t, AccessSite> sites;
  solve_forward(flow, Registers{}, merge_into, [&](std::size_t b, const Registers& entry, const auto& pass_on) {
    BlockTracer tracer(entry, constant, options);
    for (std::size_t i = flow.blocks[b].begin; i < flow.blocks[b].end; ++i) {
      const Instruction& instruction = function.code[i];
      if (instruction.never_executes()) continue;
      if (const std::optional<MemoryAccess> access = traced_access(instruction, options.further)) {
        sites[i] = {.index = i,
                    .access = *access,
                    .loop_depth = flow.blocks[b].loop_depth,
                    .address = tracer.read(instruction, access->address, /*is_address=*/true),
                    .conditions = tracer.guard(instruction)};
      }
      if (i + 1 == flow.blocks[b].end) decisions[b] = tracer.decision(instruction);
      tracer.execute(instruction, writes[i]);
      if (instruction.opcode == "CALL" && is_call(instruction)) trace_subroutine(function, instruction, tracer);
    }
    pass_on(flow.successors[b], tracer.registers);
  });

  const std::vector<Origins> conditions = branch_conditions(flow, decisions);
  std::map<std::size_t, Descriptor> descriptors = trace_descriptors(function);
  const std::vector<std::size_t> usual = blocks_of_whole_warps(function);
  std::vector<AccessSite> result;
  for (auto& [index, site] : sites) {
    site.conditions |= conditions[flow.block_of[index]];
    site.descriptor = descriptors[index];
    site.is_spare = !contains(usual, flow.block_of[index]);
    result.push_back(std::move(site));
  }
  return result;
}

}  // namespace cacheprobe::code
