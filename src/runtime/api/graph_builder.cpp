#include "sennit/graph_builder.hpp"

#include <algorithm>

#include "runtime/api/names.hpp"
#include "runtime/execute/captured_graph.hpp"
#include "support/for_bindings.hpp"

namespace sennit {

class detail::BuilderState {
 public:
  CaptureOptions options;
  BodyScope::Owned scope;  // null while it is not building
};

namespace {

constexpr int max_streams_in_split = 1 << 16;

detail::BuilderState& usable(const std::unique_ptr<detail::BuilderState>& state,
                             const Source& source) {
  Recorder::check_may_record(source);
  if (!state) fail(source, "the GraphBuilder is closed, or has been moved from");
  return *state;
}

/// The body that calls go to: the builder's own, or one inside it.
BodyScope& open_body(const std::unique_ptr<detail::BuilderState>& state, const Source& source) {
  const BodyScope* scope = usable(state, source).scope.get();
  if (!scope) fail(source, "the GraphBuilder is not building; call begin() first");
  if (!scope->is_on_this_thread())
    fail(source, "the GraphBuilder began on another thread, and records only there");
  if (const BodyScope* other = BodyScope::innermost_opened(); other != scope) {
    fail(source, "{}, which began inside this one, is still building", other->source().name());
  }
  return *BodyScope::innermost();
}

void check_belongs(std::uint64_t serial, const BodyScope& body, const char* what,
                   const Source& source) {
  if (serial == 0) fail(source, "the {} is empty (default-constructed)", what);
  if (serial != body.serial())
    fail(source, "the {} belongs to another graph, or to another body than that of {}", what,
         body.source().name());
}

void check_open(int stream, const BodyScope& body, const Source& source) {
  if (stream != 0 && std::ranges::count(body.forks, stream) == 0)
    fail(source, "the Stream is closed: it has been joined");
}

int signal(Recording& recording, int stream) {
  const int event = recording.add_token();
  recording.add_marker(Role::Signal, stream, event);
  return event;
}

}  // namespace

GraphBuilder::GraphBuilder(const CaptureOptions& options)
    : state_(new detail::BuilderState{options}) {}
GraphBuilder::GraphBuilder(GraphBuilder&& other) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&& other) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

void GraphBuilder::begin(Location where) {
  const Source source{"GraphBuilder::begin", {}, where};
  detail::BuilderState& state = usable(state_, source);
  if (state.scope) fail(source, "the GraphBuilder is building already");
  state.scope = BodyScope::open({"GraphBuilder", {}, where}, true);
}

Graph GraphBuilder::end(Location where) {
  const Source source{"GraphBuilder::end", {}, where};
  open_body(state_, source);
  if (!state_->scope->suspended.empty()) fail(source, "it cannot be called inside on()");
  Recording recording = state_->scope->finish();
  state_->scope.reset();
  return {detail::Adopt{},
          std::make_shared<detail::CapturedGraph>(std::move(recording), state_->options)};
}

bool GraphBuilder::is_building() const { return state_ && state_->scope; }

void GraphBuilder::close() noexcept { state_.reset(); }

std::vector<Stream> GraphBuilder::split(int count, Location where) {
  const Source source{"GraphBuilder::split", {}, where};
  BodyScope& body = open_body(state_, source);
  if (count < 2 || count > max_streams_in_split)
    fail(source, "it makes from 2 to {} streams, not {}", max_streams_in_split, count);
  Recording& recording = body.recording();
  const int start = signal(recording, recording.stream);
  std::vector<Stream> streams{Stream(detail::Adopt{}, body.serial(), recording.stream)};
  while (std::ssize(streams) < count) {
    const int fork = body.forks.emplace_back(recording.add_token());
    recording.add_marker(Role::Wait, fork, start);
    streams.emplace_back(detail::Adopt{}, body.serial(), fork);
  }
  return streams;
}

void GraphBuilder::join(const std::vector<Stream>& streams, Location where) {
  const Source source{"GraphBuilder::join", {}, where};
  BodyScope& body = open_body(state_, source);
  Recording& recording = body.recording();
  for (const Stream& stream : streams) {
    check_belongs(stream.body_, body, "Stream", source);
    check_open(stream.id_, body, source);
    if (stream.id_ != recording.stream && std::ranges::count(body.suspended, stream.id_) > 0) {
      fail(source,
           "it would close a Stream that recording returns to after on(); join outside on(), or "
           "wait for an Event");
    }
  }
  for (const Stream& stream : streams) {
    if (stream.id_ == recording.stream || std::erase(body.forks, stream.id_) == 0) continue;
    recording.add_marker(Role::Wait, recording.stream, signal(recording, stream.id_));
  }
}

std::uint64_t detail::OnStream::begin(GraphBuilder& builder, const Stream& stream, Location where) {
  const Source source{"GraphBuilder::on", {}, where};
  BodyScope& body = open_body(builder.state_, source);
  check_belongs(stream.body_, body, "Stream", source);
  check_open(stream.id_, body, source);
  body.suspended.push_back(std::exchange(body.recording().stream, stream.id_));
  return body.serial();
}

void detail::OnStream::end(std::uint64_t begun) {
  BodyScope* still_open = BodyScope::find(begun);  // the calls may have closed the builder
  if (!still_open) return;
  still_open->recording().stream = still_open->suspended.back();
  still_open->suspended.pop_back();
}

void GraphBuilder::record_on(const Stream& stream, detail::FunctionRef<void()> calls,
                             Location where) {
  const std::uint64_t begun = detail::OnStream::begin(*this, stream, where);
  try {
    calls();
  } catch (...) {
    detail::OnStream::end(begun);
    throw;
  }
  detail::OnStream::end(begun);
}

Event GraphBuilder::record_event(Location where) {
  BodyScope& body = open_body(state_, {"GraphBuilder::record_event", {}, where});
  body.last_event = signal(body.recording(), body.recording().stream);
  return {detail::Adopt{}, body.serial(), body.last_event};
}

void GraphBuilder::wait(const Event& event, Location where) {
  const Source source{"GraphBuilder::wait", {}, where};
  BodyScope& body = open_body(state_, source);
  check_belongs(event.body_, body, "Event", source);
  body.recording().add_marker(Role::Wait, body.recording().stream, event.id_);
}

}  // namespace sennit
