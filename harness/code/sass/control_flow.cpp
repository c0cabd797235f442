#include "code/sass/control_flow.h"

#include <map>
#include <set>

#include "code/sass/graph.h"
#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

bool ends_thread(const Instruction& instruction) {
  return instruction.opcode == "EXIT" || instruction.opcode == "KILL" || instruction.opcode == "RET";
}

// For sm_80 to sm_89, ptxas leaves a long loop by a CALL to a local label, which never returns.
bool branches(const Instruction& instruction) {
  return instruction.opcode == "BRA" || !instruction.goes_to.empty() ||
         (instruction.opcode == "CALL" && !calls_subroutine(instruction));
}

std::vector<BasicBlock> split_into_blocks(const SassFunction& function) {
  const std::vector<Instruction>& code = function.code;
  const std::vector<std::string> unfollowed{"BRX", "BRXU", "JMX", "JMXU", "JMP"};
  std::set<std::size_t> leaders{0, code.size()};
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (contains(unfollowed, code[i].opcode))
      throw Unauditable(formatted("the audit cannot follow a {}", code[i].opcode));
    const bool rejoins =
        contains(std::array{"SYNC", "BRK", "CONT"}, code[i].opcode) || contains(code[i].modifiers, "S");
    if (rejoins && code[i].goes_to.empty())
      throw Unauditable(formatted("nvdisasm does not say where a {} goes", code[i].mnemonic));
    if (branches(code[i])) leaders.insert(branch_target(function, code[i]));
    if (branches(code[i]) || ends_thread(code[i])) leaders.insert(i + 1);
  }
  std::map<std::size_t, std::size_t> block_at;
  std::vector<BasicBlock> blocks;
  for (const std::size_t leader : leaders) {
    if (!blocks.empty()) blocks.back().end = leader;
    block_at[leader] = blocks.size();
    blocks.emplace_back().begin = leader;
  }
  blocks.back().end = code.size();

  for (std::size_t b = 0; b + 1 < blocks.size(); ++b) {
    const Instruction& last = code[blocks[b].end - 1];
    if (branches(last)) blocks[b].successors.push_back(block_at.at(branch_target(function, last)));
    if (ends_thread(last)) blocks[b].successors.push_back(blocks.size() - 1);
    // A condition can stand before the instruction or among its operands.
    const bool conditional =
        !last.guard.empty() || (last.goes_to.empty() && last.operands.size() > (branches(last) ? 1U : 0U));
    if (conditional || blocks[b].successors.empty()) blocks[b].successors.push_back(b + 1);
  }
  return blocks;
}

// A branch decides the blocks that lie between it and the place where its paths are sure to meet again.
void mark_deciders(const Graph& graph, std::vector<BasicBlock>& blocks) {
  const std::vector<std::size_t> meeting = dominators(reversed(graph), graph.size() - 1);
  Graph decides(graph.size());
  for (std::size_t branch = 0; branch < graph.size(); ++branch) {
    if (blocks[branch].reachable && meeting[branch] == no_node)
      throw Unauditable("the kernel has a path that never ends");
  }
  for (std::size_t branch = 0; branch < graph.size(); ++branch) {
    for (std::size_t block : graph[branch]) {
      for (; block != meeting[branch]; block = meeting[block]) decides[branch].push_back(block);
    }
  }
  for (std::size_t branch = 0; branch < graph.size(); ++branch) {
    if (decides[branch].empty()) continue;
    for (const std::size_t block : postorder(decides, branch)) {
      if (block != branch || contains(decides[branch], branch)) blocks[block].deciders.push_back(branch);
    }
  }
}

}  // namespace

// The operand is written `(.L_x_3)
std::size_t branch_target(const SassFunction& function, const Instruction& branch) {
  std::string operand = branch.operands.empty() ? "" : branch.operands.back();
  if (!branch.goes_to.empty()) operand = "`(" + branch.goes_to + ")";
  const auto label =
      operand.size() > 3 ? function.labels.find(operand.substr(2, operand.size() - 3)) : function.labels.end();
  if (label == function.labels.end()) throw Unauditable(formatted("a branch goes to `{}`, which is no label", operand));
  return label->second;
}

bool calls_subroutine(const Instruction& instruction) {
  return instruction.opcode == "CALL" &&
         (instruction.operands.empty() || !instruction.operands.back().starts_with("`(.L"));
}

std::vector<BasicBlock> analyse_control_flow(const SassFunction& function) {
  std::vector<BasicBlock> blocks = split_into_blocks(function);
  Graph graph(blocks.size());
  for (std::size_t b = 0; b < blocks.size(); ++b) graph[b] = blocks[b].successors;
  for (const std::size_t b : postorder(graph, 0)) {
    blocks[b].reachable = true;
    if (blocks[b].begin < blocks[b].end && function.code[blocks[b].end - 1].opcode == "RET") {
      throw Unauditable("the audit cannot tell where a RET returns to");
    }
  }
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    if (!blocks[b].reachable) graph[b].clear();
  }
  const std::vector<int> depths = loop_depths(graph, 0);
  for (std::size_t b = 0; b < blocks.size(); ++b) blocks[b].loop_depth = depths[b];
  mark_deciders(graph, blocks);
  return blocks;
}

}  // namespace cacheprobe::code
