#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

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
