#include "code/sass/flow.h"

#include <set>
#include <utility>

#include "core/support/names.h"
#include "core/support/text.h"

namespace cacheprobe::code {
namespace {

std::vector<BasicBlock> cut_into_blocks(const std::vector<Transfer>& code, std::vector<std::size_t>& block_of) {
  std::vector<bool> leads(code.size() + 1);
  leads.front() = leads.back() = true;
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const std::size_t target : code[i].targets) leads.at(target) = true;
    if (!code[i].targets.empty() || code[i].ends || !code[i].goes_on) leads[i + 1] = true;
  }
  std::vector<BasicBlock> blocks;
  for (std::size_t i = 0; i <= code.size(); ++i) {
    if (leads[i]) blocks.emplace_back().begin = i;
    blocks.back().end = std::min(i + 1, code.size());
    block_of.push_back(blocks.size() - 1);
  }
  return blocks;
}

// By block: the loops of its own subroutine, and those round the calls that lead to it.
std::vector<int> depths_with_calls(Graph graph, const Graph& calls) {
  std::set<std::size_t> entries{0};
  for (const std::vector<std::size_t>& targets : calls) entries.insert(targets.begin(), targets.end());
  graph.emplace_back(entries.begin(), entries.end());
  const std::vector<int> own = loop_depths(graph, graph.size() - 1);

  std::vector<int> depths = own;
  std::vector<std::size_t> rounds(calls.size());  // Recursion in a loop would go on for ever.
  std::map<std::size_t, int> called_at;
  for (std::vector<std::size_t> pending = postorder(graph, 0); !pending.empty();) {
    const std::size_t caller = pending.back();
    pending.pop_back();
    for (const std::size_t entry : calls[caller]) {
      const auto [known, is_new] = called_at.emplace(entry, 0);
      if ((!is_new && known->second >= depths[caller]) || ++rounds[entry] > 8) continue;
      known->second = depths[caller];
      for (const std::size_t block : postorder(graph, entry)) {
        depths[block] = std::max(depths[block], own[block] + known->second);
        pending.push_back(block);
      }
    }
  }
  return depths;
}

// In a whole program, ptxas puts each function that a pointer can name into the kernel.
std::vector<std::size_t> pointer_targets_in(const SassFunction& function) {
  std::vector<std::size_t> entries;
  for (const auto& [index, name] : subroutines_in(function)) {
    if (!name.starts_with("$__internal")) entries.push_back(index);
  }
  return entries;
}

// The code that follows a call of such a subroutine belongs to some other path.
std::set<std::size_t> subroutines_without_return(const SassFunction& function) {
  const std::map<std::size_t, std::string> subroutines = subroutines_in(function);
  std::set<std::size_t> entries;
  for (const auto& subroutine : subroutines) entries.insert(subroutine.first);
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    if (function.code[i].opcode != "RET") continue;
    if (const auto next = subroutines.upper_bound(i); next != subroutines.begin())
      entries.erase(std::prev(next)->first);
  }
  return entries;
}

std::vector<std::size_t> labelled(const SassFunction& function, const Instruction& instruction) {
  // CALL.REL R6 `(kernel) goes to an offset from that label.
  if (instruction.opcode == "CALL" && !instruction.operands.empty() &&
      instruction.operands.back().find(" `(") != std::string::npos)
    return pointer_targets_in(function);
  std::vector<std::string> names = split(instruction.goes_to, ',');
  if (const std::string& last = instruction.operands.empty() ? "" : instruction.operands.back();
      instruction.goes_to.empty() && last.starts_with("`(")) {
    names = {last.substr(2, last.size() - 3)};
  }
  std::vector<std::size_t> targets;
  for (const std::string& name : names) {
    if (const auto label = function.labels.find(name); label != function.labels.end()) targets.push_back(label->second);
  }
  return targets;
}

}  // namespace

bool Flow::always_precedes(std::size_t earlier, std::size_t later) const {
  if (!positions[earlier].reachable) return false;
  const std::size_t wanted = positions[earlier].block;
  std::size_t block = positions[later].block;
  if (block == wanted) return earlier < later;
  while (block != wanted && block != 0) block = dominators[block];
  return block == wanted;
}

