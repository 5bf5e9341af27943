// What a program and its worker say to each other. Both are of one build, so plain bytes will do.
#pragma once

#include <chrono>
#include <cstring>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "tune/space.hpp"

namespace sennit::tune {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Where a worker finds its socket, and the snapshot.
inline constexpr int worker_socket = 3;
inline constexpr int worker_snapshot = 4;

enum class Word : std::uint32_t {
  Load = 0x53654e00,  // unlike what junk begins with
  Compile,
  Check,
  Time,
  Profile,
  Done,
  Threw,
  BrokeGpu,  // with a sticky error
  NoMemory,
  Overran,
  Signalled,  // `bytes` is its number, and nothing follows
};

struct Heading {
  Word word = Word::Done;
  std::uint32_t bytes = 0;
};

/// A type that is not plain bytes lists its members in `fields(self, archive)`.
class Writer {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
  }

  std::string bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      T::fields(value, *this);
    }
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (take(values), ...);
  }

 private:
  template <class T>
  void take(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (bytes_.size() < sizeof value) fail("a message is cut short");
      std::memcpy(static_cast<void*>(&value), bytes_.data(), sizeof value);
      bytes_.remove_prefix(sizeof value);
    } else if constexpr (requires { value.size(); }) {
      std::size_t count = 0;
      take(count);
      if (count > bytes_.size()) fail("a message is cut short");
      value.resize(count);
      for (auto& item : value) take(item);
    } else {
      T::fields(value, *this);
    }
  }

  std::string_view bytes_;
};

template <class T>
std::string encode(const T& value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  Reader reader(bytes);
  reader(value);
  return value;
}

inline std::string framed(Word word, std::string_view contents) {
  if (contents.size() > UINT32_MAX) fail("the graph is too large to send to a worker");
  return encode(Heading{word, static_cast<std::uint32_t>(contents.size())}).append(contents);
}

/// The answer to Word::Compile.
struct Compiled {
  Hash code;
  std::vector<Axis> space;

  static void fields(auto& self, auto& archive) { archive(self.code, self.space); }
};

/// The answer to Word::Check, of one run.
struct Checked {
  Hash results;
  double seconds = 0;
};

/// Word::Time, whose answer is the seconds for each run.
struct Timing {
  std::string config;
  int runs = 1;

  static void fields(auto& self, auto& archive) { archive(self.config, self.runs); }
};

/// A run that is shorter is timed in batches, after one that warms the caches.
inline constexpr double long_run_seconds = 0.01;

}  // namespace sennit::tune
