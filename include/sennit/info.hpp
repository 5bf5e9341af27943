#pragma once

#include <string>

#include "sennit/detail/export.hpp"

namespace sennit {

/// The machine as Sennit sees it, and the settings in force.
struct SystemInfo {
  std::string version;
  std::string backend;
  std::string cpu;
  int vector_bits = 0;
  int threads = 0;
  std::string cache_dir;  ///< empty if compiled code is not kept on disk
  bool fuse = true;
  bool pipeline = true;
  bool overlap = true;
  bool check = false;
  bool check_bounds = true;
  bool fast_math = false;
  std::string transport;
  std::string tune;  ///< "off", "stored", "quick" or "full"
  std::string gpu;   ///< empty unless loops run on one
};

/// Throws `Error` if a SENNIT_ variable has a bad value, or asks for a GPU that is not there.
SENNIT_API SystemInfo system_info();

}  // namespace sennit
