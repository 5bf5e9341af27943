// A worker process, as the program sees it. Whatever that does, each call here ends by its
// deadline.
#pragma once

#include <sys/types.h>

#include <functional>

#include "tune/worker/snapshot.hpp"
#include "tune/worker/wire.hpp"

namespace sennit::tune {

enum class Cause : std::uint8_t { Crashed, Hung, OutOfMemory, Wrong, Other };

/// The worker that this came from has ended.
struct Mishap : Error {
  Mishap(Cause kind, const std::string& detail) : Error(detail), cause(kind) {}
  Cause cause;
};

/// TuneOptions::should_stop has said so.
struct Interrupted : Error {
  Interrupted() : Error("it was interrupted") {}
};

class Worker {
 public:
  /// Throws an Error, and no Mishap, if there is no such program to start.
  Worker(const Snapshot& snapshot, const std::function<bool()>& should_stop);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { end(); }

  /// `seconds` are for this and the answer.
  void ask(Word word, std::string_view request, double seconds);
  template <class T>
  T answer() {
    const std::string bytes = answer_bytes();
    try {
      return decode<T>(bytes);
    } catch (const Error&) {
      give_up(Cause::Other, "its worker answered with junk");
    }
  }
  std::string answer_bytes();

  [[noreturn]] void give_up(Cause cause, const std::string& detail);
  [[nodiscard]] bool has_ended() const { return process_ == 0; }

 private:
  void await(short event);
  void receive(void* to, std::size_t bytes);
  [[noreturn]] void give_up_on_silence();
  /// Returns its status, if this process is told.
  std::optional<int> end() noexcept;

  Descriptor socket_;
  pid_t process_ = 0;
  std::int64_t most_bytes_;
  const std::function<bool()>& should_stop_;
  Clock::time_point asked_;
  double seconds_allowed_ = 0;
};

}  // namespace sennit::tune
