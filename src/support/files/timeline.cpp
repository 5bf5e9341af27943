#include "support/files/timeline.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "support/error.hpp"
#include "support/process/descriptor.hpp"
#include "support/process/fork.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace sennit::timeline {
namespace {

constexpr std::size_t buffer_bytes = 1 << 20;
/// About what Perfetto opens. A long run must not fill the disk.
constexpr off_t max_file_bytes = off_t{256} << 20;
constexpr int first_own_track = 1 << 23;  // beyond any thread's id
constexpr std::string_view ending = "\n]}\n";

class File {
 public:
  explicit File(const std::string& path)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    pending_ = fmt::format(
        R"({{"traceEvents":[{}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":"Sennit"}}}})",
        '\n', process_);
    if (!descriptor_ || !write_pending())
      fail("SENNIT_TRACE={}: cannot write: {}", path, last_system_error());
  }

  void add(std::string_view name, Clock::time_point start, Clock::time_point end) {
    thread_local pid_t thread = 0;
    const std::lock_guard lock(mutex_);
    if (thread == 0) {
      thread = gettid();
      std::array<char, 16> thread_name{};
      pthread_getname_np(pthread_self(), thread_name.data(), thread_name.size());
      name_track(thread, thread_name.data());
    }
    add_to_track(thread, name, start, end);
  }

  /// On the first track of its own that is free.
  void add_apart(std::string_view name, Clock::time_point start, Clock::time_point end) {
    const std::lock_guard lock(mutex_);
    const auto free = std::ranges::find_if(busy_until_, [&](auto until) { return until <= start; });
    const auto track = static_cast<int>(free - busy_until_.begin());
    if (free == busy_until_.end()) {
      busy_until_.emplace_back();
      name_track(first_own_track + track, "transfers");
    }
    busy_until_[track] = end;
    add_to_track(first_own_track + track, name, start, end);
  }

  void flush() {
    const std::lock_guard lock(mutex_);
    if (!pending_.empty()) write_pending();
  }

 private:
  void name_track(int track, std::string_view name) {
    fmt::format_to(std::back_inserter(pending_),
                   R"(,{}{{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
                   '\n', process_, track, json_string(name));
  }

  void add_to_track(int track, std::string_view name, Clock::time_point start,
                    Clock::time_point end) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    if (written_ > max_file_bytes) return;
    fmt::format_to(std::back_inserter(pending_),
                   R"(,{}{{"ph":"X",{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})", '\n', name,
                   process_, track, Microseconds(start - origin_).count(),
                   Microseconds(end - start).count());
    if (pending_.size() > buffer_bytes) write_pending();
  }

  /// Each write replaces the last one's ending.
  bool write_pending() {
    pending_ += ending;
    const bool done = getpid() == process_ &&  // a forked child would overwrite its parent's
                      pwrite(descriptor_.get(), pending_.data(), pending_.size(), written_) ==
                          std::ssize(pending_);
    if (done) written_ += std::ssize(pending_) - std::ssize(ending);
    pending_.clear();
    return done;
  }

  Descriptor descriptor_;
  pid_t process_ = getpid();
  Clock::time_point origin_ = Clock::now();
  detail::Mutex mutex_;
  std::string pending_;
  off_t written_ = 0;
  std::vector<Clock::time_point> busy_until_;  // by track of its own
};

std::string name_as_json(const char* category, std::string_view text) {
  return fmt::format(R"("cat":"{}","name":{})", category, json_string(text));
}

File* file() {
  static File* const opened =
      settings().trace_file.empty() ? nullptr : new File(settings().trace_file);
  return opened;
}

}  // namespace

bool enabled() { return file() != nullptr; }

Name::Name(const char* category, std::string_view text) {
  if (enabled()) json_ = name_as_json(category, text);
}

void Span::write() const noexcept {
  try {
    file()->add(name_.json_, start_, Clock::now());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost span spoils no result
  }
}

void add_apart(const char* category, std::string_view text, Clock::time_point start) {
  if (File* opened = file()) opened->add_apart(name_as_json(category, text), start, Clock::now());
}

void flush() {
  if (File* opened = file()) opened->flush();
}

}  // namespace sennit::timeline
