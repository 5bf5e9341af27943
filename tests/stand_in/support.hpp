// What the driver and the NVRTC wrapper share: settings, reports, the cache and the cubin's format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))

namespace stand_in {

/// The environment variable STAND_IN_<name>.
std::string text_setting(const char* name);
std::int64_t number_setting(const char* name, std::int64_t otherwise);

__attribute__((format(printf, 1, 2))) std::string text(const char* format, ...);

/// Prints the broken rule, and makes the process end with `failure_status` whatever it does next.
void report(const char* rule, const std::string& message);
inline constexpr int failure_status = 97;

/// A list of strings that tells its own length, since cuModuleLoadData is given none.
std::string pack(const std::vector<std::string>& fields);
/// Empty if `pack` did not make it.
std::vector<std::string> unpack(const char* bytes);

/// The fields of a stand-in cubin. `Kernels` has a line of name and launch bound for each, and each
/// header is a name and then a text.
enum CubinField : std::uint8_t { Architecture, Kernels, Source, FirstHeader };

/// The file that holds this library.
std::string library_path();
/// Where the cache keeps what is made from `key`.
std::string cache_path(const std::string& key, const char* extension);
/// Empty if there is no such file.
std::string read_file(const std::string& path);

/// A private folder in the cache. Results leave it by `publish`, so others see only whole files.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name);
  std::string write(const std::string& name, std::string_view contents);
  void publish(const std::string& name, const std::string& destination);
  /// Whether the program succeeded. `output` gets all that it printed.
  bool run(const std::vector<std::string>& command, std::string& output);

 private:
  std::string folder_;
  std::vector<std::string> files_;
};

}  // namespace stand_in
