// sennit/sort.hpp: a native step finds the order, and traced loops then move each view's rows.
#include <cmath>

#include "runtime/api/names.hpp"
#include "runtime/api/views.hpp"
#include "support/radix_sort.hpp"
#include "support/settings.hpp"
#include "support/threads/thread_pool.hpp"

namespace sennit::detail {
namespace {

constexpr std::int64_t keys_per_thread = 8192;

/// Rises as the key does.
template <class T>
std::uint64_t rank_of(T key) {
  constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(T) - 1);
  constexpr std::uint64_t all = sign | (sign - 1);
  if constexpr (Floating<T>) {
    const std::uint64_t bits = ir::to_bits(key == 0 ? T{0} : key);
    return std::isnan(ir::widened(key)) ? all : bits & sign ? ~bits & all : bits | sign;
  } else {
    return (ir::to_bits(key) ^ (std::is_signed_v<T> ? sign : 0)) & all;
  }
}

/// Takes the keys, then the order to fill, then scratch for two SortItems a key. The CUDA backend
/// has kernels of its own for this step.
class FindOrder final : public graph::Callback {
 public:
  explicit FindOrder(const Layout& keys) : keys_(keys) {}

  void call(const graph::Call& call) const override {
    const std::int64_t count = keys_.extents[0];
    const auto threads =
        static_cast<int>(std::clamp<std::int64_t>(count / keys_per_thread, 1, settings().threads));
    const auto for_each_key = [&](const auto& visit) {
      ThreadPool::shared().run(threads, threads, [&](int part) {
        for (std::int64_t k = count * part / threads, end = count * (part + 1) / threads; k < end;
             ++k)
          visit(k);
      });
    };
    const std::span items(reinterpret_cast<SortItem*>(call.views[2]), 2 * count);
    ir::with_type(keys_.type, [&]<class T>(T) {
      const auto* keys = reinterpret_cast<const T*>(call.views[0]);
      for_each_key([keys, items, stride = keys_.strides[0]](std::int64_t k) {
        items[k] = {rank_of(keys[k * stride]), k};
      });
    });
    const std::span<const SortItem> sorted =
        radix_sort(items.first(count), items.last(count), threads);
    for_each_key([sorted, order = reinterpret_cast<std::int64_t*>(call.views[1])](std::int64_t k) {
      order[k] = sorted[k].from;
    });
  }

  [[nodiscard]] bool does_same_as(const Callback& other) const override {
    const auto* sort = dynamic_cast<const FindOrder*>(&other);
    return sort && sort->keys_ == keys_;
  }

 private:
  Layout keys_;
};

/// With no zero-fill, since the step writes all that anything reads.
Handle make_scratch(const Source& source, std::int64_t words) {
  const Layout layout{.extents = {words}, .strides = {1}, .rank = 1, .type = Type::I64};
  const Handle scratch(
      new Storage(Storage::Kind::Array, {source.call, "sort_by_key"}, ir::bytes_of(layout).hi),
      layout);
  BodyScope::innermost()->recording().declare(scratch.storage(), layout);
  return scratch;
}

void record_order(const Source& source, const Handle& keys, const Handle& order) {
  const Handle items = make_scratch(source, 4 * keys.layout().extents[0]);
  const graph::Loop step{.role = Role::Native,
                         .source = source,
                         .views = {{0, keys.layout()}, {0, order.layout()}, {0, items.layout()}},
                         .foreign = {.uses = {{false}, {true}, {true}}, .is_ours = true}};
  const std::array<Touch, 3> touches{
      {{keys.storage(), false}, {order.storage(), true}, {items.storage(), true}}};
  BodyScope::innermost()->recording().add_callback(step, touches,
                                                   std::make_shared<FindOrder>(keys.layout()));
}

void record_reordering(const Source& source, const Handle& view, const Handle& order) {
  const Layout& layout = view.layout();
  const std::vector<Bound> extents(layout.extents.begin(), layout.extents.begin() + layout.rank);
  const Handle moved =
      Handle::allocate({"sort_by_key", nullptr, 0}, {layout.type, layout.parts}, extents);
  Recorder::of_this_thread().record(
      {.source = source, .range = {.hi = layout.extents, .rank = layout.rank}},
      [&](const Ref* indices, const Ref*) {
        trace::Tracer& tracer = trace::Tracer::active();
        std::vector<Operand> at;
        at.reserve(layout.rank);
        for (int d = 0; d < layout.rank; ++d) at.push_back(operand_of(indices[d], Type::I64));
        const Ref* to = tracer.element(moved, at);
        at[0] = operand_of(*tracer.element(order, {at.data(), 1}), Type::I64);
        const Ref* from = tracer.element(view, at);
        for (int part = 0; part < layout.parts; ++part)
          tracer.assign(to[part], operand_of(from[part], layout.type));
      });
  record_copy(view, moved, source.where);
}

}  // namespace

void record_sort(const Handle& keys, List<Handle> values, Location where) {
  const Source source{"sort_by_key", {}, where};
  Recorder::check_may_record(source);
  std::vector<Handle> views{keys};
  views.insert(views.end(), values.begin(), values.end());
  for (std::size_t v = 0; v < views.size(); ++v) {
    require_value(views[v], source);
    const std::int64_t rows = views[v].layout().extents[0];
    if (rows != keys.layout().extents[0])
      fail(source, R"("{}" has {} keys, but "{}" has {} rows)", keys.label(),
           keys.layout().extents[0], views[v].label(), rows);
    for (const Handle& other : std::span(views).first(v)) {
      if (ViewBytes(views[v]).overlaps(ViewBytes(other)))
        fail(source, R"("{}" and "{}" overlap)", other.label(), views[v].label());
    }
  }
  if (keys.layout().extents[0] < 2) return;
  Recorder::of_this_thread().submit_whole(BodyScope::record(source, [&] {
    const Handle order = make_scratch(source, keys.layout().extents[0]);
    record_order(source, keys, order);
    for (const Handle& view : views) record_reordering(source, runtime::in_words(view), order);
  }));
}

}  // namespace sennit::detail
