"""Seeded random Kokkos programs: loops, and host code that looks at their arrays or changes them.

All arithmetic is on unsigned integers, or on floats that hold small integers, so it is exact.
"""

import random

HEAD = """#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>
using U = unsigned;
using Byte = unsigned char;
constexpr int width = 24, n = 20 * width;
template <class T> U hash(const T* p) {
  U h = 0;
  for (int k = 0; k < n; ++k) h = h * 31 + U(p[k]);
  return h;
}
"""
TYPES = {"a": "U", "b": "U", "c": "double", "d": "Byte", "p": "U", "q": "float"}


class Writer:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.count = 0

    def pick(self, *choices):
        return self.dice.choice(choices)

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def element(self, names, depth):
        """Of an array that the loop does not write, unless its iterations may collide."""
        array = self.pick(*self.readable)
        index = self.pick(
            "i",
            "i",
            "n - 1 - i",
            "i > 0 ? i - 1 : 0",
            f"(i + {self.dice.randrange(40)}) % n",
            "i / width * width + (width - 1 - i % width)",
            str(self.dice.randrange(480)),
            "step",
            None,
        )
        return f"U({array}[{index or f'{self.value(names, depth - 1)} % n'}])"

    def value(self, names, depth=2):
        kind = self.dice.randrange(10 if depth > 0 else 3)
        if kind < 2:
            return self.pick(*names)
        if kind == 2:
            return self.pick("U(i)", "scale", "U(step)", f"{self.dice.randrange(9)}U")
        if kind < 6:
            return self.element(names, depth)
        a, b = self.value(names, depth - 1), self.value(names, depth - 1)
        return self.pick(
            f"({a} + {b})",
            f"({a} - {b})",
            f"({a} * {b})",
            f"({a} ^ {b} >> 3)",
            f"({a} / ({b} | 1))",
            f"U(int({a}) % 7)",
            f"U(short({a}) >> 2)",
            f"std::min<U>({a}, {b})",
            f"({self.test(names, 0)} ? {a} : {b})",
        )

    def test(self, names, depth=1):
        if depth > 0 and self.dice.random() < 0.4:
            return f"({self.test(names, 0)} {self.pick('&&', '||')} {self.test(names, 0)})"
        a, b = self.value(names, depth), self.value(names, depth)
        return self.pick(
            f"{a} < {b}", f"{a} % 3 == 0", "i % width > 2", "step == 1", f"int({a}) > 9"
        )

    def store(self, array, value):
        return f"{array}[i] = {TYPES[array]}({value} % 251);"

    def statements(self, names, depth, in_loop=False):
        return " ".join(self.statement(names, depth, in_loop) for _ in range(self.pick(1, 2, 3)))

    def statement(self, names, depth, in_loop):
        kind = self.dice.randrange(11 if depth > 0 else 5)
        inner = lambda more=(), loop=in_loop: self.statements([*names, *more], depth - 1, loop)  # noqa: E731
        k = self.fresh()
        if kind < 2:
            return f"{self.pick('x', 'y')} {self.pick('=', '+=', '^=')} {self.value(names)};"
        if kind == 2:
            return self.store(self.pick(*self.written), self.value(names))
        if kind == 3:
            return f"t[{self.value(names, 1)} % 4] += {self.value(names, 1)}; x += t[y % 4];"
        if kind == 4:
            exits = ("break", "continue", "goto end") if in_loop else ("goto end",)
            return f"if ({self.test(names)}) {self.pick(*exits)};"
        if kind < 7:
            return f"if ({self.test(names)}) {{ {inner()} }}" + self.pick(
                "", f" else {{ {inner()} }}"
            )
        if kind == 7:
            cases = f"case 0: {{ {inner()} }} case 1: {{ {inner()} }} break; case 3: y++;"
            return f"switch ({self.value(names, 1)} % 5) {{ {cases} }}"
        bound = f"const int {k}n = {self.pick('3', 'step + 17', f'{self.value(names, 1)} % 6')};"
        header = self.pick(
            f"int {k} = 0; {k} < {k}n; ++{k}",
            f"int {k} = {k}n; {k} >= 0; {k} -= 2",
            f"size_t {k} = 1; {k} <= size_t({k}n); {k}++",
            f"U {k} = {k}n; {k} > 0; --{k}",
            f"long {k} = 1; {k} < {k}n; {k} *= 2",
        )
        return f"{{ {bound} for ({header}) {{ {inner([f'U({k})'], True)} }} }}"

    def body(self, may_collide):
        self.written = self.dice.sample(list(TYPES), self.pick(1, 2))
        self.readable = [name for name in TYPES if may_collide or name not in self.written]
        start = f"U x = U({self.written[0]}[i]), y = 1, t[4] = {{}};"
        middle = self.statements(["x", "y"], self.pick(0, 1, 2, 3))
        return f"{start} {{ {middle} }} end: {self.store(self.written[-1], '(x + y)')}"

    def loop(self):
        kind = self.dice.randrange(10)
        policy = self.pick("n", "n", "n", "Kokkos::RangePolicy<>(width, n - 3)")
        capture = self.pick("[=]", "[=]", "[&]")
        index = self.pick("int", "int", "long", "size_t", "U")
        body = self.body(kind == 0)
        if kind == 0:
            serial = "Kokkos::RangePolicy<Kokkos::Serial>(0, n)"
            return f"Kokkos::parallel_for({serial}, {capture}({index} i) {{ {body} }});"
        if kind == 1:
            grid = "Kokkos::MDRangePolicy<Kokkos::Rank<2>>({1, 1}, {19, width})"
            head = f"{capture}(int row, int column) {{ const {index} i = row * width + column;"
            return f"Kokkos::parallel_for({grid}, {head} {body} }});"
        if kind == 2:
            update, result = self.pick(
                ("s += x;", "r"),
                ("if (x > s) s = x;", "Kokkos::Max<U>(r)"),
                ("s |= y;", "Kokkos::BOr<U>(r)"),
            )
            call = f"Kokkos::parallel_reduce({policy}, {capture}({index} i, U& s)"
            call += f" {{ {body} {update} }}"
            return f"{{ U r = 0; {call}, {result}); seen += r; }}"
        if kind == 3:
            to, source = self.dice.sample(list(TYPES), 2)
            scan = f"s += U({source}[i]); if (last) {self.store(to, 's')}"
            head = f"{capture}({index} i, U& s, bool last)"
            return f"Kokkos::parallel_scan({policy}, {head} {{ {scan} }});"
        return f"Kokkos::parallel_for({policy}, {capture}({index} i) {{ {body} }});"

    def host(self):
        array, place = self.pick(*TYPES), self.dice.randrange(480)
        return self.pick(
            f"seen += U({array}[{place}]);",
            f"{array}[{place}] = seen % 100;",
            f"seen += hash(&{array}[0]);",
            f"for (int k = step; k < n; k += 7) {array}[k] = k % 50;",
            "scale += 3;",
            "Kokkos::fence();",
            "std::swap(a, b);",
            "Kokkos::deep_copy(a, b);",
            f"Kokkos::deep_copy({self.pick(*'abcd')}, {self.pick(0, 5)});",
            'b = Kokkos::View<U*>("b", n);',
            "std::memcpy(p, a.data(), n * sizeof(U));",
            "delete[] q; q = new float[n]();",
            "Kokkos::resize(c, n + step + 1);",
        )

    def scenario(self, name):
        steps = [self.loop() if self.dice.random() < 0.6 else self.host() for _ in range(12)]
        views = " ".join(f'Kokkos::View<{TYPES[v]}*> {v}("{v}", n);' for v in "abcd")
        hashes = ", ".join(f"hash(&{array}[0])" for array in TYPES)
        lines = "\n    ".join(steps)
        return f"""void {name}() {{
  {views}
  std::vector<U> own(n);
  U* p = own.data();
  float* q = new float[n]();
  U seen = 0, scale = 2;
  Kokkos::parallel_for(n, [=](int i) {{ a[i] = i * 7 % 101; c[i] = i % 13; p[i] = i * i % 61; }});
  for (int step = 0; step < 3; ++step) {{
    {lines}
  }}
  std::printf("{name} %u{" %u" * len(TYPES)}\\n", seen, {hashes});
  delete[] q;
}}
"""


def random_program(seeds):
    scenarios = "".join(Writer(seed).scenario(f"seed_{seed}") for seed in seeds)
    calls = " ".join(f"seed_{seed}();" for seed in seeds)
    return f"{HEAD}{scenarios}int main() {{ Kokkos::initialize(); {calls} Kokkos::finalize(); }}\n"
