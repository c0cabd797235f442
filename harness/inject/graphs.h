// Follows the program's CUDA graphs, so that a launch of one can be stopped before and after any of its kernels.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "inject/graph_nodes.h"

namespace cacheprobe::inject {

constexpr std::array<unsigned, 5> instantiate_calls{
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiate_v2,
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams,
    CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz};
constexpr std::array<unsigned, 9> graph_change_calls{CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphDestroyNode,
                                                     CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy};

// The graph that an executable one was made from. Only its nodes name the executable's, so it has to outlive that.
struct SourceGraph {
  explicit SourceGraph(CUgraph graph) : handle(graph) {}
  ~SourceGraph();
  SourceGraph(const SourceGraph&) = delete;
  SourceGraph& operator=(const SourceGraph&) = delete;

  CUgraph handle;
  bool is_ours = false;  // The program has let go of it.
};

struct ExecutableGraph {
  std::shared_ptr<SourceGraph> source;
  std::vector<GraphNode> nodes;
};

// Any thread may call these. A graph that is not followed runs as it would without us.
class ProgramGraphs {
 public:
  // Around the calls of the two lists above.
  void before(unsigned id, const cuda::HookedCall& call);
  void after(unsigned id, const cuda::HookedCall& call);
  // The driver is about to destroy it. This makes no call of the driver.
  void note_end_of(CUgraph graph);

  // Null if it is not followed.
  [[nodiscard]] std::shared_ptr<ExecutableGraph> find(CUgraphExec executable);

 private:
  void add(CUgraphExec executable, CUgraph graph);
  void update(CUgraphExec executable, CUgraph graph);
  void keep_instead_of_destroying(CUgraph& parameter);
  [[nodiscard]] GraphNode* node_of(CUgraphExec executable, CUgraphNode node);
  void forget_executable(CUgraphExec executable);
  void forget(const std::function<bool(CUgraphExec, const ExecutableGraph&)>& is_gone);

  std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<ExecutableGraph>> graphs_;
};

// One launch of a graph, made in steps by disabling all of its other nodes. While this lives, the executable has only
// those nodes enabled that have not run yet, so the program's own launch is the last step.
class GraphSteps {
 public:
  GraphSteps(CUgraphExec executable, std::shared_ptr<const ExecutableGraph> graph, CUstream stream);
  ~GraphSteps();
  GraphSteps(const GraphSteps&) = delete;
  GraphSteps& operator=(const GraphSteps&) = delete;

  // Launches the nodes before that one that have not run.
  [[nodiscard]] CUresult run_until(std::size_t end);

 private:
  CUresult enable_only(std::size_t begin, std::size_t end);

  CUgraphExec executable_;
  std::shared_ptr<const ExecutableGraph> graph_;
  CUstream stream_;
  std::size_t done_ = 0;
  std::vector<bool> are_held_back_;
};

}  // namespace cacheprobe::inject
