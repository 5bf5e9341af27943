#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace sennit {

enum class BackendKind : std::uint8_t { Cpu, Reference, Cuda };
inline constexpr std::array backend_names{"cpu", "reference", "cuda"};

enum class Tuning : std::uint8_t { Off, Stored, Quick, Full };
inline constexpr std::array tuning_names{"off", "stored", "quick", "full"};

/// The SENNIT_ environment variables.
struct Settings {
  BackendKind backend = BackendKind::Cpu;
  std::optional<int> gpu;
  int threads = 1;
  int vector_bits = 128;
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
  bool check = false;
  bool check_bounds = true;
  bool fast_math = false;
  bool explain = false;
  bool verify_ir = false;
  Tuning tuning = Tuning::Stored;
  bool shared_memory = true;   // between the ranks of a node
  double timeout_seconds = 0;  // of a wait for another rank; 0: none
  std::string cache_dir;       // empty: no disk cache
  std::string trace_file;      // empty: no timeline
  std::string dump_dir;        // empty: no dump
};

/// Read on first use. Throws, each time, while a variable has a bad value.
const Settings& settings();

/// What the innermost BackendScope has chosen for this thread, in place of SENNIT_BACKEND.
std::optional<BackendKind>& chosen_backend();
/// For this thread's work, unless that needs the GPU.
BackendKind backend_in_force();

}  // namespace sennit
