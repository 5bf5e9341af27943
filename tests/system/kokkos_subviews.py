"""Seeded random Kokkos loops over subviews that overlap, in every layout. Arithmetic is exact."""

import random

HEAD = """#include <Kokkos_Core.hpp>
#include <cstdio>
using namespace Kokkos;
using U = unsigned;
using Range = std::pair<int, int>;
using Grid = MDRangePolicy<Rank<2>>;
using InOrder = RangePolicy<Serial>;
using Team = TeamPolicy<>::member_type;
template <class V> U hash(const V& v) {
  U h = 0;
  for (size_t k = 0; k < v.span(); ++k) h = h * 31 + v.data()[k];
  return h;
}
"""
ARRAYS = "abcd"
# Each loop writes `o`, which is h by w, or its row or column `line`. It reads `x` and `y`, which
# have a margin of one all round, and are in other arrays than `o`.
ROWS, COLUMNS = "parallel_for(h, [=](int i)", "parallel_for(w, [=](int j)"
CELLS = "parallel_for(Grid({0, 0}, {h, w}), [=](int i, int j)"
OF_OTHERS = [
    CELLS + " { o(i, j) OP VALUE; });",
    "parallel_for(Grid({1, 2}, {h - 1, w}), [=](int i, int j) { o(i, j) OP VALUE; });",
    ROWS + " { for (int j = 0; j < w; ++j) o(i, j) OP VALUE; });",
    COLUMNS + " { for (int i = 1; i < h; ++i) o(i, j) = o(i - 1, j) + VALUE; });",
    "parallel_for(h * w, [=](int k) { const int i = k / w, j = k % w; o(i, j) OP VALUE; });",
    ROWS + " { for (int j = 0; j <= i % w; ++j) o(i, j) OP VALUE; });",
    ROWS + " { const int j = step; o(i, w - 1) OP VALUE; });",
    COLUMNS + " { const int i = 0; line(j) OP VALUE; });",
    ROWS + " { U s = 0; for (int j = 0; j < w; ++j) s += VALUE; o(i, 0) = s; });",
    CELLS + " { atomic_add(&o(VALUE % h, j / 2), 3U); });",
    "parallel_reduce(Grid({0, 0}, {h, w}), [=](int i, int j, U& s) { s += VALUE; }, total);",
    """U r = 0;
       parallel_reduce(h, [=](int i, U& s) { const int j = i % w; s += o(i, j) OP VALUE; }, r);
       seen += r;""",
    """parallel_scan(w, [=](int j, U& s, bool last) {
         const int i = 1;
         if (last) line(j) = s;
         s += VALUE;
       });""",
    """parallel_for(TeamPolicy<>(h, AUTO), [=](const Team& team) {
         const int i = team.league_rank();
         U r = 0;
         parallel_reduce(TeamThreadRange(team, w), [&](int j, U& s) { s += VALUE; }, r);
         parallel_for(TeamThreadRange(team, w), [&](int j) { o(i, j) OP r + j; });
       });""",
    "deep_copy(o, subview(x, Range(1, h + 1), Range(0, w)));",
    "deep_copy(line, seen);",
    "seen += o(h - 1, step); o(0, step) = seen;",
]
# Here, `x` and `y` may overlap `o`.
IN_ORDER = [
    "parallel_for(InOrder(0, h), [=](int i) { for (int j = 0; j < w; ++j) o(i, j) OP VALUE; });",
    "parallel_for(InOrder(0, h * w), [=](int k) { int i = k / w, j = k % w; o(i, j) OP VALUE; });",
    "parallel_for(InOrder(0, w), [=](int j) { const int i = 0; line(j) OP VALUE; });",
]


class Writer:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.n = self.pick(12, 12, 45, 45, 45, 700)
        self.usual_shape = self.shape()

    def pick(self, *choices):
        return self.dice.choice(choices)

    def shape(self):
        return self.pick(self.n - 4, self.n // 2), self.pick(self.n - 4, self.n - 4, 5)

    def window(self, array, margin):
        """A part of an array, or of the same memory taken as its transpose."""
        whole = self.pick(*[array] * 4, f"View<U**, {self.layout()}>({array}.data(), n, n)")
        starts = [self.pick(0, 0, 1, 2, "step") for _ in "hw"]
        ranges = [
            f"Range({at}, {at} + {of} + {margin})" for at, of in zip(starts, "hw", strict=True)
        ]
        return f"subview({whole}, {', '.join(ranges)})"

    def layout(self):
        return self.pick("LayoutRight", "LayoutRight", "LayoutLeft")

    def value(self):
        def term():
            row, column = self.dice.choices([0, 1, 1, 2], k=2)
            element = f"{self.pick('x', 'y')}(i + {row}, j + {column})"
            return self.pick(*[element] * 6, "x(h - i, w - j)", "y(1, j)", "U(i)", "seen")

        return f"({term()} * 3 + {term()} {self.pick('+', '-', '^')} {term()})"

    def step(self):
        if self.dice.random() < 0.08:
            return self.pick("std::swap(a, b);", "fence(); seen += total();", "deep_copy(b, a);")
        written = self.pick(*ARRAYS)
        in_order = self.dice.random() < 0.2
        read = [array for array in ARRAYS if in_order or array != written]
        h, w = self.pick(*[self.usual_shape] * 3, self.shape())
        x, y = (self.window(self.pick(*read), 2) for _ in "xy")
        loop = self.pick(*(IN_ORDER if in_order else OF_OTHERS + OF_OTHERS[:5] * 2))
        loop = loop.replace("OP", self.pick("=", "=", "+=")).replace("VALUE", self.value())
        return (
            f"{{ const int h = {h}, w = {w}; auto o = {self.window(written, 0)};"
            f" auto line = subview(o, {self.pick(0, 'step', 'h - 1')}, ALL);"
            f" auto x = {x}; auto y = {y};\n      {loop} }}"
        )

    def scenario(self, name):
        steps = "\n    ".join(self.step() for _ in range(8))
        return f"""void {name}() {{
  const int n = {self.n};
  View<U**, {self.layout()}> a("a", n, n), b("b", n, n);
  View<U**, {self.layout()}> c("c", n, n), d("d", n, n);
  View<U> total("total");
  U seen = 1;
  parallel_for(Grid({{0, 0}}, {{n, n}}), [=](int i, int j) {{
    a(i, j) = i * 77 + j * j;
    c(i, j) = i ^ j * 5;
  }});
  for (int step = 0; step < 3; ++step) {{
    {steps}
  }}
  fence();
  std::printf("{name} %u %u %u %u %u %u\\n", seen, total(), hash(a), hash(b), hash(c), hash(d));
}}
"""


def random_subviews(seeds):
    scenarios = "".join(Writer(seed).scenario(f"seed_{seed}") for seed in seeds)
    calls = " ".join(f"seed_{seed}();" for seed in seeds)
    return f"{HEAD}{scenarios}int main() {{ initialize(); {calls} finalize(); }}\n"
