#include "backend/executable.hpp"

#include <limits>
#include <vector>

#include "ir/evaluate.hpp"

namespace sennit::backend {
namespace {

class Sequence final : public Executable {
 public:
  explicit Sequence(std::vector<std::unique_ptr<Executable>> parts) : parts_(std::move(parts)) {}

  void bind(const Arguments& arguments) override {
    for (const auto& part : parts_) part->bind(arguments);
  }
  void run() override {
    for (const auto& part : parts_) part->run();
  }

 private:
  std::vector<std::unique_ptr<Executable>> parts_;
};

class Repeater final : public Executable {
 public:
  Repeater(const passes::Control& control, MakeLaunch make)
      : control_(control), body_(make_sequence(control.body, make)) {}

  void bind(const Arguments& arguments) override {
    if (control_.condition) condition_ = arguments.addresses[*control_.condition];
    if (control_.passes) passes_ = arguments.addresses[*control_.passes];
    body_->bind(arguments);
  }

  void run() override {
    const std::int64_t limit = control_.limit.value_or(std::numeric_limits<std::int64_t>::max());
    std::int64_t passes = 0;
    for (; passes < limit && (!condition_ || *condition_ != std::byte{0}); ++passes) {
      body_->run();
    }
    if (passes_) ir::store(passes_, ir::Type::I64, ir::to_bits(passes));
  }

 private:
  const passes::Control& control_;
  std::unique_ptr<Executable> body_;
  const std::byte* condition_ = nullptr;
  std::byte* passes_ = nullptr;
};

}  // namespace

std::unique_ptr<Executable> make_sequence(std::span<const passes::Step> steps, MakeLaunch make) {
  std::vector<std::unique_ptr<Executable>> parts;
  for (const passes::Step& step : steps) {
    if (const auto* launch = std::get_if<passes::Launch>(&step)) {
      parts.push_back(make(*launch));
    } else {
      parts.push_back(std::make_unique<Repeater>(std::get<passes::Control>(step), make));
    }
  }
  if (parts.size() == 1) return std::move(parts.front());
  return std::make_unique<Sequence>(std::move(parts));
}

}  // namespace sennit::backend
