#include <gtest/gtest.h>

#include <random>
#include <set>

#include "ir/analysis/footprint.hpp"
#include "ir/print.hpp"
#include "ir/serialise.hpp"
#include "ir/verify.hpp"
#include "passes/memory/byte_set.hpp"
#include "sennit/error.hpp"

namespace sennit::ir {
namespace {

Id constant(Kernel& kernel, std::int64_t value) {
  return kernel.add(make(Kind::Const, Type::I64, {}, value));
}

Id apply(Kernel& kernel, Op op, Id a, Id b) {
  return kernel.add(make_apply(op, Type::I64, Type::I64, {a, b}));
}

Kernel store_index() {
  Kernel kernel{.rank = 1, .views = {{.type = Type::I64, .rank = 1}}};
  const Id i = kernel.add(make(Kind::Index, Type::I64));
  kernel.add(make(Kind::Store, Type::I64, {apply(kernel, Op::Add, i, constant(kernel, -2)), i}));
  return kernel;
}

TEST(Ir, Prints) {
  EXPECT_EQ(to_string(store_index()),
            "%0: i64 = index0\n%1: i64 = -2\n%2: i64 = add %0, %1\nview0[%0] = %2\n");
}

TEST(Ir, SurvivesSerialising) {
  std::string bytes;
  serialise(store_index(), bytes);
  EXPECT_EQ(deserialise(bytes), store_index());
  bytes.pop_back();
  EXPECT_THROW(deserialise(bytes), Error);
}

TEST(Ir, TheVerifierRefusesBadTypesScopesAndNesting) {
  Kernel kernel = store_index();
  verify(kernel);
  kernel.body[1].type = Type::F64;
  EXPECT_THROW(verify(kernel), Error);

  kernel = store_index();
  const Id counter = kernel.add(make(Kind::For, Type::I64, {0, 1}));
  EXPECT_THROW(verify(kernel), Error);
  kernel.add(make(Kind::End));
  verify(kernel);
  apply(kernel, Op::Add, counter, 0);
  EXPECT_THROW(verify(kernel), Error);
}

/// x(a * i + b * j + c)
struct Pattern {
  std::int64_t a, b, c;
  [[nodiscard]] std::int64_t at(std::int64_t i, std::int64_t j) const { return a * i + b * j + c; }
};

Footprint footprint_of(const Pattern& pattern, const Box& range) {
  Kernel kernel{.rank = 2, .views = {{.type = Type::I8, .rank = 1}}};
  Id index = constant(kernel, pattern.c);
  for (const int d : {0, 1}) {
    const Id axis = kernel.add(make(Kind::Index, Type::I64, {}, d));
    index = apply(kernel, Op::Add, index,
                  apply(kernel, Op::Mul, axis, constant(kernel, d == 0 ? pattern.a : pattern.b)));
  }
  kernel.add(make(Kind::Load, Type::I8, {index}));
  const ViewBinding view{0, {.extents = {1000}, .strides = {1}, .rank = 1, .type = Type::I8}};
  return analyse(kernel, range, {&view, 1}, {}).accesses.front();
}

TEST(Footprint, NeverDeniesWhatBruteForceFinds) {
  std::mt19937 engine(7);
  const auto between = [&](int lo, int hi) {
    return lo + static_cast<std::int64_t>(engine() % (hi - lo + 1));
  };
  int proved_apart = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Box range{.lo = {1, 0}, .hi = {between(2, 5), between(1, 4)}, .rank = 2};
    const Pattern first{between(-9, 9), between(-3, 3), 500};
    const Pattern second{trial % 4 == 0 ? between(-9, 9) : first.a, first.b, between(497, 503)};
    bool across = false, within = false;
    std::set<std::int64_t> touched;
    const std::int64_t columns = range.extent(1);
    for (std::int64_t p = 0; p < range.size(); ++p) {
      const std::int64_t address = first.at(1 + p / columns, p % columns);
      touched.insert(address);
      for (std::int64_t q = 0; q < range.size(); ++q) {
        (p == q ? within : across) |= address == second.at(1 + q / columns, q % columns);
      }
    }
    const Footprint a = footprint_of(first, range), b = footprint_of(second, range);
    ASSERT_TRUE(!across || meet_across_iterations(a, b, range));
    ASSERT_TRUE(!within || meet_within_iteration(a, b));
    ASSERT_EQ(a.hull, (Interval{*touched.begin(), *touched.rbegin() + 1}));
    ASSERT_EQ(a.dense, std::ssize(touched) == a.hull.hi - a.hull.lo);
    proved_apart += meet_across_iterations(a, b, range) ? 0 : 1;
  }
  EXPECT_GT(proved_apart, 1000);
}

TEST(ByteSet, AgreesWithABitMask) {
  std::mt19937 engine(3);
  passes::ByteSet set;
  std::uint64_t mask = 0;
  for (int step = 0; step < 5000; ++step) {
    const auto lo = static_cast<std::int64_t>(engine() % 50),
               length = static_cast<std::int64_t>(engine() % 10);
    const std::uint64_t bits = ((std::uint64_t{1} << length) - 1) << lo;
    ASSERT_EQ(set.overlaps({lo, lo + length}), (mask & bits) != 0);
    if (engine() % 3 == 0) {
      set.add(Interval{lo, lo + length});
      mask |= bits;
    } else {
      set.remove({lo, lo + length});
      mask &= ~bits;
    }
  }
}

}  // namespace
}  // namespace sennit::ir
