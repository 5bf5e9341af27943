#include "backend/cuda/codegen/kernel_cache.hpp"

#include <algorithm>
#include <unordered_map>

#include "backend/cuda/driver/device.hpp"
#include "backend/cuda/driver/module.hpp"
#include "support/error.hpp"
#include "support/files/dump.hpp"
#include "support/files/timeline.hpp"
#include "support/hash.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace sennit::backend::cuda {

struct KernelVariant {
  Constants constants;
  std::string name;
  std::string definition;
  std::shared_ptr<const Module> module;  // null until it has compiled
  api::Function function = nullptr;
};

struct KernelCode {
  std::vector<std::unique_ptr<KernelVariant>> variants;
};

namespace {

constexpr std::size_t most_idle_kernels = 1024;
constexpr std::size_t most_kernels_in_module = 32;

struct Registry {
  DriverMutex mutex;  // for each one's variants too
  std::unordered_map<Hash, std::shared_ptr<KernelCode>, Hash::ForTable> kernels;
  std::size_t sweep_at = most_idle_kernels;
};

Registry& registry() {
  static PerGpu<Registry> all;
  return all.get();
}

KernelVariant& variant_for(KernelCode& code, const KernelText& text,
                           std::span<const ir::Bits> numbers) {
  for (const auto& variant : code.variants) {
    if (serves(variant->constants, numbers)) return *variant;
  }
  const Constants constants = constants_after(code.variants, numbers);
  const std::string name =
      "sennit_" + hash_bytes(text.definition("", constants)).hex().substr(0, 16);
  return *code.variants.emplace_back(std::make_unique<KernelVariant>(
      KernelVariant{constants, name, text.definition(name, constants)}));
}

void compile_together(std::span<KernelVariant* const> variants) {
  const timeline::Name event(
      "compile", "compile " + counted(std::ssize(variants), "CUDA kernel", "CUDA kernels"));
  const timeline::Span span(event);
  std::string source(module_preamble());
  for (const KernelVariant* variant : variants) source += '\n' + variant->definition;
  if (!settings().dump_dir.empty()) write_dump(variants.front()->name + ".cu", source);
  const auto module = std::make_shared<const Module>(source);
  for (KernelVariant* variant : variants) {
    variant->function = module->function(variant->name);
    variant->module = module;
  }
}

}  // namespace

Kernel::Kernel(KernelText written, std::string label)
    : text(std::move(written)), label_(std::move(label)) {
  Registry& all = registry();
  // Kernels of one text may differ in which of their parameters can be compiled in.
  const Hash id = hash_bytes(text.definition("", Constants(text.numbers.size(), ir::Bits{0})));
  const std::lock_guard lock(all.mutex);
  if (all.kernels.size() >= all.sweep_at) {
    std::erase_if(all.kernels, [](const auto& entry) { return entry.second.use_count() == 1; });
    all.sweep_at = all.kernels.size() + most_idle_kernels;
  }
  std::shared_ptr<KernelCode>& code = all.kernels[id];
  if (!code) code = std::make_shared<KernelCode>();
  code_ = code;
}

void Kernel::load(std::span<Kernel> kernels, std::span<const ir::Bits> numbers) {
  const std::lock_guard lock(registry().mutex);
  std::vector<KernelVariant*> missing;
  std::vector<ir::Bits> own;
  for (Kernel& kernel : kernels) {
    own.clear();
    for (const auto& [name, type, source] : kernel.text.numbers)
      own.push_back(source.kind == Word::Kind::Number ? numbers[source.index] : source.value);
    KernelVariant& variant = variant_for(*kernel.code_, kernel.text, own);
    kernel.variant_ = &variant;
    if (!variant.module && std::ranges::count(missing, &variant) == 0) missing.push_back(&variant);
    if (missing.size() == most_kernels_in_module) compile_together(std::exchange(missing, {}));
  }
  if (!missing.empty()) compile_together(missing);
}

api::Function Kernel::function() const { return variant_->function; }

std::string Kernel::source() const {
  return fmt::format("// {}\n{}", json_string(label_), variant_->definition);
}

}  // namespace sennit::backend::cuda
