#include "streams.hpp"

#include <pthread.h>

#include <cstdlib>

namespace stand_in {

struct Capture {
  Graph* graph = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  Stream* origin = nullptr;  // null once it has ended
  std::uint64_t id = 0;
  pthread_t thread = pthread_self();
  bool is_invalid = false;
};

namespace {

template <class Visit>
void for_each_stream(const Visit& visit) {
  for (const auto& entry : Handles<Stream>::all()) visit(*entry.second);
}

Event& find_event(CUevent handle) { return Handles<Event>::get(reinterpret_cast<Event*>(handle)); }

[[noreturn]] void invalidate(Capture& capture, CUresult code, const char* complaint) {
  capture.is_invalid = true;
  if (std::getenv("STAND_IN_BAD_CAPTURES")) throw code;
  refuse(code, "G10", complaint);
}

void forbid_capture(const std::shared_ptr<Capture>& capture) {
  if (!capture || !capture->origin) return;
  invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this is illegal during capture");
}

CUstream create_stream(unsigned flags) {
  require(flags <= CU_STREAM_NON_BLOCKING, "T1", "the flags are unknown");
  return reinterpret_cast<CUstream>(
      Handles<Stream>::add(std::make_shared<Stream>(Stream{current_context(), flags == 0})));
}

bool is_legacy(const Stream& stream) {
  return reinterpret_cast<const Stream*>(stream.context->legacy_stream) == &stream;
}

void capture_action(Stream& stream, Action action, bool is_programmatic) {
  if (stream.capture->is_invalid) throw CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  Frontier needs = stream.frontier;
  for (std::size_t k = 0; is_programmatic && k < needs.nodes.size(); ++k) {
    if (find_node(needs.nodes[k]).action->type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    needs.edges[k] = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0,
                      CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  }
  auto* node =
      reinterpret_cast<CUgraphNode>(&add_node(*stream.capture->graph, std::move(action), needs));
  stream.frontier = Frontier(&node, nullptr, 1);
}

void follow_all(const WorkPointer& work, const Stream& stream) {
  if (stream.last) add_dependency(work, *stream.last);
  for (const WorkPointer& primary : stream.primaries) add_dependency(work, *primary);
}

/// The legacy stream and the blocking streams wait for each other.
void follow_implicitly(const WorkPointer& work, const Stream& stream) {
  if (!stream.is_blocking) return;
  for_each_stream([&](const Stream& other) {
    if (other.context != stream.context || !other.is_blocking) return;
    if (is_legacy(other) == is_legacy(stream)) return;
    forbid_capture(other.capture);
    follow_all(work, other);
  });
}

/// Work that ends when all on the stream has.
WorkPointer end_of(Stream& stream) {
  forbid_capture(stream.capture);
  const bool covers_all = stream.last && stream.primaries.empty() && !is_legacy(stream);
  return covers_all ? stream.last : enqueue(stream, {});
}

void begin_capture(CUstream handle, Graph* graph, Frontier frontier, CUstreamCaptureMode mode) {
  static std::uint64_t last_id = 0;
  Stream& stream = find_stream(handle);
  require(!is_legacy(stream), "G10", "the legacy stream cannot be captured",
          CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.capture, "G10", "the stream is being captured already", CUDA_ERROR_ILLEGAL_STATE);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "G10", "the mode is unknown");
  stream.capture = std::make_shared<Capture>(
      Capture{graph ? graph : Handles<Graph>::add(), mode, &stream, ++last_id});
  stream.frontier = std::move(frontier);
}

/// Takes every stream out of the capture, and says whether they had all joined the first.
bool disband(Capture& capture) {
  const std::vector<Node*>& nodes = capture.graph->nodes;
  std::vector<bool> is_joined(nodes.size());
  for (CUgraphNode node : capture.origin->frontier.nodes) is_joined[find_node(node).index] = true;
  for (std::size_t k = nodes.size(); k-- > 0;) {
    if (!is_joined[k]) continue;
    for (const Edge& edge : nodes[k]->needs) is_joined[edge.from] = true;
  }
  bool all_joined = true;
  for_each_stream([&](Stream& stream) {
    if (stream.capture.get() != &capture) return;
    for (CUgraphNode node : stream.frontier.nodes) all_joined &= is_joined[find_node(node).index];
    stream.capture.reset();
    stream.frontier = {};
  });
  capture.origin = nullptr;
  return all_joined;
}

CUstreamCaptureStatus capture_status(const Stream& stream) {
  if (!stream.capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.capture->is_invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void enqueue_event_node(Stream& stream, CUgraphNodeType type, Event& event) {
  require(stream.capture != nullptr, "G10", "the external flag needs a capture",
          CUDA_ERROR_ILLEGAL_STATE);
  enqueue(stream, {.type = type, .event = Handles<Event>::share(&event)});
}

void record(Event& event, Stream& stream) {
  event.capture = stream.capture;
  event.frontier = stream.frontier;
  event.recorded = stream.capture ? nullptr : enqueue(stream, {});
}

void join_capture(Stream& stream, const Event& event) {
  require(event.capture->origin, "G10", "the event's capture has ended", CUDA_ERROR_CAPTURED_EVENT);
  if (is_legacy(stream) || (stream.capture && stream.capture != event.capture)) {
    invalidate(*event.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event is another capture's");
  }
  stream.capture = event.capture;
  stream.frontier.merge(event.frontier);
}

/// Null if it was never recorded.
WorkPointer recorded_work(CUevent handle) {
  const Event& event = find_event(handle);
  forbid_capture(event.capture);
  return event.recorded;
}

}  // namespace

Frontier::Frontier(const CUgraphNode* first, const CUgraphEdgeData* data, std::size_t count)
    : nodes(first, first + count), edges(count) {
  if (data) edges.assign(data, data + count);
}

void Frontier::merge(const Frontier& other) {
  for (std::size_t k = 0; k < other.nodes.size(); ++k) {
    if (std::ranges::count(nodes, other.nodes[k]) > 0) continue;
    nodes.push_back(other.nodes[k]);
    edges.push_back(other.edges[k]);
  }
}

Stream& find_stream(CUstream handle) {
  require(handle != CU_STREAM_PER_THREAD, "T1", "the per-thread stream is not modelled");
  if (!handle || handle == CU_STREAM_LEGACY) {
    CUcontext context = current_context();
    if (!context->legacy_stream) {
      context->legacy_stream = reinterpret_cast<CUstream>(
          Handles<Stream>::add(std::make_shared<Stream>(Stream{context})));
    }
    handle = context->legacy_stream;
  }
  return Handles<Stream>::get(reinterpret_cast<Stream*>(handle));
}

WorkPointer enqueue(Stream& stream, Action action, bool is_programmatic,
                    const std::vector<WorkPointer>& others) {
  if (stream.capture) {
    capture_action(stream, std::move(action), is_programmatic);
    return nullptr;
  }
  const bool is_kernel = action.type == CU_GRAPH_NODE_TYPE_KERNEL;
  WorkPointer work = make_work(std::make_shared<Action>(std::move(action)), stream.queue);
  follow_implicitly(work, stream);
  for (const WorkPointer& other : others) add_dependency(work, *other);
  if (is_kernel && stream.last_is_kernel) {
    add_dependency(work, *stream.last, is_programmatic);
    if (is_programmatic) stream.primaries.push_back(stream.last);
  } else {
    follow_all(work, stream);
    stream.primaries.clear();
  }
  stream.last = work;
  stream.last_is_kernel = is_kernel;
  release(work);
  return work;
}

void forbid_during_strict_capture() {
  for_each_stream([](const Stream& stream) {
    const Capture* capture = stream.capture.get();
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL || capture->thread == pthread_self()) {
      forbid_capture(stream.capture);
    }
  });
}

}  // namespace stand_in

using namespace stand_in;

DRIVER_API(Context, cuStreamCreate, (CUstream * stream, unsigned flags),
           { *stream = create_stream(flags); })

// A priority is only a hint.
DRIVER_API(Context, cuStreamCreateWithPriority, (CUstream * stream, unsigned flags, int),
           { *stream = create_stream(flags); })

DRIVER_API(Context, cuCtxGetStreamPriorityRange, (int* least, int* greatest), {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
})

DRIVER_API(Health, cuStreamDestroy, (CUstream handle), {
  const Stream& stream = Handles<Stream>::get(reinterpret_cast<Stream*>(handle));
  if (stream.capture && stream.capture->origin == &stream) forbid_capture(stream.capture);
  Handles<Stream>::remove(&stream);
})

DRIVER_API(Health, cuStreamSynchronize, (CUstream stream),
           { wait_for(*end_of(find_stream(stream))); })

DRIVER_API(Health, cuStreamQuery, (CUstream stream), {
  if (!try_to_finish(*end_of(find_stream(stream)))) throw CUDA_ERROR_NOT_READY;
})

DRIVER_API(Health, cuStreamGetCtx, (CUstream stream, CUcontext* context),
           { *context = find_stream(stream).context; })

DRIVER_API(Context, cuCtxSynchronize, (), {
  std::vector<WorkPointer> ends;
  for_each_stream([&](Stream& stream) {
    if (stream.context == current_context()) ends.push_back(end_of(stream));
  });
  for (const WorkPointer& end : ends) wait_for(*end);
})

DRIVER_API(Health, cuLaunchHostFunc, (CUstream stream, CUhostFn function, void* data), {
  enqueue(find_stream(stream),
          {.type = CU_GRAPH_NODE_TYPE_HOST, .function = function, .user_data = data});
})

DRIVER_API(Health, cuStreamWaitEvent, (CUstream handle, CUevent event_handle, unsigned flags), {
  Stream& stream = find_stream(handle);
  Event& event = find_event(event_handle);
  if (settings().mutation == Mutation::DropEvent) return;
  if (flags != 0) return enqueue_event_node(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
  if (event.capture) return join_capture(stream, event);
  if (!event.recorded) return;
  if (stream.capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
               "a captured stream waits for an event from outside the capture");
  }
  enqueue(stream, {}, false, {event.recorded});
})

DRIVER_API(Context, cuEventCreate, (CUevent * event, unsigned flags), {
  require(flags < CU_EVENT_INTERPROCESS, "T1", "the flags are not modelled");
  *event = reinterpret_cast<CUevent>(
      Handles<Event>::add(std::make_shared<Event>(Event{(flags & CU_EVENT_DISABLE_TIMING) == 0})));
})

DRIVER_API(Health, cuEventDestroy, (CUevent event), { Handles<Event>::remove(&find_event(event)); })

DRIVER_API(Health, cuEventRecord, (CUevent event, CUstream stream),
           { record(find_event(event), find_stream(stream)); })

DRIVER_API(Health, cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags), {
  if (flags == 0) return record(find_event(event), find_stream(stream));
  enqueue_event_node(find_stream(stream), CU_GRAPH_NODE_TYPE_EVENT_RECORD, find_event(event));
})

DRIVER_API(Health, cuEventQuery, (CUevent event), {
  const WorkPointer work = recorded_work(event);
  if (work && !try_to_finish(*work)) throw CUDA_ERROR_NOT_READY;
})

DRIVER_API(Health, cuEventSynchronize, (CUevent event), {
  if (const WorkPointer work = recorded_work(event)) wait_for(*work);
})

DRIVER_API(Health, cuEventElapsedTime, (float* milliseconds, CUevent start, CUevent end), {
  const WorkPointer first = recorded_work(start);
  const WorkPointer last = recorded_work(end);
  require(first && last && find_event(start).has_timing && find_event(end).has_timing, "T1",
          "an event was not recorded, or has no timing", CUDA_ERROR_INVALID_HANDLE);
  if (!first->is_done || !last->is_done) throw CUDA_ERROR_NOT_READY;
  *milliseconds = static_cast<float>(last->end_time - first->end_time) * 1e-6F;
})

DRIVER_API(Health, cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
           { begin_capture(stream, nullptr, {}, mode); })

DRIVER_API(Health, cuStreamBeginCaptureToGraph,
           (CUstream stream, CUgraph graph, const CUgraphNode* needs, const CUgraphEdgeData* edges,
            size_t count, CUstreamCaptureMode mode),
           { begin_capture(stream, &find_graph(graph), Frontier(needs, edges, count), mode); })

DRIVER_API(Health, cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus* status),
           { *status = capture_status(find_stream(stream)); })

