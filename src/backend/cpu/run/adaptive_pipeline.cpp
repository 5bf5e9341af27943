#include "backend/cpu/run/executables.hpp"
#include "backend/cpu/run/serial_fallback.hpp"
#include "backend/cpu/run/timed_choice.hpp"

namespace sennit::backend::cpu {
namespace {

class AdaptivePipeline final : public Executable {
 public:
  AdaptivePipeline(const passes::Pipeline& pipeline, const Config& config, Ready tiled,
                   Ready in_order)
      : passes_(pipeline.passes),
        fallback_(pipeline.body, config),
        ways_{std::move(tiled), std::move(in_order)} {}

  void bind(const Arguments& arguments) override {
    for (const Ready& way : ways_) way->bind(arguments);
  }

  void run() override { repeat(1); }

  void repeat(std::int64_t passes) override {
    for (; passes >= passes_; passes -= passes_) {
      // Otherwise the body that holds the pipeline has a fallback of its own.
      passes_ > 1 ? fallback_.run([&] { sweep(); }) : sweep();
    }
    if (passes > 0) ways_[choice_.way()]->repeat(passes);
  }

 private:
  void sweep() {
    choice_.run([&](int way) { ways_[way]->repeat(passes_); });
  }

  std::int64_t passes_;
  SerialFallback fallback_;
  TimedChoice choice_;
  std::array<Ready, 2> ways_;
};

}  // namespace

Ready make_adaptive_pipeline(const passes::Pipeline& pipeline, const Config& config, Ready tiled,
                             Ready in_order) {
  return std::make_unique<AdaptivePipeline>(pipeline, config, std::move(tiled),
                                            std::move(in_order));
}

}  // namespace sennit::backend::cpu
