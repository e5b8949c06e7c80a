// Graphs that are built node by node. Each node's work is recorded from a stream of its own, which
// waits for the nodes that it depends on, so a missing edge shows as any missing wait does.
#include <span>

#include "harness/emulator/runtime/errors.h"

using namespace fusecheck::emulator;

namespace {

// `submit` makes the runtime's call that does the same on a stream.
template <class F>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t handle,
                     std::span<const cudaGraphNode_t> dependencies, F submit) {
  return guarded([&] {
    static uintptr_t last = uintptr_t{1} << 61U;  // far from the handles of streams and events
    const uintptr_t own = ++last;
    std::optional<Capture> outer = std::move(machine().capture);
    machine().capture.emplace(own, true);
    const cudaError_t error = submit(std::bit_cast<cudaStream_t>(own));
    const Graph recorded = std::move(machine().capture->graph);
    machine().capture.reset();
    if (outer) machine().capture.emplace(std::move(*outer));
    if (error != cudaSuccess) return error;

    Graph& graph = *reinterpret_cast<Graph*>(handle);
    graph.steps.push_back({.stream = graph.origin, .event = own});
    graph.steps.push_back({.stream = own, .event = own, .waits = true});
    for (cudaGraphNode_t earlier : dependencies)
      graph.steps.push_back({own, {}, std::bit_cast<uintptr_t>(earlier), true});
    graph.steps.insert(graph.steps.end(), recorded.steps.begin(), recorded.steps.end());
    graph.steps.push_back({.stream = own, .event = own});
    graph.ends.push_back(own);
    *node = std::bit_cast<cudaGraphNode_t>(own);
    return cudaSuccess;
  });
}

std::byte* start_in(const cudaPitchedPtr& memory, const cudaPos& at) {
  return static_cast<std::byte*>(memory.ptr) + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  *graph = reinterpret_cast<cudaGraph_t>(new Graph);
  return cudaSuccess;
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* after, size_t count) {
  return add_node(node, graph, {after, count}, [](cudaStream_t) { return cudaSuccess; });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* launch) {
  return add_node(node, graph, {after, count}, [&](cudaStream_t stream) {
    return cudaLaunchKernel(launch->func, launch->gridDim, launch->blockDim, launch->kernelParams,
                            launch->sharedMemBytes, stream);
  });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* after, size_t count,
                                 const cudaHostNodeParams* call) {
  return add_node(node, graph, {after, count}, [&](cudaStream_t stream) {
    return cudaLaunchHostFunc(stream, call->fn, call->userData);
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count, void* to,
                                     const void* from, size_t bytes, cudaMemcpyKind kind) {
  return add_node(node, graph, {after, count}, [&](cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, bytes, kind, stream);
  });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaMemcpy3DParms* copy) {
  return add_node(node, graph, {after, count}, [&](cudaStream_t stream) {
    return guarded([&] {
      if (copy->extent.depth != 1 || copy->srcArray != nullptr || copy->dstArray != nullptr)
        unsupported("a copy in three dimensions, or of an array");
      return cudaMemcpy2DAsync(start_in(copy->dstPtr, copy->dstPos), copy->dstPtr.pitch,
                               start_in(copy->srcPtr, copy->srcPos), copy->srcPtr.pitch,
                               copy->extent.width, copy->extent.height, copy->kind, stream);
    });
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaMemsetParams* fill) {
  return add_node(node, graph, {after, count}, [&](cudaStream_t stream) {
    return guarded([&] {
      if (fill->elementSize > 1 && fill->value != 0)
        unsupported("a node that fills memory with words other than zero");
      const size_t bytes = fill->width * fill->elementSize;
      return cudaMemset2DAsync(fill->dst, std::max(fill->pitch, bytes),
                               static_cast<int>(fill->value), bytes, fill->height, stream);
    });
  });
}
