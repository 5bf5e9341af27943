// sennit/copy.hpp, as loops that the library traces itself.
#include "sennit/copy.hpp"

#include "ir/evaluate.hpp"
#include "runtime/api/names.hpp"
#include "runtime/api/views.hpp"

namespace sennit::detail {
namespace {

/// Gives one part of the element of a view at the iteration's own indices.
using PartOfElement = FunctionRef<Ref(const Handle&)>;

/// Calls `body(element, part)` for each part of an element.
void record_over(Role role, Source source, const Layout& shape,
                 FunctionRef<void(PartOfElement, int)> body) {
  const auto loop = [&](const Ref* indices, const Ref* /*accumulators*/) {
    std::array<Operand, max_rank> at{};
    for (int d = 0; d < shape.rank; ++d) at[d] = operand_of(indices[d], Type::I64);
    for (int part = 0; part < shape.parts; ++part) {
      body(
          [&](const Handle& view) {
            return trace::Tracer::active().element(view, std::span(at).first(shape.rank))[part];
          },
          part);
    }
  };
  Recorder::of_this_thread().record({.role = role,
                                     .source = std::move(source),
                                     .range = {.hi = shape.extents, .rank = shape.rank}},
                                    loop);
}

void check_views(const Source& source, std::span<const Handle> views) {
  Recorder::check_may_record(source);
  for (const Handle& view : views) {
    if (!view.storage()) fail(source, "a View is empty (default-constructed)");
    ViewBytes(views[0]).check_has_shape_of(ViewBytes(view), source);
  }
}

void copy_elements(const Source& source, const Handle& to, const Handle& from) {
  if (to.layout().parts > 2) {
    const auto words = [&](const Handle& view) {
      const bool is_flat =
          ir::is_contiguous(to.layout()) && to.layout().strides == from.layout().strides;
      return is_flat ? Handle(view.storage(), ir::flattened(view.layout()))
                     : runtime::in_words(view);
    };
    return copy_elements(source, words(to), words(from));
  }
  record_over(Role::Loop, source, to.layout(), [&](PartOfElement element, int /*part*/) {
    trace_assign(element(to), operand_of(element(from), to.layout().type));
  });
}

}  // namespace

void record_copy(const Handle& to, const Handle& from, Location where) {
  const Source source{graph::copy_call, {}, where};
  check_views(source, std::array{to, from});
  if (!ViewBytes(to).overlaps(ViewBytes(from))) {
    copy_elements(source, to, from);
    return;
  }
  const Layout& layout = to.layout();
  const std::vector<Bound> extents(layout.extents.begin(), layout.extents.begin() + layout.rank);
  Recorder::of_this_thread().submit_whole(BodyScope::record(source, [&] {
    const Handle between =
        Handle::allocate({"copy", where.file, where.line}, {layout.type, layout.parts}, extents);
    copy_elements(source, between, from);
    copy_elements(source, to, between);
  }));
}

void record_fill(const Handle& view, List<Operand> parts, Location where) {
  const Source source{graph::fill_call, {}, where};
  check_views(source, {&view, 1});
  record_over(Role::Loop, source, view.layout(),
              [&](PartOfElement element, int part) { trace_assign(element(view), parts[part]); });
}

void record_fill_bytes(const Handle& view, const void* element, Location where) {
  const Source source{graph::fill_call, {}, where};
  check_views(source, {&view, 1});
  Layout word = view.layout();
  if (word.size() == 0) return;
  const int parts = std::exchange(word.parts, 1), bytes = ir::size_of(word.type);
  for (std::int64_t& stride : word.strides) stride *= parts;
  for (int part = 0; part < parts; ++part, word.offset += bytes) {
    const ir::Bits value =
        ir::load(static_cast<const std::byte*>(element) + std::ptrdiff_t{part} * bytes, word.type);
    record_fill(Handle(view.storage(), word), {operand_of(value, word.type)}, where);
  }
}

void record_rotate(std::span<const Handle> views, Location where) {
  const Source source{"rotate", {}, where};
  check_views(source, views);
  for (std::size_t v = 0; v < views.size(); ++v) {
    for (const Handle& other : views.first(v)) {
      if (ViewBytes(views[v]).overlaps(ViewBytes(other)))
        fail(source, R"("{}" and "{}" overlap)", other.label(), views[v].label());
    }
  }
  if (views.size() < 2 || views[0].layout().size() == 0) return;
  const auto is_like_first = [&](const Handle& view) {
    return ir::is_contiguous(view.layout()) && view.layout().strides == views[0].layout().strides;
  };
  if (views[0].layout().parts > 1 && std::ranges::all_of(views, is_like_first)) {
    std::vector<Handle> flat;  // so that each is one view to the passes, and may be renamed
    for (const Handle& view : views)
      flat.emplace_back(view.storage(), ir::flattened(view.layout()));
    record_rotate(flat, where);
    return;
  }
  if (views[0].layout().parts > 2) {
    std::vector<Handle> words(views.size());
    std::ranges::transform(views, words.begin(), runtime::in_words);
    record_rotate(words, where);
    return;
  }
  const Type type = views[0].layout().type;
  record_over(Role::Rotate, source, views[0].layout(), [&](PartOfElement element, int /*part*/) {
    std::vector<Ref> values;  // all are loaded first, which also numbers the views in order
    for (const Handle& view : views)
      values.push_back(trace_apply(Op::Cast, type, {operand_of(element(view), type)}));
    for (std::size_t v = 0; v < views.size(); ++v)
      trace_assign(element(views[v]), operand_of(values[(v + 1) % views.size()], type));
  });
}

}  // namespace sennit::detail
