#include "inject/graphs.h"

#include <utility>

#include "core/support/names.h"

namespace cacheprobe::inject {
namespace {

template <class Value>
struct NodeChange {
  CUgraphExec executable;
  CUgraphNode node;
  Value value;

  static const NodeChange& of(const cuda::HookedCall& call) { return *static_cast<const NodeChange*>(call.parameters); }
};

// What a thread's call of cuGraphDestroy has been given in place of the program's graph.
struct Substitution {
  CUgraph original = nullptr;
  CUgraph empty = nullptr;
  bool has_worked = false;
};

thread_local Substitution substitution;

CUgraph& graph_to_destroy(const cuda::HookedCall& call) {
  return *static_cast<CUgraph*>(const_cast<void*>(call.parameters));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only the driver's first use can throw.
SourceGraph::~SourceGraph() {
  if (is_ours) static_cast<void>(CACHEPROBE_TRY_DRIVER(cuGraphDestroy, handle));
}

void ProgramGraphs::before(unsigned id, const cuda::HookedCall& call) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy) {
    keep_instead_of_destroying(graph_to_destroy(call));
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy) {
    forget_executable(first_parameter<CUgraphExec>(call));
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroyNode) {
    forget([node = first_parameter<CUgraphNode>(call)](CUgraphExec, const ExecutableGraph& each) {
      return std::ranges::count(each.nodes, node, &GraphNode::handle) > 0;
    });
  }
}

void ProgramGraphs::after(unsigned id, const cuda::HookedCall& call) {
  if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy && substitution.original != nullptr) {
    const Substitution made = std::exchange(substitution, {});
    graph_to_destroy(call) = made.original;
    forget([&](CUgraphExec, const ExecutableGraph& each) {
      if (each.source->handle != made.original) return false;
      each.source->is_ours = made.has_worked;
      return !made.has_worked;
    });
  }
  if (*static_cast<const CUresult*>(call.result) != CUDA_SUCCESS) return;
  const auto set_kernel = [&](const auto& change, const auto& parameters) {
    if (GraphNode* node = node_of(change.executable, change.node)) node->kernel.value().set(parameters);
  };
  if (contains(instantiate_calls, id)) {
    const auto& given = LeadingParameters<CUgraphExec*, CUgraph>::of(call);
    add(*given.first, given.second);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate || id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2) {
    const auto& given = LeadingParameters<CUgraphExec, CUgraph>::of(call);
    update(given.first, given.second);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams) {
    const auto& change = NodeChange<const CUDA_KERNEL_NODE_PARAMS_v1*>::of(call);
    set_kernel(change, launch_of_node(*change.value));
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2) {
    const auto& change = NodeChange<const CUDA_KERNEL_NODE_PARAMS_v2*>::of(call);
    set_kernel(change, launch_of_node(*change.value));
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams) {
    const auto& change = NodeChange<const CUgraphNodeParams*>::of(call);
    if (change.value->type == CU_GRAPH_NODE_TYPE_KERNEL) set_kernel(change, launch_of_node(change.value->kernel));
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled) {
    const auto& change = NodeChange<unsigned>::of(call);
    if (GraphNode* node = node_of(change.executable, change.node)) node->does_work = change.value != 0;
  }
}

void ProgramGraphs::note_end_of(CUgraph graph) {
  if (graph == substitution.empty) substitution.has_worked = true;
  forget([&](CUgraphExec, const ExecutableGraph& each) {
    if (each.source->handle != graph) return false;
    each.source->is_ours = false;
    return true;
  });
}

std::shared_ptr<ExecutableGraph> ProgramGraphs::find(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = graphs_.find(executable);
  return found != graphs_.end() ? found->second : nullptr;
}

void ProgramGraphs::add(CUgraphExec executable, CUgraph graph) {
  forget_executable(executable);
  std::optional<std::vector<GraphNode>> nodes = nodes_in_order(graph);
  if (!nodes) return;
  const std::scoped_lock lock(mutex_);
  const auto twin = std::ranges::find(graphs_, graph, [](const auto& each) { return each.second->source->handle; });
  auto source = twin != graphs_.end() ? twin->second->source : std::make_shared<SourceGraph>(graph);
  graphs_[executable] = std::make_shared<ExecutableGraph>(ExecutableGraph{std::move(source), std::move(*nodes)});
}

