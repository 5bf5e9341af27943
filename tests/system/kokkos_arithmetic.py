"""Seeded random Kokkos loops that mix every type of number, at the ends of their ranges.

Clang rewrites such arithmetic as intrinsics and narrower types, which Sennit has to translate. No
operation is undefined, and all are exact if products are not contracted.
"""

import random

INTEGERS = [
    "int8_t",
    "uint8_t",
    "int16_t",
    "uint16_t",
    "int32_t",
    "uint32_t",
    "int64_t",
    "uint64_t",
]
TYPES = [*INTEGERS, "float", "double"]
HEAD = """#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <random>
#define INLINE __attribute__((always_inline)) inline
constexpr int n = 403;
template <class T> using Wide = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
template <class T> using Limits = std::numeric_limits<T>;
template <class T> INLINE T divisor(T a) { return a == 0 || a == T(-1) ? T(3) : a; }
template <class T> INLINE T whole(double a) {
  return a > Limits<T>::min() * 0.9 - 0.5 && a < Limits<T>::max() * 0.9 ? T(a) : T(1);
}
template <class T> Kokkos::View<T*> values(unsigned seed) {
  const T most = Limits<T>::max(), least = Limits<T>::lowest();
  const T ends[] = {most, least, T(most - 1), T(most / 2), T(0), T(-T(0)), T(1), T(-1),
                    Limits<T>::infinity(), Limits<T>::quiet_NaN(), Limits<T>::denorm_min()};
  std::mt19937_64 dice(seed);
  Kokkos::View<T*> made("values", n);
  for (int i = 0; i < n; ++i) {
    const T ordinary[] = {ends[dice() % 11], T(int64_t(dice()) >> dice() % 64),
                          T(T(int(dice() % 41) - 20) / (Limits<T>::is_integer ? 1 : 4))};
    made(i) = ordinary[dice() % 3];
  }
  return made;
}
template <class T> void show(const char* name, const Kokkos::View<T*>& out) {
  uint64_t hash = 0;
  for (int i = 0; i < n; ++i) {
    uint64_t bits = out(i) == out(i) ? 0 : 12345;  // all NaNs are alike
    if (out(i) == out(i)) std::memcpy(&bits, &out(i), sizeof(T));
    hash = (hash ^ hash >> 31) * 1099511628211 + bits;
  }
  std::printf("%s %llx\\n", name, static_cast<unsigned long long>(hash));
}
"""
# {a}, {b} and {c} are of the type T, as the result is. {p} is a condition, and {w} is T's width.
OF_ANY = [
    "{p} ? {a} : {b}", "std::min({a}, {b})", "std::max({a}, {b})", "{a} < {b} ? {a} : {b}",
    "std::min(std::max({a}, T(2)), T(100))", "({a} > 0) - ({a} < 0)", "{p}",
]  # fmt: skip
OF_INTEGERS = [
    "W({a}) + W({b})", "W({a}) - W({b})", "W({a}) * W({b})", "-W({a})", "~{a}", "{a} & {b}",
    "{a} | {b}", "{a} ^ {b}", "{a} / divisor({b})", "{a} % divisor({b})", "{a} / 7", "{a} % 10",
    "{a} / 4", "{a} % 8", "{a} >> ({b} & ({w} - 1))", "W({a}) << ({b} & ({w} - 1))", "{a} >> 3",
    "{a} >> ({w} - 1)", "W({a}) << 5 | W({a}) >> ({w} - 5)", "W({a}) << 3 | W({b}) >> ({w} - 3)",
    "{a} < 0 ? -W({a}) : W({a})", "{a} > {b} ? W({a}) - W({b}) : 0", "{a} & (W({a}) - 1)",
    "{a} > {b} ? W({a}) - W({b}) : W({b}) - W({a})", "T(W({a}) + W({b})) < {a} ? T(-1) : {c}",
    "T(W({a}) + W({b})) < {a} ? T(-1) : T(W({a}) + W({b}))", "(int64_t({a}) >> 1) + ({b} & 1)",
    "std::min<int64_t>(std::max<int64_t>(int64_t(int16_t({a})) + int16_t({b}), -32768), 32767)",
    "__builtin_popcountll({a})", "{a} ? __builtin_clzll({a}) : 64", "__builtin_bswap32({a})",
    "{a} ? __builtin_ctzll({a}) : 64", "uint64_t(uint32_t({a})) * uint32_t({b}) >> 32",
]  # fmt: skip
OF_FLOATS = [
    "{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} / {b}", "{a} * {b} + {c}", "-{a}", "{a} / 3",
    "{a} / 4", "{a} + 0", "0 - {a}", "{a} * 0.1", "std::abs({a})", "std::sqrt(std::abs({a}))",
    "std::floor({a})", "std::ceil({a})", "std::trunc({a})", "std::round({a})", "std::rint({a})",
    "std::fma({a}, {b}, {c})", "std::copysign({a}, {b} == {b} ? {b} : T(1))",
    "std::fmax({a}, T(0.5))", "std::fmin(std::abs({a}), std::abs({b}))", "{a} < 0 ? -{a} : {a}",
]  # fmt: skip


