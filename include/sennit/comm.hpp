// Communication between ranks, as nodes of the graph. Link sennit::comm.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "sennit/collective/plan.hpp"
#include "sennit/detail/transfer.hpp"
#include "sennit/sennit.hpp"

namespace sennit {

/// A peer with whom a send or a receive does nothing. No slip, nor any constant of MPI's, equals
/// it.
inline constexpr int no_rank = INT32_MIN;

namespace detail {

/// What can travel: a View, a Scalar or a Variable.
template <class X>
struct Transferable {};
template <class T, int Rank>
  requires Number<std::remove_const_t<T>>
struct Transferable<View<T, Rank>> : std::type_identity<std::remove_const_t<T>> {
  static constexpr bool writable = !std::is_const_v<T>;
};
template <class T>
struct Transferable<Scalar<T>> : std::type_identity<T> {
  static constexpr bool writable = false;
};
template <class T>
struct Transferable<Variable<T>> : std::type_identity<T> {
  static constexpr bool writable = true;
};

template <class X>
concept Readable = requires { Transferable<X>::writable; };
template <class X>
concept Writable = Readable<X> && Transferable<X>::writable;
template <class X>
using TransferredType = typename Transferable<X>::type;

template <class T>
inline constexpr ElementType element_type_of{type_of<typename PartOf<T>::type>(),
                                             Complex<T> ? 2 : 1};

template <class X, Reducer R>
constexpr Combine combine_for() {
  static_assert(BuiltIn<R>,
                "ranks reduce by Sum, Prod, Min, Max, or a logical or bitwise reducer; for others, "
                "all_gather and reduce on each rank");
  static_assert(std::is_same_v<typename R::value_type, TransferredType<X>>,
                "the reducer's type must be the elements'");
  return ReducerTraits<R>::combine;
}

}  // namespace detail

/// A handle to a set of ranks. One thread at a time may communicate through it.
class SENNIT_API Communicator {
 public:
  /// The ranks of mpirun or torchrun, or else this process alone. The first call is collective.
  static Communicator world();
  /// Waits for `size` processes of this user on this node to call it with the same name, each with
  /// its own rank. It needs no launcher and no MPI.
  static Communicator connect(std::string_view name, int rank, int size);
  /// From an MPI_Comm, with sennit/mpi.hpp. The first call for each is collective.
  template <class MpiComm>
    requires detail::is_mpi_communicator<MpiComm>
  explicit Communicator(MpiComm comm)
      : inside_(detail::group_of(static_cast<const void*>(&comm))) {}
  Communicator(const Communicator&) = default;  // and no move, so that none is ever empty
  Communicator& operator=(const Communicator&) = default;

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// Collective. A zero-filled view that the ranks of one node can reach directly. Extents may
  /// differ between ranks.
  template <class T, detail::HostInteger... N>
  [[nodiscard]] View<T, sizeof...(N)> allocate(const detail::Label& label, N... extents) const {
    return {detail::Adopt{},
            detail::allocate_shared(inside_, label, detail::element_type_of<T>,
                                    std::array<detail::Bound, sizeof...(N)>{extents...})};
  }

  /// A wait for another rank fails after `timeout`, a std::chrono::duration. Zero means never.
  template <class Duration, class Period = typename Duration::period>
  void set_timeout(Duration timeout) const {
    set_timeout_seconds(static_cast<double>(timeout.count()) * Period::num / Period::den);
  }

 private:
  friend detail::Inside;
  explicit Communicator(detail::CommunicatorRef group) : inside_(std::move(group)) {}
  void set_timeout_seconds(double seconds) const;

  detail::CommunicatorRef inside_;
};

struct CollectiveOptions {
  /// In place of Sennit's choice. It sums in its own order.
  std::optional<collective::Plan> plan = {};
  /// Lets a floating-point sum or product leave the fixed tree, where another order is faster.
  bool any_order = false;
};

namespace detail {

template <class In, class Out>
void submit(const Communicator& ranks, CollectiveKind kind, const In& in, const Out& out,
            const CollectiveOptions& options, Location where, Combine combine = Combine::Sum,
            int root = 0) {
  static_assert(std::is_same_v<TransferredType<In>, TransferredType<Out>>,
                "the input and the output must hold the same type");
  submit_collective(Inside::of(ranks),
                    {kind, Inside::of(in), Inside::of(out), options.plan ? &*options.plan : nullptr,
                     where, combine, options.any_order, root});
}

/// A Scalar that nobody else has seen, and that may thus still be written.
template <class T, class X>
Scalar<T> new_scalar(const X& value) {
  return {Adopt{}, record_apply(Op::Cast, type_of<T>(), {operand(value)})};
}

}  // namespace detail

/// In place, element by element.
template <detail::Writable X, detail::Reducer R>
void all_reduce(const Communicator& ranks, const X& data, R /*reducer*/,
                const CollectiveOptions& options = {},
                detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::AllReduce, data, data, options, where,
                 detail::combine_for<X, R>());
}

