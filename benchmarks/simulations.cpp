// The rows of `sennit bench apps`.
#include <map>
#include <string_view>

#include "benchmarks/suite.hpp"
#include "benchmarks/workload.hpp"
// These use the names that <sennit/sennit.hpp> has declared.
#include "benchmarks/simulations/boltzmann.hpp"
#include "benchmarks/simulations/euler.hpp"
#include "benchmarks/simulations/hexahedra.hpp"
#include "benchmarks/simulations/hydro.hpp"
#include "benchmarks/simulations/multigrid.hpp"
#include "benchmarks/simulations/weather.hpp"

namespace sennit::bench {
namespace simulations {
namespace {

/// Sennit allocates it, so that every version gets the same pages and alignment.
auto& baseline_memory() {
  static std::map<std::pair<std::string_view, Count>, Array<std::uint8_t>> memory;
  return memory;
}

using MakeBaselines = std::unique_ptr<Simulation> (*)(Count);

/// One exists at a time. Sennit's version has arrays of its own, which are not pinned.
class Stepper final : public Workload {
 public:
  Stepper(std::unique_ptr<Simulation> in_sennit, std::unique_ptr<Simulation> baselines)
      : in_sennit_(std::move(in_sennit)), baselines_(std::move(baselines)) {
    graph_ = capture([&] { in_sennit_->step(); });
  }
  ~Stepper() override { baseline_memory().clear(); }

  void reset() override {
    baselines_->reset();
    in_sennit_->reset();
    at_start_ = in_sennit_->diagnostic();
    sennit_steps_ = baseline_steps_ = 0;
  }
  void run_loops() override {
    count_step(*baselines_, baseline_steps_);
    baselines_->step();
  }
  void run_by_hand(bool threaded) override {
    count_step(*baselines_, baseline_steps_);
    baselines_->step_by_hand(threaded);
  }
  void run_sennit() override {
    count_step(*in_sennit_, sennit_steps_);
    graph_.launch();
  }

  std::vector<std::pair<std::string, std::function<void()>>> other_ways() override {
    const Graph unfused = capture([&] { in_sennit_->step(); }, {.fuse = false, .pipeline = false});
    const auto by_graph = [this, unfused] {
      count_step(*in_sennit_, sennit_steps_);
      unfused.launch();
    };
    const auto by_calls = [this] {
      count_step(*in_sennit_, sennit_steps_);
      in_sennit_->step();
      fence();
    };
    return {{"unfused", by_graph}, {"uncaptured", by_calls}};
  }

  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    return (from_sennit ? in_sennit_ : baselines_)->checksums();
  }
  [[nodiscard]] bool reached_published_values() const override {
    return in_sennit_->is_right(at_start_, in_sennit_->diagnostic());
  }

 private:
  /// A mesh would tangle in the end. Each side starts again by itself, so as not to wake the
  /// other's threads; that is too seldom to move a median.
  static void count_step(Simulation& simulation, int& steps) {
    constexpr int most_steps = 200;
    if (++steps % most_steps == 0) simulation.reset();
  }

  std::unique_ptr<Simulation> in_sennit_;
  std::unique_ptr<Simulation> baselines_;
  double at_start_ = 0;
  int sennit_steps_ = 0;
  int baseline_steps_ = 0;
};

template <class Model>
Row row_of(const char* name, const char* shape, Count cells, Count side, MakeBaselines baselines) {
  return {name, shape, cells, 0, [=] {
            return std::make_unique<Stepper>(std::make_unique<SimulationOf<Model>>(side),
                                             baselines(side));
          }};
}

}  // namespace

void* memory_for(const char* label, Count bytes) {
  return baseline_memory().try_emplace({label, bytes}, label, bytes).first->second.data;
}

}  // namespace simulations

const std::vector<Row>& simulation_rows() {
  using namespace simulations;
  static const std::vector<Row> all{
      row_of<Euler>("euler", "128x64", 8192, 64, euler_baselines),
      row_of<Euler>("euler", "2000x1000", 2'000'000, 1000, euler_baselines),
      row_of<Hydro>("hydro", "100^2", 10'000, 100, hydro_baselines),
      row_of<Hydro>("hydro", "2000^2", 4'000'000, 2000, hydro_baselines),
      row_of<Hexahedra>("hexahedra", "12^3", 1728, 12, hexahedra_baselines),
      row_of<Hexahedra>("hexahedra", "70^3", 343'000, 70, hexahedra_baselines),
      row_of<Boltzmann>("boltzmann", "100^2", 10'000, 100, boltzmann_baselines),
      row_of<Boltzmann>("boltzmann", "1300^2", 1'690'000, 1300, boltzmann_baselines),
      row_of<Weather>("weather", "20x40^2", 32'000, 40, weather_baselines),
      row_of<Weather>("weather", "60x300^2", 5'400'000, 300, weather_baselines),
      row_of<Multigrid>("multigrid", "128^2", 1 << 14, 128, multigrid_baselines),
      row_of<Multigrid>("multigrid", "2048^2", 1 << 22, 2048, multigrid_baselines),
  };
  return all;
}

const std::vector<Row>& tiny_simulation_rows() {
  using namespace simulations;
  static const std::vector<Row> all{
      row_of<Euler>("euler", "tiny", 200, 10, euler_baselines),
      row_of<Hydro>("hydro", "tiny", 144, 12, hydro_baselines),
      row_of<Hexahedra>("hexahedra", "tiny", 27, 3, hexahedra_baselines),
      row_of<Boltzmann>("boltzmann", "tiny", 144, 12, boltzmann_baselines),
      row_of<Weather>("weather", "tiny", 400, 10, weather_baselines),
      row_of<Multigrid>("multigrid", "tiny", 256, 16, multigrid_baselines),
  };
  return all;
}

}  // namespace sennit::bench