class Writer:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.types = self.dice.sample(TYPES, self.dice.randint(1, 3))

    def condition(self, depth):
        kind = self.dice.choice(self.types)
        a, b = self.number(kind, depth), self.number(self.dice.choice([kind, *self.types]), depth)
        tests = [f"{a} {op} {b}" for op in ("<", "<=", "==", "!=", ">")]
        tests += [f"!({a} >= {b})", f"{a} > 3 && {b} < 90", f"{a} < 0 || {b} < 0", "i % 3 == 1"]
        tests += [f"std::{name}(double({a}))" for name in ("isnan", "isinf", "isfinite")]
        return f"({self.dice.choice(tests)})"

    def number(self, kind, depth):
        chance = self.dice.random()
        if depth == 0:
            leaves = [
                *[f"of_{kind}(i)"] * 5,
                f"of_{kind}(n - 1 - i)",
                f"one_{kind}",
                "i",
                "5",
                "-2",
            ]
            return f"{kind}({self.dice.choice(leaves)})"
        if chance < 0.25:
            source = self.dice.choice(self.types)
            needs_range = kind in INTEGERS and source not in INTEGERS
            return f"{f'whole<{kind}>' if needs_range else kind}({self.number(source, depth - 1)})"
        text = self.dice.choice(OF_ANY + (OF_INTEGERS if kind in INTEGERS else OF_FLOATS))
        text = text.replace("T(", f"{kind}(").replace("W(", f"Wide<{kind}>(")
        a, b, c = (self.number(kind, self.dice.randrange(depth)) for _ in range(3))
        p = self.condition(depth - 1) if "{p}" in text else ""
        return f"{kind}({text.format(a=a, b=b, c=c, p=p, w=f'8 * int(sizeof({kind}))')})"

    def loop(self, name):
        kind = self.dice.choice(self.types)
        body = f"out(i) = {self.number(kind, 3)};"
        return f"""  {{
    Kokkos::View<{kind}*> out("out", n);
    Kokkos::parallel_for(n, [=](int i) {{ {body} }});
    show("{name}", out);
  }}
"""


def random_arithmetic(seeds):
    inputs = "".join(
        f"  const auto of_{of} = values<{of}>({k});\n"
        f"  const {of} one_{of} = of_{of}({seeds[0] % 99});\n"
        for k, of in enumerate(TYPES)
    )
    loops = "".join(Writer(seed).loop(f"seed {seed}") for seed in seeds)
    main = "int main() { Kokkos::initialize(); loops(); Kokkos::finalize(); }\n"
    return f"{HEAD}void loops() {{\n{inputs}{loops}}}\n{main}"
