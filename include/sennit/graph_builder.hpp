// Capture with a beginning and an end, and streams for order that data does not imply.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sennit/graph.hpp"

namespace sennit {

class GraphBuilder;

namespace detail {

class BuilderState;
struct OnStream;

/// A stream or an event of one body.
class Token {
 public:
  Token() = default;
  Token(Adopt, std::uint64_t body, int id) : body_(body), id_(id) {}

 private:
  friend GraphBuilder;
  friend OnStream;

  std::uint64_t body_ = 0;
  int id_ = 0;
};

}  // namespace detail

/// A line of calls, from `GraphBuilder::split`.
class Stream : public detail::Token {
  using Token::Token;
};
/// A point on a stream, from `GraphBuilder::record_event`.
class Event : public detail::Token {
  using Token::Token;
};

/// Between `begin` and `end`, this thread's calls are recorded on the builder's current stream.
class SENNIT_API GraphBuilder {
  using Location = detail::Location;

 public:
  explicit GraphBuilder(const CaptureOptions& options = {});
  GraphBuilder(GraphBuilder&& other) noexcept;
  GraphBuilder& operator=(GraphBuilder&& other) noexcept;
  /// Discards a capture that has not ended.
  ~GraphBuilder();

  void begin(Location where = Location());
  /// Every fork must have been joined. The builder may then begin another graph.
  [[nodiscard]] Graph end(Location where = Location());
  [[nodiscard]] bool is_building() const;
  /// Discards a capture that has not ended. Any later use is an Error.
  void close() noexcept;

  /// The current stream, then `count - 1` forks that start after all that is on it.
  [[nodiscard]] std::vector<Stream> split(int count, Location where = Location());
  /// Makes the current stream wait for the others, and closes them.
  void join(const std::vector<Stream>& streams, Location where = Location());
  /// Makes `stream` current while `body` is called.
  template <class Body>
  void on(const Stream& stream, Body&& body, Location where = Location()) {
    record_on(stream, [&] { body(); }, where);
  }
  /// Marks all that is on the current stream.
  [[nodiscard]] Event record_event(Location where = Location());
  /// What follows on the current stream starts after what `event` marks has ended.
  void wait(const Event& event, Location where = Location());

 private:
  friend detail::OnStream;

  void record_on(const Stream& stream, detail::FunctionRef<void()> calls, Location where);

  std::unique_ptr<detail::BuilderState> state_;
};

}  // namespace sennit
