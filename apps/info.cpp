#include <sennit/info.hpp>

#include "apps/commands.hpp"
#include "apps/json.hpp"

namespace sennit::app {

int run_info(bool json) {
  const SystemInfo info = system_info();
  const Json fields{{"version", info.version},
                    {"backend", info.backend},
                    {"cpu", info.cpu},
                    {"gpu", info.gpu},
                    {"vector_bits", info.vector_bits},
                    {"threads", info.threads},
                    {"cache_dir", info.cache_dir},
                    {"fuse", info.fuse},
                    {"pipeline", info.pipeline},
                    {"overlap", info.overlap},
                    {"check", info.check},
                    {"check_bounds", info.check_bounds},
                    {"fast_math", info.fast_math},
                    {"transport", info.transport},
                    {"tune", info.tune}};
  if (json) {
    print_json(fields);
    return exit_success;
  }
  for (const auto& field : fields.items()) {
    const Json& value = field.value();
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_boolean()) text = value.get<bool>() ? "on" : "off";
    fmt::print("{:<12} {}\n", field.key(), text.empty() ? "none" : text);
  }
  return exit_success;
}

}  // namespace sennit::app
