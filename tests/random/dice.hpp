#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + below(most - least + 1);
  }
  bool one_in(int n) { return below(n) == 0; }
  double real() { return static_cast<double>(between(-2000, 2000)) / 997; }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(std::ssize(options))];
  }
  template <class List>
  auto& from(List& options) {
    return options[below(std::ssize(options))];
  }

 private:
  std::mt19937_64 engine_;
};

/// Knobs for all kernels, and for some on their own.
inline std::string random_config(Dice& dice) {
  std::string config;
  for (const std::string site : {" ", " k0.", " k1.", " k2.", " k3.", " k5."}) {
    const auto maybe = [&](const char* knob, std::int64_t value) {
      if (dice.one_in(site == " " ? 2 : 4)) config += site + knob + "=" + std::to_string(value);
    };
    maybe("cut", site == " " ? 0 : 1);
    maybe("inline", dice.pick({0, 1, 1}));
    maybe("reshape", dice.pick({0, 1, 1}));
    maybe("rotate", dice.pick({0, 1, 1}));
    maybe("lanes", dice.pick({1, 2, 4, 8, 16}));
    maybe("streaming", dice.pick({0, 1, 1}));
    maybe("prefetch", dice.below(2));
    maybe("threads", dice.between(1, 5));
    maybe("grain", dice.pick({1, 4, 64}));
    maybe("block", dice.pick({32, 64, 128}));
    maybe("items", dice.pick({1, 2, 4, 8}));
    if (dice.one_in(3)) config += site + "trigger=" + dice.pick({"exit", "early", "late"});
  }
  return config;
}