DRIVER_API(Health, cuStreamGetCaptureInfo,
           (CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
            const CUgraphNode** needs, const CUgraphEdgeData** edges, size_t* count),
           {
             const Stream& stream = find_stream(handle);
             *status = capture_status(stream);
             if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
             for (const CUgraphEdgeData& edge : stream.frontier.edges) {
               require(!needs || edges || edge.type == 0, "P19", "edge data would be lost",
                       CUDA_ERROR_LOSSY_QUERY);
             }
             if (id) *id = stream.capture->id;
             if (graph) *graph = reinterpret_cast<CUgraph>(stream.capture->graph);
             if (needs) *needs = stream.frontier.nodes.data();
             if (edges) *edges = stream.frontier.edges.data();
             if (count) *count = stream.frontier.nodes.size();
           })

DRIVER_API(Health, cuStreamUpdateCaptureDependencies,
           (CUstream handle, CUgraphNode* needs, const CUgraphEdgeData* edges, size_t count,
            unsigned flags),
           {
             Stream& stream = find_stream(handle);
             require(stream.capture != nullptr, "G10", "the stream is not being captured",
                     CUDA_ERROR_ILLEGAL_STATE);
             const Frontier added(needs, edges, count);
             if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream.frontier = {};
             stream.frontier.merge(added);
           })

DRIVER_API(Health, cuStreamEndCapture, (CUstream handle, CUgraph* graph), {
  const Stream& stream = find_stream(handle);
  const std::shared_ptr<Capture> capture = stream.capture;
  require(capture && capture->origin == &stream, "G10", "no capture began on this stream",
          CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == pthread_self(),
          "G10", "the capture began on another thread", CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  const bool is_whole = disband(*capture) && !capture->is_invalid;
  if (graph) *graph = is_whole ? reinterpret_cast<CUgraph>(capture->graph) : nullptr;
  if (!is_whole) destroy_graph(*capture->graph);
  if (capture->is_invalid) throw CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  require(is_whole, "G10", "a forked stream did not join", CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
})
