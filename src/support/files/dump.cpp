#include "support/files/dump.hpp"

#include <atomic>

#include "support/error.hpp"
#include "support/files/replace_file.hpp"
#include "support/process/descriptor.hpp"
#include "support/process/limits.hpp"
#include "support/settings.hpp"

namespace sennit {

std::string make_dump_folder() try {
  static std::atomic<int> count{0};
  const std::filesystem::path root = settings().dump_dir;
  std::filesystem::create_directories(root);
  for (;;) {
    std::string name = path_for_this_rank(fmt::format("graph-{}", ++count));
    if (std::filesystem::create_directory(root / name)) return name;
  }
} catch (const std::filesystem::filesystem_error& error) {
  fail("SENNIT_DUMP={}: {}", settings().dump_dir, error.code().message());
}

void write_dump(const std::string& name, std::string_view text) {
  if (!replace_file(std::filesystem::path(settings().dump_dir) / name, text, false))
    fail("SENNIT_DUMP={}: {}", settings().dump_dir, last_system_error());
}

}  // namespace sennit
