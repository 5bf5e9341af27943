// Lagrangian hydrodynamics of a ringing block that lies against a wall. Its hexahedra are treated
// as an unstructured mesh: elements gather from their nodes, and nodes sum over their corners.
#pragma once

#include "benchmarks/simulations/fields.hpp"
#include "benchmarks/simulations/hexahedron.hpp"

namespace sennit::bench::simulations {
namespace {

/// An array of vectors, as three arrays.
struct Vectors {
  Vectors(const std::array<const char*, 3>& labels, Count n)
      : x(labels[0], n), y(labels[1], n), z(labels[2], n) {}

  Vector<Real> operator()(const Index& k) const { return {x(k), y(k), z(k)}; }
  void set(const Index& k, const Vector<Real>& to) const { x(k) = to.x, y(k) = to.y, z(k) = to.z; }

  // For an array with eight items for each element.
  [[nodiscard]] Corners<Real> corners(const Index& e) const {
    Corners<Real> all;
    for (int k = 0; k < 8; ++k) all[k] = (*this)(8 * e + k);
    return all;
  }
  void set_corners(const Index& e, const Corners<Real>& all, const Real& scale) const {
    for (int k = 0; k < 8; ++k) set(8 * e + k, all[k] * scale);
  }

  View<double> x, y, z;
};

struct Hexahedra : Conserving {
  static constexpr double dt = 0.2;

  explicit Hexahedra(Count side) : n(side) {
    const Count m = n + 1;
    parallel_for("nodes of elements", elements, [=, this](Index e) {
      const Index first = (e / (n * n) * m + e / n % n) * m + e % n;
      for (int k = 0; k < 8; ++k)
        node_of(8 * e + k) = cast<int>(first + (((k >> 2) * m + (k >> 1 & 1)) * m + (k & 1)));
    });
    parallel_for("corners of nodes", nodes, [=, this](Index node) {
      Index count = 0;
      for (int k = 0; k < 8; ++k) {
        const Index x = node % m - (k & 1), y = node / m % m - (k >> 1 & 1);
        const Index z = node / (m * m) - (k >> 2);
        const Index margin = min(min(x, min(y, z)), n - 1 - max(x, max(y, z)));
        if_(margin >= 0, [&] {
          corner_of(8 * node + count) = cast<int>(8 * ((z * n + y) * n + x) + k);
          count += 1;
        });
      }
      corner_count(node) = cast<int>(count);
      mass(node) = cast<double>(count) / 8;
    });
    parallel_for("wall", m * m, [=, this](Index k) { on_wall(k) = cast<int>(k * m); });
  }

  void reset() const {
    const Count m = n + 1;
    parallel_for("initial nodes", nodes, [=, this](Index k) {
      const Vector<Real> at{cast<double>(k % m), cast<double>(k / m % m),
                            cast<double>(k / (m * m))};
      position.set(k, at);
      velocity.set(k, {0.05 * sin(0.7 * at.x), 0.05 * cos(0.5 * at.y) + 0.01 * jitter(k) + 0.05,
                       0.04 * sin(0.6 * at.z) + 0.01 * jitter(3 * k)});
    });
    parallel_for("initial elements", elements, [=, this](Index e) {
      volume(e) = 1;
      energy(e) = 0.01 * jitter(e);
      pressure(e) = pressure_of<Real>(volume(e), energy(e));
      viscosity(e) = 0;
    });
  }

  template <class T>
  static T pressure_of(const T& v, const T& e) {
    return (1 + 0.4 * e) / v - 1;
  }
  /// `rate` is that of compression, or else 0.
  template <class T>
  static T viscosity_of(const T& v, const T& rate) {
    return (0.1 + 2 * rate) * rate / v;
  }

  [[nodiscard]] Corners<Real> gather(const Vectors& from, const Index& e) const {
    Corners<Real> all;
    for (int k = 0; k < 8; ++k) all[k] = from(node_of(8 * e + k));
    return all;
  }

  void add_at_nodes(const Vectors& by_corner, const Vectors& force) const {
    parallel_for("sum at nodes", nodes, [=, this](Index node) {
      Vector<Real> sum = force(node);
      for (const Index k : serial(0, corner_count(node)))
        sum = sum + by_corner(corner_of(8 * node + k));
      force.set(node, sum);
    });
  }

