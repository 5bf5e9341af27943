// sennit/copy.hpp, as loops that the library traces itself.
#include "runtime/body_scope.hpp"
#include "runtime/place.hpp"
#include "runtime/recorder.hpp"

namespace sennit::detail {
namespace {

using runtime::Place;
using runtime::Recorder;

Operand traced(Ref ref, Type type) {
  Operand operand{Operand::Kind::Traced, type, {}};
  operand.ref = ref;
  return operand;
}

/// Gives the element of a view at the iteration's own indices.
using ElementOf = FunctionRef<Ref(const Handle&)>;

void record_over(graph::Role role, Source source, const Layout& shape,
                 FunctionRef<void(ElementOf)> body) {
  const auto loop = [&](const Ref* indices, const Ref* /*accumulators*/) {
    std::array<Operand, max_rank> at{};
    for (int d = 0; d < shape.rank; ++d) at[d] = traced(indices[d], Type::I64);
    body([&](const Handle& view) {
      return *trace::Tracer::active().element(view, std::span(at).first(shape.rank));
    });
  };
  Recorder::of_this_thread().record(role, std::move(source),
                                    {.hi = shape.extents, .rank = shape.rank}, {}, loop, {});
}

void check_views(const Source& source, std::span<const Handle> views) {
  Recorder::check_may_record(source);
  for (const Handle& view : views) {
    if (!view.storage()) fail(source, "a View is empty (default-constructed)");
    Place(views[0]).check_has_shape_of(Place(view), source);
  }
}

void copy_elements(const Source& source, const Handle& to, const Handle& from) {
  record_over(graph::Role::Loop, source, to.layout(), [&](ElementOf element) {
    trace_assign(element(to), traced(element(from), to.layout().type));
  });
}

}  // namespace

void record_copy(const Handle& to, const Handle& from, Location where) {
  const Source source{graph::copy_call, {}, where};
  check_views(source, std::array{to, from});
  if (!Place(to).overlaps(Place(from))) {
    copy_elements(source, to, from);
    return;
  }
  const Layout& layout = to.layout();
  const std::vector<Bound> extents(layout.extents.begin(), layout.extents.begin() + layout.rank);
  Recorder::of_this_thread().submit_whole(runtime::BodyScope::record(source, [&] {
    const Handle between = Handle::allocate({"copy", where.file, where.line}, layout.type, extents);
    copy_elements(source, between, from);
    copy_elements(source, to, between);
  }));
}

void record_fill(const Handle& view, Operand value, Location where) {
  const Source source{graph::fill_call, {}, where};
  check_views(source, {&view, 1});
  record_over(graph::Role::Loop, source, view.layout(),
              [&](ElementOf element) { trace_assign(element(view), value); });
}

void record_rotate(std::span<const Handle> views, Location where) {
  const Source source{"rotate", {}, where};
  check_views(source, views);
  for (std::size_t v = 0; v < views.size(); ++v) {
    for (const Handle& other : views.first(v)) {
      if (Place(views[v]).overlaps(Place(other)))
        fail(source, "\"{}\" and \"{}\" overlap", other.label(), views[v].label());
    }
  }
  if (views.size() < 2 || views[0].layout().size() == 0) return;
  const Type type = views[0].layout().type;
  record_over(graph::Role::Rotate, source, views[0].layout(), [&](ElementOf element) {
    std::vector<Ref> values;  // all are loaded first, which also numbers the views in order
    for (const Handle& view : views)
      values.push_back(trace_apply(Op::Cast, type, {traced(element(view), type)}));
    for (std::size_t v = 0; v < views.size(); ++v)
      trace_assign(element(views[v]), traced(values[(v + 1) % views.size()], type));
  });
}

}  // namespace sennit::detail
