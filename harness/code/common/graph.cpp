#include "code/common/graph.h"

#include <algorithm>
#include <utility>

namespace cacheprobe::code {
namespace {

// A step of Kosaraju's algorithm: all that reaches `header` and belongs to no earlier component.
std::vector<std::size_t> claim_component(const Graph& predecessors, std::size_t header,
                                         std::vector<std::size_t>& header_of) {
  std::vector<std::size_t> component{header};
  header_of[header] = header;
  for (std::size_t i = 0; i < component.size(); ++i) {
    for (const std::size_t from : predecessors[component[i]]) {
      if (header_of[from] != no_node) continue;
      header_of[from] = header;
      component.push_back(from);
    }
  }
  return component;
}

}  // namespace

Graph reversed(const Graph& graph) {
  Graph result(graph.size());
  for (std::size_t from = 0; from < graph.size(); ++from) {
    for (const std::size_t to : graph[from]) result[to].push_back(from);
  }
  return result;
}

std::vector<std::size_t> postorder(const Graph& graph, std::size_t root) {
  std::vector<std::size_t> order;
  std::vector<bool> seen(graph.size());
  std::vector<std::pair<std::size_t, std::size_t>> stack{{root, 0}};
  seen[root] = true;
  while (!stack.empty()) {
    const auto [node, edge] = stack.back();
    if (edge == graph[node].size()) {
      order.push_back(node);
      stack.pop_back();
      continue;
    }
    ++stack.back().second;
    if (const std::size_t next = graph[node][edge]; !seen[next]) {
      seen[next] = true;
      stack.emplace_back(next, 0);
    }
  }
  return order;
}

// This is Cooper, Harvey and Kennedy's iteration to a fixed point.
std::vector<std::size_t> dominators(const Graph& graph, std::size_t root) {
  const std::vector<std::size_t> order = postorder(graph, root);
  const Graph predecessors = reversed(graph);
  std::vector<std::size_t> rank(graph.size());
  for (std::size_t i = 0; i < order.size(); ++i) rank[order[i]] = i;
  std::vector<std::size_t> parent(graph.size(), no_node);
  parent[root] = root;
  const auto common_ancestor = [&](std::size_t a, std::size_t b) {
    while (a != b) {
      std::size_t& lower = rank[a] < rank[b] ? a : b;
      lower = parent[lower];
    }
    return a;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      std::size_t found = no_node;
      for (const std::size_t before : predecessors[*node]) {
        if (parent[before] != no_node) found = found == no_node ? before : common_ancestor(found, before);
      }
      changed = changed || parent[*node] != found;
      parent[*node] = found;
    }
  }
  return parent;
}

// A loop is a strongly connected component, so one that can be entered in its middle counts too. Its header is the node
// that the search from the root came to first. Without the edges back to the header, its inner loops are the
// components.
std::vector<int> loop_depths(const Graph& graph, std::size_t root) {
  std::vector<std::size_t> order = postorder(graph, root);
  std::reverse(order.begin(), order.end());
  Graph predecessors(graph.size());
  for (const std::size_t from : order) {
    for (const std::size_t to : graph[from]) predecessors[to].push_back(from);
  }
  std::vector<int> depths(graph.size());
  for (bool found = true; std::exchange(found, false);) {
    std::vector<std::size_t> header_of(graph.size(), no_node);
    for (const std::size_t header : order) {
      if (header_of[header] != no_node) continue;
      const std::vector<std::size_t> component = claim_component(predecessors, header, header_of);
      const auto is_within = [&](std::size_t from) { return header_of[from] == header; };
      if (std::erase_if(predecessors[header], is_within) == 0) continue;
      for (const std::size_t node : component) ++depths[node];
      found = true;
    }
  }
  return depths;
}

}  // namespace cacheprobe::code
