// Tracing a loop's body. Nothing here waits, so the GIL is kept.
#include "bindings.hpp"

namespace sennit::python {
namespace {

using detail::List;
using detail::Op;
using detail::Operand;
using detail::Ref;
using detail::Type;

// clang-format off
#define SENNIT_OPS(X)                                                                              \
  X(Cast) X(Select) X(Neg) X(Not) X(Abs) X(Add) X(Sub) X(Mul) X(Div) X(Mod) X(And) X(Or) X(Xor)    \
  X(Shl) X(Shr) X(Min) X(Max) X(Eq) X(Ne) X(Lt) X(Le) X(Gt) X(Ge) X(Fma) X(Sqrt) X(Floor) X(Ceil)  \
  X(Trunc) X(Rint) X(Copysign) X(Exp) X(Exp2) X(Expm1) X(Log) X(Log2) X(Log10) X(Log1p)   \
  X(Cbrt) X(Sin) X(Cos) X(Tan) X(Asin) X(Acos) X(Atan) X(Sinh) X(Cosh) X(Tanh) X(Asinh)    \
  X(Acosh) X(Atanh) X(Erf) X(Erfc) X(Tgamma) X(Lgamma) X(Pow) X(Atan2) X(Hypot) X(Fmod)            \
  X(Remainder) X(Nextafter) X(Ldexp) X(Bitcast) X(Gcd)
// clang-format on

void bind_operations(nb::module_& m) {
  nb::enum_<Op> op(m, "Op");
#define SENNIT_VALUE(name) op.value(#name, Op::name);
  SENNIT_OPS(SENNIT_VALUE)
#undef SENNIT_VALUE
#undef SENNIT_OPS

  using detail::AtomicOp;
  nb::enum_<AtomicOp>(m, "AtomicOp")
      .value("Add", AtomicOp::Add)
      .value("Min", AtomicOp::Min)
      .value("Max", AtomicOp::Max)
      .value("And", AtomicOp::And)
      .value("Or", AtomicOp::Or)
      .value("Xor", AtomicOp::Xor)
      .value("Exchange", AtomicOp::Exchange)
      .value("CompareExchange", AtomicOp::CompareExchange)
      .value("Load", AtomicOp::Load);
  nb::enum_<detail::Exit>(m, "Exit")
      .value("Break", detail::Exit::Break)
      .value("Continue", detail::Exit::Continue)
      .value("Return", detail::Exit::Return);
}

void bind_values(nb::module_& m) {
  m.def("trace_apply", [](Op op, int type, const Objects& operands) {
    return packed(detail::trace_apply(op, static_cast<Type>(type),
                                      List<Operand>(operands_of(nb::tuple(operands)))));
  });
  m.def("trace_assign", [](std::uint64_t target, nb::handle value) {
    detail::trace_assign(unpacked(target), operand_of(value));
  });
  m.def("trace_element", [](const HeldHandle& view, const Objects& indices) {
    detail::trace_counting_from_end();
    const Ref* parts = detail::trace_element(*view, List<Operand>(operands_of(nb::tuple(indices))));
    std::vector<std::uint64_t> refs(view->layout().parts);
    for (std::size_t k = 0; k < refs.size(); ++k) refs[k] = packed(parts[k]);
    return refs;
  });
  m.def("trace_array", [](int type, std::int64_t length, bool zeroed) {
    return packed(detail::trace_array(static_cast<Type>(type), length, zeroed));
  });
  m.def("trace_array_element", [](std::uint64_t array, nb::handle index) {
    return packed(*detail::trace_array_element(unpacked(array), operand_of(index)));
  });
  m.def("trace_choice", [](const std::vector<std::uint64_t>& choices, nb::handle index) {
    std::vector<Ref> refs;
    refs.reserve(choices.size());
    for (const std::uint64_t choice : choices) refs.push_back(unpacked(choice));
    const Operand count = operand_of(nb::int_(refs.size()));
    return packed(
        *detail::trace_choice(refs, detail::trace_subscript(operand_of(index), count, "an array")));
  });
  m.def("trace_subscript", [](nb::handle index, nb::handle extent, std::string_view what) {
    const Operand place = detail::trace_subscript(operand_of(index), operand_of(extent), what);
    return packed(detail::trace_apply(Op::Cast, Type::I64, {place}));
  });
  m.def("trace_check", [](nb::handle condition, std::string_view format, const Objects& values) {
    detail::trace_check(operand_of(condition), format,
                        List<Operand>(operands_of(nb::tuple(values))));
  });
  m.def("trace_atomic",
        [](detail::AtomicOp op, std::uint64_t element, nb::handle value, nb::handle expected) {
          return packed(
              detail::trace_atomic(op, unpacked(element), operand_of(value), operand_of(expected)));
        });
  m.def("trace_print", [](std::string_view format, const Objects& values) {
    detail::trace_print(format, List<Operand>(operands_of(nb::tuple(values))));
  });
}

void bind_control(nb::module_& m) {
  m.def("trace_branches",
        [](nb::handle condition, const Procedure& then, const Procedure& otherwise) {
          detail::trace_branches(operand_of(condition), [&] { then(); }, [&] { otherwise(); });
        });
  m.def("trace_block", [](const Procedure& body) { detail::trace_block([&] { body(); }); });
  m.def("trace_while", [](const Procedure& condition, const Procedure& body) {
    nb::object tested;
    detail::trace_while([&] { return operand_of(tested = condition()); }, [&] { body(); });
  });
  m.def("trace_exit",
        [](detail::Exit exit) { detail::trace_exit(exit, operand_of(nb::bool_(true))); });
  m.def("trace_serial",
        [](nb::handle lo, nb::handle hi, const Callable<nb::object(std::uint64_t)>& body) {
          const Ref counter = detail::trace_serial_begin(operand_of(lo), operand_of(hi));
          try {
            body(packed(counter));
          } catch (...) {
            detail::trace_serial_abandon();
            throw;
          }
          detail::trace_serial_end();
        });
}

}  // namespace

void bind_tracer(nb::module_& m) {
  m.def("is_tracing", &detail::is_tracing);
  bind_operations(m);
  bind_values(m);
  bind_control(m);
}

}  // namespace sennit::python
