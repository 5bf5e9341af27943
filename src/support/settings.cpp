#include "support/settings.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "support/error.hpp"
#include "support/instruction_set.hpp"
#include "support/process/limits.hpp"

namespace sennit {
namespace {

constexpr int max_threads = 4096;
constexpr int max_gpus = 1024;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool read_switch(const char* name, bool fallback) {
  const std::string_view value = variable(name);
  if (value.empty()) return fallback;
  if (value == "1" || value == "on" || value == "true") return true;
  if (value == "0" || value == "off" || value == "false") return false;
  fail("{}={}: expected 0 or 1", name, value);
}

BackendKind read_backend() {
  const std::string_view value = variable("SENNIT_BACKEND");
  if (value.empty() || value == "cpu") return BackendKind::Cpu;
  if (value == "reference") return BackendKind::Reference;
  if (value == "cuda") return BackendKind::Cuda;
  fail("SENNIT_BACKEND={}: expected cpu, cuda or reference", value);
}

std::optional<int> read_number(const char* name, int least, int most) {
  const std::string_view value = variable(name);
  if (value.empty()) return {};
  int number = 0;
  const char* last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, number);
  if (error != std::errc() || end != last || number < least || number > most)
    fail("{}={}: expected a whole number from {} to {}", name, value, least, most);
  return number;
}

int read_threads() {
  const std::optional<int> threads = read_number("SENNIT_THREADS", 1, max_threads);
  return threads ? *threads : std::min(available_threads(), max_threads);
}

int read_vector_bits() {
  const std::string_view value = variable("SENNIT_VECTOR_BITS");
  if (value.empty()) return host_vector_bits();
  for (const int bits : {128, 256, 512}) {
    if (value == std::to_string(bits)) return std::min(bits, host_vector_bits());
  }
  fail("SENNIT_VECTOR_BITS={}: expected 128, 256 or 512", value);
}

bool read_shared_memory() {
  const std::string_view value = variable("SENNIT_TRANSPORT");
  if (!value.empty() && value != "auto" && value != "mpi")
    fail("SENNIT_TRANSPORT={}: expected auto or mpi", value);
  return value != "mpi";
}

Tuning read_tuning() {
  const std::string_view value = variable("SENNIT_TUNE");
  if (value.empty()) return Tuning::Stored;
  if (value == "0") return Tuning::Off;
  const auto* const found = std::ranges::find(tuning_names, value);
  if (found == tuning_names.end())
    fail("SENNIT_TUNE={}: expected off, stored, quick or full", value);
  return static_cast<Tuning>(found - tuning_names.begin());
}

double read_timeout() {
  const std::string_view value = variable("SENNIT_TIMEOUT");
  double seconds = 0;
  const char* last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, seconds);
  if (!value.empty() && (error != std::errc() || end != last || !(seconds >= 0)))
    fail("SENNIT_TIMEOUT={}: expected a number of seconds, or 0 for none", value);
  return seconds;
}

/// Made absolute, since the program may change directory later.
std::string read_folder(const char* name) {
  std::error_code ignored;
  return variable(name).empty() ? "" : std::filesystem::absolute(variable(name), ignored);
}

std::string read_cache_dir() {
  namespace fs = std::filesystem;
  if (std::string chosen = read_folder("SENNIT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path xdg = variable("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "sennit";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache/sennit";
  return {};
}

Settings read_settings() {
  return {.backend = read_backend(),
          .gpu = read_number("SENNIT_GPU", 0, max_gpus - 1),
          .threads = read_threads(),
          .vector_bits = read_vector_bits(),
          .fuse = read_switch("SENNIT_FUSE", true),
          .pipeline = read_switch("SENNIT_PIPELINE", true),
          .overlap = read_switch("SENNIT_OVERLAP", true),
          .check = read_switch("SENNIT_CHECK", false),
          .check_bounds = read_switch("SENNIT_CHECK_BOUNDS", true),
          .fast_math = read_switch("SENNIT_FAST_MATH", false),
          .explain = read_switch("SENNIT_EXPLAIN", false),
          .verify_ir = read_switch("SENNIT_VERIFY_IR", !variable("SENNIT_DUMP").empty()),
          .tuning = read_tuning(),
          .shared_memory = read_shared_memory(),
          .timeout_seconds = read_timeout(),
          .cache_dir = read_cache_dir(),
          .trace_file = path_for_this_rank(variable("SENNIT_TRACE")),
          .dump_dir = read_folder("SENNIT_DUMP")};
}

}  // namespace

const Settings& settings() {
  // Never destroyed, like every singleton here: users' static destructors may still call us.
  static const auto* const in_force = new Settings(read_settings());
  return *in_force;
}

std::optional<BackendKind>& chosen_backend() {
  thread_local std::optional<BackendKind> chosen;
  return chosen;
}

BackendKind backend_in_force() {
  return settings().check ? BackendKind::Reference : chosen_backend().value_or(settings().backend);
}

}  // namespace sennit
