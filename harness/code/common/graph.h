#pragma once

#include <cstddef>
#include <vector>

namespace cacheprobe::code {

using Graph = std::vector<std::vector<std::size_t>>;  // The successors of each node.
constexpr std::size_t no_node = static_cast<std::size_t>(-1);

[[nodiscard]] Graph reversed(const Graph& graph);

// Lists only the nodes that `root` reaches.
[[nodiscard]] std::vector<std::size_t> postorder(const Graph& graph, std::size_t root);

// Each node's immediate dominator; no_node where the root does not reach.
[[nodiscard]] std::vector<std::size_t> dominators(const Graph& graph, std::size_t root);

// How many loops each node is in.
[[nodiscard]] std::vector<int> loop_depths(const Graph& graph, std::size_t root);

}  // namespace cacheprobe::code
