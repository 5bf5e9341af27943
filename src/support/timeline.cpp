#include "support/timeline.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>

#include "support/error.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace sennit::timeline {
namespace {

constexpr std::size_t buffer_bytes = 1 << 20;
/// About what Perfetto opens. A long run must not fill the disk.
constexpr off_t max_file_bytes = off_t{256} << 20;
constexpr std::string_view ending = "\n]}\n";

class File {
 public:
  explicit File(const std::string& path)
      : descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    pending_ = fmt::format(
        R"({{"traceEvents":[{}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":"Sennit"}}}})",
        '\n', process_);
    if (descriptor_ >= 0 && write_pending()) return;
    const int code = errno;
    if (descriptor_ >= 0) close(descriptor_);
    fail("SENNIT_TRACE={}: cannot write: {}", path, std::strerror(code));
  }

  void add(std::string_view name, Clock::time_point start, Clock::time_point end) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    thread_local pid_t thread = 0;
    const std::lock_guard lock(mutex_);
    if (written_ > max_file_bytes) return;
    const auto out = std::back_inserter(pending_);
    if (thread == 0) {
      thread = gettid();
      std::array<char, 16> thread_name{};
      pthread_getname_np(pthread_self(), thread_name.data(), thread_name.size());
      fmt::format_to(
          out, R"(,{}{{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
          '\n', process_, thread, json_string(thread_name.data()));
    }
    fmt::format_to(out, R"(,{}{{"ph":"X",{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})", '\n',
                   name, process_, thread, Microseconds(start - origin_).count(),
                   Microseconds(end - start).count());
    if (pending_.size() > buffer_bytes) write_pending();
  }

  void flush() {
    const std::lock_guard lock(mutex_);
    if (!pending_.empty()) write_pending();
  }

 private:
  /// Each write replaces the last one's ending.
  bool write_pending() {
    pending_ += ending;
    const bool done =
        getpid() == process_ &&  // a forked child would overwrite its parent's
        pwrite(descriptor_, pending_.data(), pending_.size(), written_) == std::ssize(pending_);
    if (done) written_ += std::ssize(pending_) - std::ssize(ending);
    pending_.clear();
    return done;
  }

  int descriptor_;
  pid_t process_ = getpid();
  Clock::time_point origin_ = Clock::now();
  std::mutex mutex_;
  std::string pending_;
  off_t written_ = 0;
};

File* file() {
  static File* const opened =
      settings().trace_file.empty() ? nullptr : new File(settings().trace_file);
  return opened;
}

}  // namespace

bool enabled() { return file() != nullptr; }

Name::Name(const char* category, std::string_view text) {
  if (enabled()) json_ = fmt::format(R"("cat":"{}","name":{})", category, json_string(text));
}

void Span::write() const noexcept {
  try {
    file()->add(name_.json_, start_, Clock::now());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost span spoils no result
  }
}

void flush() {
  if (File* opened = file()) opened->flush();
}

}  // namespace sennit::timeline
