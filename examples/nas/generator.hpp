// The NAS benchmarks' random numbers: x becomes 5^13 x, modulo 2^46.
#pragma once

#include <cstdint>
#include <sennit/sennit.hpp>

namespace nas {

using namespace sennit;

enum class Class : std::uint8_t { S, W, A };

constexpr std::uint64_t multiplier = 1220703125;
constexpr std::uint64_t usual_seed = 314159265;

/// `Word` is std::uint64_t on the host, and a Val of that in a loop body.
template <class Word>
struct Generator {
  Word x;

  auto next() {
    x = x * multiplier & ((std::uint64_t{1} << 46) - 1);
    return cast<double>(x) * 0x1p-46;
  }
};

/// As it stands after `draws` draws.
inline Generator<Val<std::uint64_t>> generator_after(std::uint64_t seed, Index draws) {
  Val<std::uint64_t> x = seed, power = multiplier;
  while_([&] { return draws > 0; },
         [&] {
           if_(draws & 1, [&] { x *= power; });
           power *= power;
           draws >>= 1;
         });
  return {x};
}

}  // namespace nas