Flow survey_flow(const std::vector<Transfer>& code) {
  std::vector<std::size_t> block_of;
  Flow flow{cut_into_blocks(code, block_of), {}, {}};
  const std::size_t end = flow.blocks.size() - 1;
  Graph graph(end + 1);
  Graph calls(end + 1);
  Graph both(end + 1);
  for (std::size_t b = 0; b < end; ++b) {
    const Transfer& last = code[flow.blocks[b].end - 1];
    for (const std::size_t target : last.targets) (last.calls ? calls : graph)[b].push_back(block_of[target]);
    if (last.goes_on) graph[b].push_back(b + 1);
    if (last.ends) graph[b].push_back(end);
    both[b] = graph[b];
    both[b].insert(both[b].end(), calls[b].begin(), calls[b].end());
    flow.blocks[b].successors = both[b];
  }

  const std::vector<int> depths = depths_with_calls(graph, calls);
  std::vector<Position> positions(end + 1);
  for (const std::size_t b : postorder(both, 0)) positions[b] = {b, true, depths[b], true};
  flow.dominators = dominators(both, 0);
  // What lies on every way from the entry to the end, and on every way through a subroutine that is called from there.
  const std::vector<std::size_t> next = dominators(reversed(graph), end);
  for (std::vector<std::size_t> certain{0}; !certain.empty();) {
    const std::size_t b = certain.back();
    certain.pop_back();
    if (b == no_node || !std::exchange(positions[b].avoidable, false)) continue;
    certain.push_back(graph[b].size() == 1 ? graph[b].front() : next[b]);
    if (calls[b].size() == 1) certain.push_back(calls[b].front());
  }
  for (std::size_t i = 0; i < code.size(); ++i) flow.positions.push_back(positions[block_of[i]]);
  flow.callees = std::move(calls);
  return flow;
}

std::map<std::size_t, std::string> subroutines_in(const SassFunction& function) {
  std::map<std::size_t, std::string> entries;
  for (const auto& [name, index] : function.labels) {
    if (name.starts_with('$')) entries.emplace(index, name);
  }
  return entries;
}

std::vector<Transfer> transfers_in(const SassFunction& function) {
  const std::set<std::size_t> without_return = subroutines_without_return(function);
  static const std::set<std::string> jumps{"BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU"};
  std::vector<Transfer> transfers;
  transfers.reserve(function.code.size());
  for (const Instruction& instruction : function.code) {
    Transfer& transfer = transfers.emplace_back();
    const std::string& opcode = instruction.opcode;
    // ptxas issues a bulk copy for one lane at a time, in a loop that is no loop of the source.
    if (instruction.mnemonic == "BRA.U.ANY") continue;
    transfer.calls = opcode == "CAL" || calls_subroutine(instruction);
    transfer.ends = opcode == "EXIT" || opcode == "KILL" || opcode == "RET";
    const bool jumps_away =
        jumps.contains(opcode) || (!transfer.calls && (opcode == "CALL" || !instruction.goes_to.empty()));
    if (transfer.calls || (jumps_away && !transfer.ends)) transfer.targets = labelled(function, instruction);
    // A condition can stand before the instruction or among its operands.
    const bool has_condition = !instruction.guard.empty() || (opcode == "BRA" && instruction.operands.size() > 1) ||
                               (opcode == "EXIT" && !instruction.operands.empty());
    const bool stops = instruction.mnemonic == "BPT.TRAP" ||
                       (transfer.calls && transfer.targets.size() == 1 && without_return.contains(transfer.targets[0]));
    transfer.goes_on = has_condition || !(jumps_away || transfer.ends || stops);
    if (jumps_away && !transfer.ends && transfer.targets.empty()) {
      for (const auto& label : function.labels) {
        if (label.second >= transfers.size()) transfer.targets.push_back(label.second);
      }
    }
  }
  return transfers;
}

}  // namespace cacheprobe::code
