// Whole time steps, for `sennit bench apps`. Each source in this folder is compiled twice: after
// <sennit/sennit.hpp>, and after baselines/openmp.hpp, which makes the same names OpenMP loops.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

namespace sennit::bench::simulations {

using Count = std::int64_t;

class Simulation {
 public:
  virtual ~Simulation() = default;

  virtual void reset() = 0;
  virtual void step() = 0;
  virtual void step_by_hand(bool threaded) = 0;
  [[nodiscard]] virtual std::vector<double> checksums() const = 0;
  /// A quantity that the mathematics says something about, and whether a step kept to that.
  [[nodiscard]] virtual double diagnostic() const = 0;
  [[nodiscard]] virtual bool is_right(double before, double after) const = 0;
};

/// The base of a model whose diagnostic is conserved, up to rounding.
struct Conserving {
  static bool is_right(double before, double after) {
    return std::abs(after - before) <= 1e-11 * std::abs(before);
  }
};

template <class Model>
class SimulationOf final : public Simulation {
 public:
  explicit SimulationOf(Count size) : model_(size) {}

  void reset() override { model_.reset(); }
  void step() override { model_.step(); }
  void step_by_hand([[maybe_unused]] bool threaded) override {
    if constexpr (requires { model_.step_by_hand(threaded); }) model_.step_by_hand(threaded);
  }
  [[nodiscard]] std::vector<double> checksums() const override { return model_.checksums(); }
  [[nodiscard]] double diagnostic() const override { return model_.diagnostic(); }
  [[nodiscard]] bool is_right(double before, double after) const override {
    return Model::is_right(before, after);
  }

 private:
  Model model_;
};

/// For the baselines' arrays. It starts as zeros, and the same label and size give the same memory
/// again, so that a step allocates nothing.
void* memory_for(const char* label, Count bytes);

// In OpenMP, and by hand.
std::unique_ptr<Simulation> euler_baselines(Count size);
std::unique_ptr<Simulation> hydro_baselines(Count size);
std::unique_ptr<Simulation> hexahedra_baselines(Count size);
std::unique_ptr<Simulation> boltzmann_baselines(Count size);
std::unique_ptr<Simulation> weather_baselines(Count size);
std::unique_ptr<Simulation> multigrid_baselines(Count size);

}  // namespace sennit::bench::simulations
