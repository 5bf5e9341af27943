#include "backend/control.hpp"

#include <limits>

#include "ir/evaluate.hpp"

namespace sennit::backend {
namespace {

class Sequence final : public Executable {
 public:
  explicit Sequence(std::vector<Ready> parts) : parts_(std::move(parts)) {}

  void bind(const Arguments& arguments) override {
    for (const auto& part : parts_) part->bind(arguments);
  }
  void run() override {
    for (const auto& part : parts_) part->run();
  }

 private:
  std::vector<Ready> parts_;
};

class Repeater final : public Executable {
 public:
  Repeater(const Control& control, Ready body) : control_(control), body_(std::move(body)) {}

  void bind(const Arguments& arguments) override {
    if (control_.condition) condition_ = arguments.addresses[*control_.condition];
    if (control_.passes) passes_ = arguments.addresses[*control_.passes];
    body_->bind(arguments);
  }

  void run() override {
    const std::int64_t limit = control_.limit.value_or(std::numeric_limits<std::int64_t>::max());
    if (!condition_) {
      body_->repeat(limit);
      return;
    }
    std::int64_t passes = 0;
    for (; passes < limit && *condition_ != std::byte{0}; ++passes) {
      interrupt::throw_if_any();
      body_->run();
    }
    if (passes_) ir::store(passes_, ir::Type::I64, ir::to_bits(passes));
  }

 private:
  const Control& control_;
  Ready body_;
  const std::byte* condition_ = nullptr;
  std::byte* passes_ = nullptr;
};

class Renamer final : public Executable {
 public:
  explicit Renamer(const Launch& rotation) : views_(rotation.views) {}

  void bind(const Arguments& arguments) override { addresses_ = arguments.addresses; }
  void run() override {
    for (std::size_t v = 1; v < views_.size(); ++v)
      std::swap(addresses_[views_[v - 1].buffer], addresses_[views_[v].buffer]);
  }

 private:
  const std::vector<ir::ViewBinding>& views_;
  std::span<std::byte*> addresses_;
};

class Rebinder final : public Executable {
 public:
  explicit Rebinder(Ready inner) : inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override {
    arguments_ = arguments;
    inner_->bind(arguments);
  }
  void run() override {
    inner_->bind(arguments_);
    inner_->run();
  }

 private:
  Ready inner_;
  Arguments arguments_;
};

class Timed final : public Executable {
 public:
  Timed(Probe probe, Ready inner) : probe_(std::move(probe)), inner_(std::move(inner)) {}

  void bind(const Arguments& arguments) override { inner_->bind(arguments); }
  void run() override {
    probe_.count(1);
    probe_.time([&] { inner_->run(); });
  }

 private:
  Probe probe_;
  Ready inner_;
};

}  // namespace

Ready with_probe(const Launch& launch, Meters* meters, Ready inner) {
  if (launch.range.rank == 0 && launch.is_open()) return inner;
  Probe probe("kernel", launch, meters);
  return probe ? std::make_unique<Timed>(std::move(probe), std::move(inner)) : std::move(inner);
}

Ready in_sequence(std::vector<Part> parts) {
  std::vector<Ready> all;
  all.reserve(parts.size());
  for (Part& part : parts) all.push_back(std::move(part.executable));
  return make_sequence(std::move(all));
}

Ready make_sequence(std::vector<Ready> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  return std::make_unique<Sequence>(std::move(parts));
}

Ready make_repeater(const Control& control, Ready body) {
  return std::make_unique<Repeater>(control, std::move(body));
}

Ready make_renamer(const Launch& rotation) { return std::make_unique<Renamer>(rotation); }

Ready make_rebinder(Ready inner) { return std::make_unique<Rebinder>(std::move(inner)); }

}  // namespace sennit::backend
