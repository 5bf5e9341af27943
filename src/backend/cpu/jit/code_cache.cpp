#include "backend/cpu/jit/code_cache.hpp"

#include <unordered_map>

#include "backend/cpu/jit/compile.hpp"
#include "ir/serialise.hpp"
#include "support/files/disk_cache.hpp"
#include "support/files/timeline.hpp"
#include "support/process/build_id.hpp"
#include "support/settings.hpp"

namespace sennit::backend::cpu {
namespace {

constexpr std::size_t max_idle_kernels = 1024;

struct Registry {
  detail::Mutex mutex;
  std::unordered_map<Hash, std::shared_ptr<KernelCode>, Hash::ForTable> kernels;
  std::size_t sweep_at = max_idle_kernels;
};

}  // namespace

std::shared_ptr<KernelCode> KernelCode::of(const ir::Kernel& kernel, const CodePlan& plan) {
  std::string bytes = plan.text();
  ir::serialise(kernel, bytes);
  const Hash id = hash_bytes(bytes);

  static auto* const registry = new Registry;
  const std::lock_guard lock(registry->mutex);
  if (registry->kernels.size() >= registry->sweep_at) {
    std::erase_if(registry->kernels,
                  [](const auto& entry) { return entry.second.use_count() == 1; });
    registry->sweep_at = registry->kernels.size() + max_idle_kernels;
  }
  std::shared_ptr<KernelCode>& code = registry->kernels[id];
  if (!code) code = std::make_shared<KernelCode>(kernel, plan, id);
  return code;
}

const Variant& KernelCode::variant_for(std::span<const ir::Bits> numbers, std::string_view name) {
  const std::lock_guard lock(mutex_);
  for (const auto& variant : variants_) {
    if (serves(variant->constants, numbers)) return *variant;
  }
  const Constants constants = constants_after(variants_, numbers);
  const timeline::Name event("compile", "compile " + std::string(name));
  const timeline::Span span(event);
  return *variants_.emplace_back(
      std::make_unique<Variant>(constants, object_for(constants), !kernel_.join.outputs.empty()));
}

std::string KernelCode::object_for(const Constants& constants) const {
  std::string key = build_id() + target_identity() + id_.hex();
  if (settings().fast_math) key += "fast";
  for (const auto& constant : constants) key += constant ? "," + std::to_string(*constant) : ",";
  const Hash key_hash = hash_bytes(key);

  // With no build id, there is no telling which release wrote an entry.
  const DiskCache disk(build_id().empty() ? "" : settings().cache_dir);
  const bool dumps = !settings().dump_dir.empty();
  if (auto object = dumps ? std::nullopt : disk.load(key_hash)) return *std::move(object);
  std::string object = compile_to_object({kernel_, plan_, constants},
                                         dumps ? name() + '-' + key_hash.hex().substr(0, 4) : "");
  disk.store(key_hash, object);
  return object;
}

}  // namespace sennit::backend::cpu