template <detail::Writable X>
void all_reduce(const Communicator& ranks, const X& data, const CollectiveOptions& options = {},
                detail::Location where = detail::Location()) {
  all_reduce(ranks, data, Sum<detail::TransferredType<X>>{}, options, where);
}

template <class T, detail::Reducer R>
[[nodiscard]] Scalar<T> all_reduce(const Communicator& ranks, const Scalar<T>& value, R /*reducer*/,
                                   const CollectiveOptions& options = {},
                                   detail::Location where = detail::Location()) {
  Scalar<T> all = detail::new_scalar<T>(value);
  detail::submit(ranks, detail::CollectiveKind::AllReduce, all, all, options, where,
                 detail::combine_for<Scalar<T>, R>());
  return all;
}

template <class T>
[[nodiscard]] Scalar<T> all_reduce(const Communicator& ranks, const Scalar<T>& value,
                                   const CollectiveOptions& options = {},
                                   detail::Location where = detail::Location()) {
  return all_reduce(ranks, value, Sum<T>{}, options, where);
}

/// `whole` gets each rank's `part`, in the order of the ranks.
template <detail::Readable Part, detail::Writable Whole>
void all_gather(const Communicator& ranks, const Part& part, const Whole& whole,
                const CollectiveOptions& options = {},
                detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::AllGather, part, whole, options, where);
}

/// `part` gets this rank's share of the reduction of every rank's `whole`.
template <detail::Readable Whole, detail::Writable Part, detail::Reducer R>
void reduce_scatter(const Communicator& ranks, const Whole& whole, const Part& part, R /*reducer*/,
                    const CollectiveOptions& options = {},
                    detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::ReduceScatter, whole, part, options, where,
                 detail::combine_for<Part, R>());
}

template <detail::Readable Whole, detail::Writable Part>
void reduce_scatter(const Communicator& ranks, const Whole& whole, const Part& part,
                    const CollectiveOptions& options = {},
                    detail::Location where = detail::Location()) {
  reduce_scatter(ranks, whole, part, Sum<detail::TransferredType<Part>>{}, options, where);
}

/// Share r of `in` goes to rank r, and share r of `out` comes from it.
template <detail::Readable In, detail::Writable Out>
void all_to_all(const Communicator& ranks, const In& in, const Out& out,
                const CollectiveOptions& options = {},
                detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::AllToAll, in, out, options, where);
}

/// The first `counts_sent(0)` elements of `in` go to rank 0, the next `counts_sent(1)` to rank 1,
/// and so on. `out` is filled from its start in the same way, and `counts_received` says how.
template <detail::Readable In, detail::Writable Out>
void all_to_all(const Communicator& ranks, const In& in,
                const View<const std::int64_t>& counts_sent, const Out& out,
                const View<std::int64_t>& counts_received,
                detail::Location where = detail::Location()) {
  static_assert(std::is_same_v<detail::TransferredType<In>, detail::TransferredType<Out>>,
                "the input and the output must hold the same type");
  using detail::Inside;
  detail::submit_uneven(Inside::of(ranks), Inside::of(in), Inside::of(counts_sent), Inside::of(out),
                        Inside::of(counts_received), where);
}

template <detail::Writable X>
void broadcast(const Communicator& ranks, const X& data, int root,
               const CollectiveOptions& options = {}, detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::Broadcast, data, data, options, where, {}, root);
}

template <class T>
[[nodiscard]] Scalar<T> broadcast(const Communicator& ranks, const Scalar<T>& value, int root,
                                  const CollectiveOptions& options = {},
                                  detail::Location where = detail::Location()) {
  Scalar<T> roots = detail::new_scalar<T>(value);
  detail::submit(ranks, detail::CollectiveKind::Broadcast, roots, roots, options, where, {}, root);
  return roots;
}

