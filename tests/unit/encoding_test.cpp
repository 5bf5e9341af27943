// Stored tuning records are found by these texts, so no change to the IR may alter them.
#include "records/encoding.hpp"

#include <gtest/gtest.h>

#include <set>
#include <sstream>

namespace {

using namespace sennit;

/// `if (x(i) < 2) sum += x(i)`, with x a view of doubles.
ir::Kernel guarded_sum() {
  using ir::Kind, ir::Op, ir::Type;
  ir::Kernel kernel;
  kernel.rank = 1;
  kernel.numbers = 1;
  kernel.views = {{.type = Type::F64, .rank = 1, .unit_stride = true}};
  kernel.reductions = {{ir::Combine::Sum, Type::F64}};
  const ir::Id i = kernel.add(ir::make(Kind::Index, Type::I64));
  const ir::Id sum = kernel.add(ir::make(Kind::Accumulator, Type::F64));
  const ir::Id x = kernel.add(ir::make(Kind::Load, Type::F64, {i}));
  const ir::Id two = kernel.add(ir::make(Kind::Number, Type::F64));
  const ir::Id less = kernel.add(ir::make_apply(Op::Lt, Type::Bool, Type::F64, {x, two}));
  kernel.add(ir::make(Kind::If, Type::Bool, {less}));
  const ir::Id before = kernel.add(ir::make(Kind::Read, Type::F64, {sum}));
  const ir::Id after = kernel.add(ir::make_apply(Op::Add, Type::F64, Type::F64, {before, x}));
  kernel.add(ir::make(Kind::Assign, Type::F64, {sum, after}));
  kernel.add(ir::make(Kind::End));
  return kernel;
}

TEST(Encoding, SpellsOutAKernel) {
  EXPECT_EQ(records::encode(guarded_sum()), R"(kernel rank 1
view f64 rank 1 contiguous
reduce sum f64
index i64 0
accumulator f64 0
load f64 0 %0
number f64 0
lt bool %2 %3
if %4
read %1
add f64 %6 %2
assign %1 %7
end
)");
}

TEST(Encoding, SpellsOutAProgram) {
  graph::Loop loop;
  loop.body = trace::make_body(guarded_sum());
  loop.views = {{.buffer = 1}};
  graph::Control repeat;
  repeat.body = {loop};
  graph::Program program;
  program.nodes = {repeat};
  program.buffers.resize(2);
  program.buffers[1].home = 1;
  program.buffers[1].kept = false;
  EXPECT_EQ(records::encode(program), R"(sennit program 2
repeat
loop body 2eb1b7dc625f7456d3fc7a504e786a36 stream 0 buffers 1
end
buffer in 0 kept
buffer in 1
)");
}

TEST(Encoding, OperationsAndTypesKeepTheirNames) {
  std::set<std::string_view> names;
  for (int op = 0; op <= static_cast<int>(ir::Op::Ldexp); ++op)
    names.insert(ir::name_of(static_cast<ir::Op>(op)));
  for (int type = 0; type <= static_cast<int>(ir::Type::F64); ++type)
    names.insert(ir::name_of(static_cast<ir::Type>(type)));
  std::istringstream pinned(
      "cast bitcast select neg not abs add sub mul div mod and or xor shl shr min max eq ne lt le "
      "gt ge fma sqrt floor ceil trunc round rint copysign exp exp2 expm1 log log2 log10 log1p "
      "logb cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc tgamma "
      "lgamma pow atan2 hypot fmod remainder nextafter ldexp "
      "bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64");
  for (std::string name; pinned >> name;) EXPECT_TRUE(names.contains(name)) << name;
}

}  // namespace
