// The geometry of one trilinear element, for numbers of any type.
#pragma once

#include <array>

namespace sennit::bench::simulations {
namespace {

template <class T>
struct Vector {
  friend Vector operator+(const Vector& a, const Vector& b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
  }
  friend Vector operator-(const Vector& a, const Vector& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
  }
  Vector operator*(const auto& scale) const { return {x * scale, y * scale, z * scale}; }
  [[nodiscard]] T dot(const Vector& b) const { return x * b.x + y * b.y + z * b.z; }
  [[nodiscard]] Vector cross(const Vector& b) const {
    return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x};
  }

  T x{}, y{}, z{};
};

/// Bits 0, 1 and 2 of a corner's number say at which end of x, y and z it is.
template <class T>
using Corners = std::array<Vector<T>, 8>;

/// Anticlockwise, seen from outside.
constexpr std::array<std::array<int, 4>, 6> faces{
    {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4}, {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}}};

/// The four patterns of motion that change no face's area to first order.
constexpr std::array<std::array<double, 8>, 4> hourglass_modes{{{1, -1, -1, 1, 1, -1, -1, 1},
                                                                {1, -1, 1, -1, -1, 1, -1, 1},
                                                                {1, 1, -1, -1, -1, -1, 1, 1},
                                                                {1, -1, -1, 1, -1, 1, 1, -1}}};

/// Twice the face's area, along its outward normal.
template <class T>
Vector<T> face_normal(const Corners<T>& at, int face) {
  const auto& [a, b, c, d] = faces[face];
  return (at[c] - at[a]).cross(at[d] - at[b]);
}

/// Each corner's quarter of the faces that meet there.
template <class T>
Corners<T> corner_normals(const Corners<T>& at) {
  std::array<Vector<T>, 6> quarter;
  for (int face = 0; face < 6; ++face) quarter[face] = face_normal(at, face) * 0.125;
  Corners<T> normals;
  for (int k = 0; k < 8; ++k)
    normals[k] = quarter[k & 1] + quarter[2 + (k >> 1 & 1)] + quarter[4 + (k >> 2)];
  return normals;
}

/// By the divergence theorem, which is exact for bilinear faces.
template <class T>
T volume_of(const Corners<T>& at) {
  T sum{};
  for (int face = 0; face < 6; ++face) {
    const auto& [a, b, c, d] = faces[face];
    sum += (at[a] + at[b] + at[c] + at[d] - at[0] * 4.0).dot(face_normal(at, face));
  }
  return sum * (1.0 / 24);
}

/// Flanagan and Belytschko's viscous forces, which damp those patterns and leave any linear flow
/// alone. `gradients` are the corner normals over the volume.
template <class T>
Corners<T> hourglass_forces(const Corners<T>& at, const Corners<T>& gradients,
                            const Corners<T>& velocities) {
  constexpr double damping = 0.01;
  Corners<T> forces;
  for (const auto& mode : hourglass_modes) {
    Vector<T> warp, rate;
    for (int k = 0; k < 8; ++k) warp = warp + at[k] * mode[k];
    std::array<T, 8> shape{};
    for (int k = 0; k < 8; ++k) {
      shape[k] = mode[k] - gradients[k].dot(warp);
      rate = rate + velocities[k] * shape[k];
    }
    rate = rate * damping;
    for (int k = 0; k < 8; ++k) forces[k] = forces[k] - rate * shape[k];
  }
  return forces;
}

}  // namespace
}  // namespace sennit::bench::simulations
