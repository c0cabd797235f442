// Reads a CUDA graph into plain values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inject/api.h"

namespace cacheprobe::inject {

// Of any version of CUDA_KERNEL_NODE_PARAMS.
template <class Parameters>
[[nodiscard]] cuda::HookedLaunch launch_of_node(const Parameters& node) {
  CUfunction function = node.func;
  if constexpr (requires { node.kern; }) {
    if (function == nullptr) function = reinterpret_cast<CUfunction>(node.kern);
  }
  return {.function = function,
          .blocks = {node.gridDimX, node.gridDimY, node.gridDimZ},
          .threads = {node.blockDimX, node.blockDimY, node.blockDimZ},
          .shared_bytes = node.sharedMemBytes,
          .arguments = node.kernelParams,
          .extra = node.extra};
}

class KernelNode {
 public:
  explicit KernelNode(std::vector<CUlaunchAttribute> attributes) : attributes_(std::move(attributes)) {}

  // Copies the values of its parameters.
  void set(const cuda::HookedLaunch& launch);

  [[nodiscard]] CUfunction function() const { return shape_.function; }
  // It points into this.
  [[nodiscard]] cuda::HookedLaunch launch_in(CUstream stream);

 private:
  cuda::HookedLaunch shape_;
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<std::string> parameters_;
  std::vector<void*> pointers_;
};

struct GraphNode {
  CUgraphNode handle = nullptr;
  std::vector<std::size_t> dependencies = {};  // Their places in the same list.
  bool does_work = false;                      // It is an enabled kernel, copy or memset.
  std::optional<KernelNode> kernel = {};
};

// Each comes after all that it depends on. None if the graph cannot be run in steps: it has a node that can be neither
// disabled nor repeated, a kernel that the device may change, or a node that the driver does not describe.
[[nodiscard]] std::optional<std::vector<GraphNode>> nodes_in_order(CUgraph graph);

}  // namespace cacheprobe::inject