// The driver pairs the nodes of the two graphs by the order of their dependencies.
void ProgramGraphs::update(CUgraphExec executable, CUgraph graph) {
  const std::shared_ptr<ExecutableGraph> known = find(executable);
  if (!known) return;
  std::optional<std::vector<GraphNode>> nodes = nodes_in_order(graph);
  const auto is_alike = [](const GraphNode& one, const GraphNode& other) {
    return one.dependencies == other.dependencies && one.kernel.has_value() == other.kernel.has_value();
  };
  if (!nodes || !std::ranges::equal(*nodes, known->nodes, is_alike)) {
    forget_executable(executable);
    return;
  }
  for (std::size_t i = 0; i < nodes->size(); ++i) known->nodes[i].kernel = std::move((*nodes)[i].kernel);
}

void ProgramGraphs::keep_instead_of_destroying(CUgraph& parameter) {
  {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::none_of(graphs_, [&](const auto& each) { return each.second->source->handle == parameter; }))
      return;
  }
  CUgraph empty = nullptr;
  CACHEPROBE_CALL_DRIVER(cuGraphCreate, &empty, 0);
  substitution = {.original = std::exchange(parameter, empty), .empty = empty};
}

GraphNode* ProgramGraphs::node_of(CUgraphExec executable, CUgraphNode node) {
  const std::shared_ptr<ExecutableGraph> graph = find(executable);
  if (!graph) return nullptr;
  const auto found = std::ranges::find(graph->nodes, node, &GraphNode::handle);
  return found != graph->nodes.end() ? &*found : nullptr;
}

void ProgramGraphs::forget_executable(CUgraphExec executable) {
  forget([&](CUgraphExec each, const auto&) { return each == executable; });
}

void ProgramGraphs::forget(const std::function<bool(CUgraphExec, const ExecutableGraph&)>& is_gone) {
  std::vector<std::shared_ptr<ExecutableGraph>>
      gone;  // Their end calls the driver, which must not happen under a lock.
  const std::scoped_lock lock(mutex_);
  for (auto each = graphs_.begin(); each != graphs_.end();) {
    if (is_gone(each->first, *each->second)) {
      gone.push_back(graphs_.extract(each++).mapped());
    } else {
      ++each;
    }
  }
}

GraphSteps::GraphSteps(CUgraphExec executable, std::shared_ptr<const ExecutableGraph> graph, CUstream stream)
    : executable_(executable), graph_(std::move(graph)), stream_(stream), are_held_back_(graph_->nodes.size()) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only the driver's first use can throw.
GraphSteps::~GraphSteps() { enable_only(0, graph_->nodes.size()); }

CUresult GraphSteps::run_until(std::size_t end) {
  if (end == done_) return CUDA_SUCCESS;
  CUresult result = enable_only(done_, end);
  if (result == CUDA_SUCCESS) result = CACHEPROBE_TRY_DRIVER(cuGraphLaunch, executable_, stream_);
  if (result == CUDA_SUCCESS) done_ = end;
  const CUresult for_the_rest = enable_only(done_, graph_->nodes.size());
  return result != CUDA_SUCCESS ? result : for_the_rest;
}

// It goes on after an error, and returns the last.
CUresult GraphSteps::enable_only(std::size_t begin, std::size_t end) {
  CUresult last_error = CUDA_SUCCESS;
  for (std::size_t i = 0; i < graph_->nodes.size(); ++i) {
    const bool holds_back = i < begin || i >= end;
    if (!graph_->nodes[i].does_work || are_held_back_[i] == holds_back) continue;
    const CUresult result =
        CACHEPROBE_TRY_DRIVER(cuGraphNodeSetEnabled, executable_, graph_->nodes[i].handle, holds_back ? 0 : 1);
    if (result == CUDA_SUCCESS) {
      are_held_back_[i] = holds_back;
    } else {
      last_error = result;
    }
  }
  return last_error;
}

}  // namespace cacheprobe::inject