/// As `all_reduce`, with the same bits, but only the root's `data` changes.
template <detail::Writable X, detail::Reducer R>
void reduce(const Communicator& ranks, const X& data, int root, R /*reducer*/,
            const CollectiveOptions& options = {}, detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::Reduce, data, data, options, where,
                 detail::combine_for<X, R>(), root);
}

template <detail::Writable X>
void reduce(const Communicator& ranks, const X& data, int root,
            const CollectiveOptions& options = {}, detail::Location where = detail::Location()) {
  reduce(ranks, data, root, Sum<detail::TransferredType<X>>{}, options, where);
}

/// The other ranks get their own `value` back.
template <class T, detail::Reducer R>
[[nodiscard]] Scalar<T> reduce(const Communicator& ranks, const Scalar<T>& value, int root,
                               R /*reducer*/, const CollectiveOptions& options = {},
                               detail::Location where = detail::Location()) {
  Scalar<T> all = detail::new_scalar<T>(value);
  detail::submit(ranks, detail::CollectiveKind::Reduce, all, all, options, where,
                 detail::combine_for<Scalar<T>, R>(), root);
  return all;
}

template <class T>
[[nodiscard]] Scalar<T> reduce(const Communicator& ranks, const Scalar<T>& value, int root,
                               const CollectiveOptions& options = {},
                               detail::Location where = detail::Location()) {
  return reduce(ranks, value, root, Sum<T>{}, options, where);
}

/// The root's `whole` gets each rank's `part`. The others' is not used, and may be empty.
template <detail::Readable Part, detail::Writable Whole>
void gather(const Communicator& ranks, const Part& part, const Whole& whole, int root,
            const CollectiveOptions& options = {}, detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::Gather, part, whole, options, where, {}, root);
}

/// `part` gets this rank's share of the root's `whole`. The others' is not used, and may be empty.
template <detail::Readable Whole, detail::Writable Part>
void scatter(const Communicator& ranks, const Whole& whole, const Part& part, int root,
             const CollectiveOptions& options = {}, detail::Location where = detail::Location()) {
  detail::submit(ranks, detail::CollectiveKind::Scatter, whole, part, options, where, {}, root);
}

/// No rank's host steps pass it until every rank's have reached it.
inline void barrier(const Communicator& ranks, detail::Location where = detail::Location()) {
  detail::submit_barrier(detail::Inside::of(ranks), where);
}

/// Never waits for the peer. A tag is from 0 to 32767.
template <detail::Readable X>
void send(const Communicator& ranks, const X& data, int peer, int tag = 0,
          detail::Location where = detail::Location()) {
  detail::submit_message(detail::Inside::of(ranks),
                         {true, detail::Inside::of(data), peer, tag, where});
}

/// The message must have as many elements as `data`, of its type.
template <detail::Writable X>
void recv(const Communicator& ranks, const X& data, int peer, int tag = 0,
          detail::Location where = detail::Location()) {
  detail::submit_message(detail::Inside::of(ranks),
                         {false, detail::Inside::of(data), peer, tag, where});
}

/// Sends the first `count` elements: an integer Scalar or Variable.
template <class T, int Rank, detail::Stored Count>
void send_first(const Communicator& ranks, const View<T, Rank>& data, const Count& count, int peer,
                int tag = 0, detail::Location where = detail::Location()) {
  static_assert(std::is_integral_v<detail::ValueOf<Count>>, "a count is an integer");
  using detail::Inside;
  const auto elements = detail::new_scalar<std::int64_t>(count);
  detail::submit_message(Inside::of(ranks),
                         {true, Inside::of(data), peer, tag, where, &Inside::of(elements)});
}

/// Receives a message of any length that fits into the start of `data`, and returns that length.
template <detail::Writable X>
Scalar<std::int64_t> recv_up_to(const Communicator& ranks, const X& data, int peer, int tag = 0,
                                detail::Location where = detail::Location()) {
  using detail::Inside;
  auto count = detail::new_scalar<std::int64_t>(0);
  detail::submit_message(Inside::of(ranks),
                         {false, Inside::of(data), peer, tag, where, &Inside::of(count)});
  return count;
}

/// Receives a message of any length into a new view. The host looks, so it cannot be captured.
template <class T>
[[nodiscard]] View<T> recv_new(const Communicator& ranks, const detail::Label& label, int peer,
                               int tag = 0) {
  return {detail::Adopt{}, detail::receive_new(detail::Inside::of(ranks), label,
                                               detail::element_type_of<T>, peer, tag)};
}

}  // namespace sennit