  void add_stress(const Vectors& force) const {
    const View<double> stress("stress", elements);
    const Vectors by_corner({"stress x", "stress y", "stress z"}, 8 * elements);
    parallel_for("stress", elements,
                 [=, this](Index e) { stress(e) = pressure(e) + viscosity(e); });
    parallel_for("integrate stress", elements, [=, this](Index e) {
      by_corner.set_corners(e, corner_normals(gather(position, e)), stress(e));
    });
    add_at_nodes(by_corner, force);
  }

  void add_hourglass_control(const Vectors& force) const {
    const Vectors at({"corner x", "corner y", "corner z"}, 8 * elements);
    const Vectors gradients({"gradient x", "gradient y", "gradient z"}, 8 * elements);
    const Vectors by_corner({"hourglass x", "hourglass y", "hourglass z"}, 8 * elements);
    parallel_for("gradients", elements, [=, this](Index e) {
      const Corners<Real> corners = gather(position, e);
      at.set_corners(e, corners, 1);
      gradients.set_corners(e, corner_normals(corners), 1 / volume(e));
    });
    parallel_for("hourglass", elements, [=, this](Index e) {
      by_corner.set_corners(
          e, hourglass_forces(at.corners(e), gradients.corners(e), gather(velocity, e)), 1);
    });
    add_at_nodes(by_corner, force);
  }

  void move_nodes() const {
    const Vectors force({"fx", "fy", "fz"}, nodes), acceleration({"ax", "ay", "az"}, nodes);
    parallel_for("zero forces", nodes, [=](Index k) { force.set(k, {}); });
    add_stress(force);
    add_hourglass_control(force);
    parallel_for("acceleration", nodes,
                 [=, this](Index k) { acceleration.set(k, force(k) * (1 / mass(k))); });
    parallel_for("wall", on_wall.extent(0), [=, this](Index k) { acceleration.x(on_wall(k)) = 0; });
    parallel_for("velocity", nodes,
                 [=, this](Index k) { velocity.set(k, velocity(k) + acceleration(k) * dt); });
    parallel_for("position", nodes,
                 [=, this](Index k) { position.set(k, position(k) + velocity(k) * dt); });
  }

  void update_elements() const {
    const View<double> next("new volume", elements), change("change", elements);
    parallel_for("volume", elements, [=, this](Index e) {
      next(e) = volume_of(gather(position, e));
      change(e) = next(e) - volume(e);
    });
    parallel_for("viscosity", elements, [=, this](Index e) {
      viscosity(e) = viscosity_of<Real>(next(e), max(change(e) * (-1 / dt), 0.0));
    });
    parallel_for("energy", elements,
                 [=, this](Index e) { energy(e) -= (pressure(e) + viscosity(e)) * change(e); });
    parallel_for("pressure", elements,
                 [=, this](Index e) { pressure(e) = pressure_of<Real>(next(e), energy(e)); });
    parallel_for("keep volume", elements, [=, this](Index e) { volume(e) = next(e); });
  }

  void step() const {
    move_nodes();
    update_elements();
  }

  /// The momentum along the wall.
  [[nodiscard]] double diagnostic() const {
    return total({{0, 0}, {1, nodes}},
                 [this](const Index&, const Index& k) { return mass(k) * velocity.y(k); });
  }
  [[nodiscard]] std::vector<double> checksums() const {
    std::vector<double> sums;
    for (const View<double>* a : {&velocity.x, &velocity.y, &velocity.z, &energy, &pressure}) {
      sums.push_back(checksum({{0, 0}, {1, a->extent(0)}},
                              [a](const Index&, const Index& k) -> Real { return (*a)(k); }));
    }
    return sums;
  }

  Count n, elements = n * n * n, nodes = (n + 1) * (n + 1) * (n + 1);
  View<int> node_of{"node of", 8 * elements}, on_wall{"on wall", (n + 1) * (n + 1)};
  View<int> corner_of{"corner of", 8 * nodes}, corner_count{"corner count", nodes};
  Vectors position{{"x", "y", "z"}, nodes}, velocity{{"vx", "vy", "vz"}, nodes};
  View<double> mass{"mass", nodes}, volume{"volume", elements}, energy{"energy", elements};
  View<double> pressure{"pressure", elements}, viscosity{"viscosity", elements};
};

}  // namespace
}  // namespace sennit::bench::simulations
