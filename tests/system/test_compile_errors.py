"""Misuse that the compiler can see must fail to compile, naming the right spelling."""

import subprocess

import pytest
from helpers import ROOT, cmake_setting

PROGRAM = """
#include <algorithm>
#include <cstdio>
#include <sennit/sennit.hpp>
#include <vector>
using namespace sennit;
void test(View<double> x, View<const double> fixed, Scalar<double> s, Variable<double> v) { %s; }
"""


def loop(body):
    return f'parallel_for("l", 4, [=](Index i) {{ {body}; }})'


def reduction(parameters, reducer="Sum<double>{}"):
    return f'parallel_reduce("r", 4, {reducer}, [=]({parameters}) {{ sum += x(i); }})'


PAIR = "std::tuple{Sum<double>{}, Sum<int>{}}"
MISUSES = [
    (loop("if (x(i) > 0) x(i) = 1"), "write if_(cond, lambda)"),
    (loop("x(i) = x(i) > 0 ? 1 : 2"), "select(cond, a, b)"),
    (loop("x(i) = std::min(x(i), x(i + 1))"), "sennit's min and max"),
    (loop("double sum = 0; sum += x(i)"), "declare the variable as Val<T>"),
    (loop("x(i) = static_cast<float>(i)"), "cast<T>(v)"),
    ('parallel_for("l", 4, [=](int i) { x(i) = 1; })', "Val<T> or Index"),
    (loop("x(i) = i < 3 && x(i) > 0"), "and_then(a, lambda)"),
    (loop("x(i) = true || x(i) > 0"), "or_else(a, lambda)"),
    (loop("while_(i < 3, [&] { ++i; })"), "both parts of while_ are lambdas"),
    (loop("const Val<double>* pair = &x(i); x(i) = pair[1]"), "cannot be indexed"),
    (loop("auto pair = &fixed(i); x(i) = pair[1]"), "cannot be indexed"),
    (loop("Local<double, 2> a; x(i) = *(&a(0) + 1)"), "cannot be indexed"),
    (loop("x(i, i) = 1"), "one index for each dimension"),
    (loop("x(x(i)) = 1"), "an index is an integer"),
    (reduction("Index i, Val<double> sum"), "write Val<T>& or auto&"),
    (reduction("Index i, auto sum"), "write Val<T>& or auto&"),
    (reduction("auto i, auto&, auto sum", PAIR), "write Val<T>& or auto&"),
    (reduction("Index i, Val<double> sum, Val<int>", PAIR), "write Val<T>& or auto&"),
    (reduction("Index i, Val<float>& sum"), "a Val<T>& for each reducer"),
    ("if (s > 0) fence()", "read it with get()"),
    ("v = 1.0", "write variable.set(value)"),
    ('parallel_scan("s", 4, Sum<int>{}, [](Index, Val<int>&) {})', "Val<T>& partial, bool final"),
    ('parallel_scan("s", 4, MinLoc<int>{}, [](Index, auto&, bool) {})', "a scan takes Sum"),
    (loop("parallel_for(inner(3), [=](Index) mutable {})"), "capture with [&]"),
    ("wrap(std::vector<int>(3))", "about to be destroyed"),
    (reduction("std::int64_t i, double sum"), "write T& or auto&"),
    (reduction("std::int64_t i, auto sum"), "write T& or auto&"),
    (reduction("std::int64_t i, float& sum"), "a T& for each reducer"),
    ('parallel_scan("s", 4, Sum<int>{}, [](std::int64_t, int, bool) {})', "write T& or auto&"),
    ('parallel_for("l", 4, [x](std::int64_t) mutable {})', "a plain body is not mutable"),
    ('parallel_for("l", 4, [=](std::int64_t i) { x(i) = i ? x(i) : 0; })', "Dual<double"),
    ("struct P { int a; }; View<P> p; " + loop("p(i).a = 1"), "needs a plain body"),
    ("View<std::string> names", "trivially copyable struct"),
]


def compile_with(compiler, statement):
    return subprocess.run(
        [*compiler, "-fsyntax-only", "-x", "c++", "-"],
        input=PROGRAM % statement,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module", params=[cmake_setting("CMAKE_CXX_COMPILER"), "clang++-19"])
def compiler(request, tmp_path_factory):
    """With the headers precompiled, which is most of the time."""
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]
    command = [request.param, *flags, "-I", ROOT / "include"]
    header = tmp_path_factory.mktemp("header") / "all.hpp"
    header.write_text("#include <sennit/sennit.hpp>\n")
    subprocess.run([*command, "-x", "c++-header", header, "-o", f"{header}.gch"], check=True)
    return [*command, "-include", header]


def test_the_right_spellings_compile(compiler):
    right = [
        loop("if_((x(i) > 0) & (i < 3), [&] { x(i) = min(fixed(i), s() * v()); })"),
        loop("auto p = &x(i); Val<double> a[2], *b = a; *p = modf(b[1], &x(0))"),
        reduction("Index i, Val<double>& sum"),
        reduction("const auto& i, auto&& sum"),
        reduction("auto i, auto&, auto& sum", PAIR),
        'parallel_for("l", 4, [=](std::int64_t i) { std::printf("%g", double{x(i)}); })',
        'int (*say)(const char*, ...) = std::printf; say("%g", s.get())',
    ]
    result = compile_with(compiler, ";".join(right))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("statement", "advice"), MISUSES)
def test_misuse(compiler, statement, advice):
    errors = [
        line for line in compile_with(compiler, statement).stderr.split("\n") if "error" in line
    ]
    assert any(advice in line for line in errors), errors


@pytest.mark.parametrize(
    "statement",
    [
        'parallel_for("l", 4, [=](std::int64_t i) { std::printf("%g", x(i)); })',
        'parallel_for("l", 4, [=](std::int64_t i) { dprintf(1, "%d %g", 1, x(i) * 2); })',
        loop('fprintf(stderr, "%g", x(i))'),
        'char text[9]; ::snprintf(text, 9, "%g", s)',
    ],
)
def test_printf_is_not_given_an_object_for_a_number(compiler, statement):
    result = compile_with([*compiler, "-Wno-format"], statement)
    assert result.returncode != 0
    assert "needs plain numbers" in result.stderr or "cannot pass" in result.stderr
