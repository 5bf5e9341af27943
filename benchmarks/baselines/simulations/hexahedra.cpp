// A vector of elements gathers once, and adds all its forces straight into the thread's own nodes.
// It relies on elements and nodes being numbered in the same order.
#include "benchmarks/baselines/simulations/by_hand.hpp"
// After the names that it uses.
#include "benchmarks/simulations/hexahedra.hpp"

namespace sennit::bench::simulations {
namespace {

struct HexahedraByHand : Hexahedra {
  explicit HexahedraByHand(Count side) : Hexahedra(side) {
    for (Count k = 0; k < nodes; ++k) x_kick(k) = kick(k) = dt / mass(k);
    for (Count k = 0; k < on_wall.extent(0); ++k) x_kick(on_wall(k)) = 0;
  }

  /// One thread's forces, on the nodes that its elements touch.
  struct Forces {
    Count first = 0, end = 0;
    double *x = nullptr, *y = nullptr, *z = nullptr;
  };

  [[nodiscard]] Corners<Pack> gather_pack(const Vectors& from, Count e) const {
    Corners<Pack> all;
    for (int k = 0; k < 8; ++k) {
      for (int lane = 0; lane < width; ++lane) {
        const int node = node_of(8 * (e + lane) + k);
        all[k].x[lane] = from.x(node), all[k].y[lane] = from.y(node), all[k].z[lane] = from.z(node);
      }
    }
    return all;
  }

  [[gnu::flatten]] void add_forces(Count e, const Forces& to) const {
    const Corners<Pack> at = gather_pack(position, e), normals = corner_normals(at);
    const Pack inverse = 1 / load(&volume(e)), stress = load(&pressure(e)) + load(&viscosity(e));
    Corners<Pack> gradients;
    for (int k = 0; k < 8; ++k) gradients[k] = normals[k] * inverse;
    const Corners<Pack> damping = hourglass_forces(at, gradients, gather_pack(velocity, e));
    for (int k = 0; k < 8; ++k) {
      const Vector<Pack> force = damping[k] + normals[k] * stress;
      for (int lane = 0; lane < width; ++lane) {
        const Count node = node_of(8 * (e + lane) + k) - to.first;
        to.x[node] += force.x[lane], to.y[node] += force.y[lane], to.z[node] += force.z[lane];
      }
    }
  }

  [[gnu::flatten]] void update(Count e) const {
    const Pack next = volume_of(gather_pack(position, e)), change = next - load(&volume(e));
    const Pack q = viscosity_of<Pack>(next, change < 0 ? change * (-1 / dt) : Pack{});
    const Pack heated = load(&energy(e)) - (load(&pressure(e)) + q) * change;
    store(&viscosity(e), q);
    store(&energy(e), heated);
    store(&pressure(e), pressure_of(next, heated));
    store(&volume(e), next);
  }

  [[nodiscard]] Count first_node(Count e) const { return e < elements ? node_of(8 * e) : nodes; }

  /// The count of elements is a multiple of `width`.
  void step_by_hand(bool threaded) {
    region(threaded, [this](Team& team) {
      const Count lo = team.begin(0, elements, width), hi = team.end(0, elements, width);
      const Count first = first_node(lo), end = first_node(hi);
      const Count reach = hi > lo ? max(end, node_of(8 * hi - 1) + Count{1}) : end;
      const Count stride = padded(reach - first);
      double* memory = scratch(3 * stride);
      const Forces own =
          shared[team.self()] = {first, reach, memory, memory + stride, memory + 2 * stride};
      along(0, 3 * stride, [=](Count k) { memory[k] = 0; });
      for (Count e = lo; e < hi; e += width) add_forces(e, own);
      team.barrier();
      for (int earlier = 0; earlier < team.self(); ++earlier) {
        along(first, min(end, shared[earlier].end), [=, other = shared[earlier]](Count k) {
          own.x[k - first] += other.x[k - other.first];
          own.y[k - first] += other.y[k - other.first];
          own.z[k - first] += other.z[k - other.first];
        });
      }
      along(first, end, [=, this](Count k) {
        const Vector<double> v =
            velocity(k) + Vector<double>{own.x[k - first] * x_kick(k), own.y[k - first] * kick(k),
                                         own.z[k - first] * kick(k)};
        velocity.set(k, v);
        position.set(k, position(k) + v * dt);
      });
      team.barrier();
      for (Count e = lo; e < hi; e += width) update(e);
      return 0.0;
    });
  }

  View<double> kick{"kick", nodes}, x_kick{"x kick", nodes};  // the velocity that a unit force adds
  std::array<Forces, Team::max_threads> shared;
};

}  // namespace

std::unique_ptr<Simulation> hexahedra_baselines(Count size) {
  return std::make_unique<SimulationOf<HexahedraByHand>>(size);
}

}  // namespace sennit::bench::simulations
