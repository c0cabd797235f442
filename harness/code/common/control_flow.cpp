#include "code/common/control_flow.h"

#include <map>
#include <utility>

namespace cacheprobe::code {
namespace {

ControlFlow split_into_blocks(const std::vector<Transfer>& code) {
  std::vector<bool> leads(code.size() + 1);
  leads.front() = leads.back() = true;
  for (std::size_t i = 0; i < code.size(); ++i) {
    for (const std::size_t target : code[i].targets) leads.at(target) = true;
    if (!code[i].targets.empty() || code[i].ends || !code[i].falls_through) leads[i + 1] = true;
  }
  ControlFlow flow;
  for (std::size_t i = 0; i <= code.size(); ++i) {
    if (leads[i]) flow.blocks.push_back({.begin = i});
    flow.blocks.back().end = std::min(i + 1, code.size());
    flow.block_of.push_back(flow.blocks.size() - 1);
  }
  return flow;
}

// A block's depth counts the loops of its own subroutine, and those round the calls that lead to it.
std::vector<int> depths_with_calls(Graph graph, const Graph& calls) {
  std::set<std::size_t> entries{0};
  for (const std::vector<std::size_t>& targets : calls) entries.insert(targets.begin(), targets.end());
  graph.emplace_back(entries.begin(), entries.end());
  const std::vector<int> own = loop_depths(graph, graph.size() - 1);

  std::vector<int> depths = own;
  constexpr int most_visits = 8;  // Recursion in a loop would go on for ever.
  std::vector<int> visits(calls.size());
  std::map<std::size_t, int> called_at;
  for (std::vector<std::size_t> pending = postorder(graph, 0); !pending.empty();) {
    const std::size_t caller = pending.back();
    pending.pop_back();
    for (const std::size_t entry : calls[caller]) {
      const auto [known, is_new] = called_at.emplace(entry, 0);
      if ((!is_new && known->second >= depths[caller]) || ++visits[entry] > most_visits) continue;
      known->second = depths[caller];
      for (const std::size_t block : postorder(graph, entry)) {
        depths[block] = std::max(depths[block], own[block] + known->second);
        pending.push_back(block);
      }
    }
  }
  return depths;
}

// These lie on every path from the entry to the end, or on every path through a subroutine that such a block calls.
void mark_unavoidable_blocks(ControlFlow& flow) {
  for (std::vector<std::size_t> pending{0}; !pending.empty();) {
    const std::size_t b = pending.back();
    pending.pop_back();
    if (b == no_node || !std::exchange(flow.blocks[b].avoidable, false)) continue;
    pending.push_back(flow.successors[b].size() == 1 ? flow.successors[b].front() : flow.blocks[b].post_dominator);
    if (flow.callees[b].size() == 1) pending.push_back(flow.callees[b].front());
  }
}

}  // namespace

Graph ControlFlow::with_calls() const {
  Graph graph = successors;
  for (std::size_t b = 0; b < graph.size(); ++b) graph[b].insert(graph[b].end(), callees[b].begin(), callees[b].end());
  return graph;
}

bool ControlFlow::always_precedes(std::size_t earlier, std::size_t later) const {
  std::size_t block = block_of[later];
  if (block == block_of[earlier]) return earlier < later;
  while (block != block_of[earlier] && block != 0) block = blocks[block].dominator;
  return block == block_of[earlier];
}

ControlFlow control_flow_of(const std::vector<Transfer>& code) {
  ControlFlow flow = split_into_blocks(code);
  const std::size_t end = flow.blocks.size() - 1;
  flow.successors = flow.callees = Graph(end + 1);
  for (std::size_t b = 0; b < end; ++b) {
    const Transfer& last = code[flow.blocks[b].end - 1];
    for (const std::size_t target : last.targets)
      (last.calls ? flow.callees : flow.successors)[b].push_back(flow.block_of[target]);
    if (last.falls_through) flow.successors[b].push_back(b + 1);
    if (last.ends) flow.successors[b].push_back(end);
  }

  const std::vector<int> depths = depths_with_calls(flow.successors, flow.callees);
  const std::vector<std::size_t> before = dominators(flow.with_calls(), 0);
  const std::vector<std::size_t> after = dominators(reversed(flow.successors), end);
  for (std::size_t b = 0; b <= end; ++b) {
    BasicBlock& block = flow.blocks[b];
    block.dominator = before[b];
    block.post_dominator = after[b];
    block.reachable = block.avoidable = block.dominator != no_node;
    block.loop_depth = block.reachable ? depths[b] : 0;
  }
  mark_unavoidable_blocks(flow);
  return flow;
}

}  // namespace cacheprobe::code
