// The CUDA runtime's graphs, as far as they are recorded from streams.
#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

template <class Handle>
Graph& graph_of(Handle handle) {
  return *reinterpret_cast<Graph*>(handle);
}

template <class Handle>
cudaError_t copy_graph(Handle* handle, const Graph& graph) {
  *handle = reinterpret_cast<Handle>(new Graph(graph));
  return cudaSuccess;
}

template <class Handle>
cudaError_t destroy_graph(Handle handle) {
  delete reinterpret_cast<Graph*>(handle);
  return cudaSuccess;
}

cudaError_t describe_capture(cudaStream_t stream, cudaStreamCaptureStatus* status,
                             unsigned long long* id, cudaGraph_t* graph, size_t* dependencies) {
  return guarded([&] {
    std::optional<Capture>& capture = machine().capture;
    *status = cudaStreamCaptureStatusNone;
    if (!capture || !capture->records(handle_of(stream))) return cudaSuccess;
    *status = capture->refusal.empty() ? cudaStreamCaptureStatusActive
                                       : cudaStreamCaptureStatusInvalidated;
    if (id != nullptr) *id = capture->graph.origin;
    if (graph != nullptr) *graph = reinterpret_cast<cudaGraph_t>(&capture->graph);
    if (dependencies != nullptr) *dependencies = 0;
    return cudaSuccess;
  });
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return guarded([&] {
    if (handle_of(stream) == 0) return cudaErrorStreamCaptureUnsupported;
    if (machine().is_recording(handle_of(stream))) return cudaErrorIllegalState;
    if (machine().capture) unsupported("two graphs that are recorded at once");
    machine().capture.emplace(handle_of(stream), mode == cudaStreamCaptureModeRelaxed);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return guarded([&] {
    std::optional<Capture>& capture = machine().capture;
    *graph = nullptr;
    if (!capture || capture->graph.origin != handle_of(stream)) return cudaErrorIllegalState;
    const bool was_whole = capture->refusal.empty();
    capture->end();
    cudaError_t error =
        was_whole ? cudaErrorStreamCaptureUnjoined : cudaErrorStreamCaptureInvalidated;
    if (capture->refusal.empty()) error = copy_graph(graph, capture->graph);
    capture.reset();
    return error;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return describe_capture(stream, status, nullptr, nullptr, nullptr);
}

// NOLINTBEGIN(readability-identifier-naming): its names in CUDA 12 and 13
extern "C" cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                   cudaStreamCaptureStatus* status,
                                                   unsigned long long* id, cudaGraph_t* graph,
                                                   const cudaGraphNode_t** /*nodes*/,
                                                   size_t* count) {
  return describe_capture(stream, status, id, graph, count);
}
#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*nodes*/,
                                     const cudaGraphEdgeData** /*edges*/, size_t* count) {
  return describe_capture(stream, status, id, graph, count);
}
#endif
// NOLINTEND(readability-identifier-naming)

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return graph == nullptr ? remember(cudaErrorInvalidValue) : copy_graph(runnable, graph_of(graph));
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(runnable, graph, flags);
}
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return copy_graph(clone, graph_of(graph));
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t runnable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* info) {
  graph_of(runnable) = graph_of(graph);
  *info = {cudaGraphExecUpdateSuccess};
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy_graph(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) { return destroy_graph(runnable); }

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return guarded([&] {
    if (nodes != nullptr) unsupported("the nodes of a graph");
    *count = std::ranges::count_if(graph_of(graph).steps, [](const Graph::Step& step) {
      return static_cast<bool>(step.work);
    });
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  return guarded([&] {
    const auto replay = [](const Graph& graph, uintptr_t on) {
      graph.replay(machine().streams, on);
    };
    if (machine().is_recording(handle_of(stream))) {
      machine().submit(handle_of(stream), std::bind_front(replay, graph_of(runnable)));
    } else {
      replay(graph_of(runnable), handle_of(stream));
    }
    return error_code(machine().sticky_fault());
  });
}
