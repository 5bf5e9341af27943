#include "backend/cuda/run/host_step.hpp"

#include <algorithm>
#include <bit>

#include "backend/control.hpp"
#include "backend/cuda/driver/stream.hpp"
#include "backend/cuda/run/residency.hpp"
#include "support/threads/first_exception.hpp"

namespace sennit::backend::cuda {
namespace {

using passes::Phase;

struct Need {
  ir::ViewBinding view;
  Intent intent;
};

std::vector<Need> needs_of(const passes::Launch& launch) {
  std::vector<Need> needs;
  needs.reserve(launch.views.size());
  for (const ir::ViewBinding& view : launch.views) needs.push_back({view, Intent::Read});
  if (const auto* traced = launch.as<passes::KernelStep>()) {
    for (const ir::Instr& instr : traced->kernel.body) {
      if (ir::writes(instr.kind)) needs[instr.imm].intent = Intent::Change;
    }
  } else {
    const graph::Foreign& foreign = launch.as<passes::ForeignStep>()->foreign;
    for (std::size_t v = 0; v < foreign.uses.size(); ++v) {
      if (foreign.uses[v].write)
        needs[v].intent = foreign.uses[v].overwrites ? Intent::Overwrite : Intent::Change;
      if (v + foreign.undeclared >= needs.size()) needs[v].intent = Intent::Change;
    }
  }
  if (launch.role == passes::Role::Transfer) needs.pop_back();  // its communicator
  // One view may be read where another, of the same bytes, is overwritten.
  std::ranges::stable_sort(needs, {}, &Need::intent);
  return needs;
}

class OnHost final : public Executable {
 public:
  OnHost(std::vector<Need> needs, Ready inner, Phase phase = Phase::Whole)
      : needs_(std::move(needs)), inner_(std::move(inner)), phase_(phase) {}

  void bind(const Arguments& arguments) override {
    residency_ = &Residency::of(arguments);
    inner_->bind(arguments);
  }

  /// The wait for a transfer lets the GPU work on.
  void run() override {
    if (phase_ != Phase::Wait) {
      synchronise();
      for (const auto& [view, intent] : needs_)
        (*residency_)[view.buffer].lend_to_host(view.layout, intent);
      wait_for_stream();
    }
    FirstException failure;
    failure.attempt([&] { inner_->run(); });
    for (const auto& [view, intent] : needs_) {
      if (intent != Intent::Read && phase_ != Phase::Start)
        (*residency_)[view.buffer].take_back(view.layout);
    }
    failure.rethrow();
  }

 private:
  std::vector<Need> needs_;
  Ready inner_;
  Phase phase_;
  Residency* residency_ = nullptr;
};

/// A transfer that takes addresses on the GPU.
class OnDevice final : public Executable {
 public:
  OnDevice(std::vector<Need> needs, Ready inner, Phase phase)
      : needs_(std::move(needs)), inner_(std::move(inner)), phase_(phase) {}

  void bind(const Arguments& arguments) override {
    residency_ = &Residency::of(arguments);
    for (const Need& need : needs_) residency_->address(need.view.buffer);
    addresses_.assign(arguments.addresses.begin(), arguments.addresses.end());
    Arguments on_device = arguments;
    on_device.addresses = addresses_;
    inner_->bind(on_device);
  }

  void run() override {
    for (std::size_t k = 0; phase_ != Phase::Wait && k < needs_.size(); ++k) {
      const int buffer = needs_[k].view.buffer;
      addresses_[buffer] = std::bit_cast<std::byte*>(residency_->address(buffer));
      const std::array bytes{ir::bytes_of(needs_[k].view.layout)};
      (*residency_)[buffer].give_to_device(
          bytes, std::span(bytes).first(needs_[k].intent == Intent::Read ? 0 : 1));
    }
    inner_->run();
  }

 private:
  std::vector<Need> needs_;
  Ready inner_;
  Phase phase_;
  Residency* residency_ = nullptr;
  std::vector<std::byte*> addresses_;
};

class LazyFill final : public Executable {
 public:
  explicit LazyFill(int buffer) : buffer_(buffer) {}

  void bind(const Arguments& arguments) override { residency_ = &Residency::of(arguments); }
  void run() override { (*residency_)[buffer_].zero(); }

 private:
  int buffer_;
  Residency* residency_ = nullptr;
};

}  // namespace

Ready with_views_at_hand(const passes::Launch& launch, Ready inner) {
  const auto* transfer = launch.as<passes::TransferStep>();
  const Phase phase = transfer ? transfer->phase : Phase::Whole;
  if (transfer && transfer->transfer->on_gpu)
    return std::make_unique<OnDevice>(needs_of(launch), std::move(inner), phase);
  return std::make_unique<OnHost>(needs_of(launch), std::move(inner), phase);
}

Ready make_host_repeater(const passes::Control& control, Ready body) {
  if (!control.condition) return make_repeater(control, std::move(body));
  std::vector<Need> needs{{{*control.condition, {.type = ir::Type::Bool}}, Intent::Read}};
  std::vector<Ready> pass;
  pass.push_back(std::move(body));
  pass.push_back(std::make_unique<OnHost>(needs, make_sequence({})));
  if (control.passes)
    needs.push_back({{*control.passes, {.type = ir::Type::I64}}, Intent::Overwrite});
  return std::make_unique<OnHost>(std::move(needs),
                                  make_repeater(control, make_sequence(std::move(pass))));
}

Ready make_lazy_fill(int buffer) { return std::make_unique<LazyFill>(buffer); }

}  // namespace sennit::backend::cuda
