// SENNIT_TRACE: what each thread did and when, in the JSON format that Perfetto reads.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace sennit::timeline {

using Clock = std::chrono::steady_clock;

/// Throws, each time, while the file cannot be made.
bool enabled();

/// What a span is called, ready to be written often.
class Name {
 public:
  /// Does nothing unless the timeline is enabled.
  Name(const char* category, std::string_view text);
  explicit operator bool() const { return !json_.empty(); }

 private:
  friend class Span;
  std::string json_;
};

/// From its construction to its destruction, on this thread.
class Span {
 public:
  explicit Span(const Name& name) : name_(name) {
    if (name_) start_ = Clock::now();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (name_) write();
  }

 private:
  void write() const noexcept;

  const Name& name_;
  Clock::time_point start_;
};

/// A span that has just ended and belongs to no thread, such as a transfer's. These may overlap.
void add_apart(const char* category, std::string_view text, Clock::time_point start);

/// Leaves a complete file, with every span that has ended.
void flush();

}  // namespace sennit::timeline
