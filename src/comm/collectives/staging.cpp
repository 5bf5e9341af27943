#include "comm/collectives/staging.hpp"

#include <cstring>

#include "support/rounding.hpp"

namespace sennit::comm {

void Staging::spread(const Elements& from, std::byte* to) const {
  for (std::int64_t at = 0; at < from.bytes(); at += bytes_, to += stride_) {
    from.pack(to, at, bytes_);
    std::memset(to + bytes_, 0, stride_ - bytes_);
  }
}

Buffers Staging::begin(const Spec& spec, const Choice& choice, Elements in, Elements out,
                       const Wiring& wiring) {
  using Call = Spec::Call;
  const collective::Rounds* const plan = choice.plan;
  const bool in_place =
      plan ? plan->in_place : spec.call != Call::ReduceScatter && spec.call != Call::AllToAll;
  const bool is_one_sided = spec.is_one_sided_on(wiring.rank);
  const bool only_receives = spec.call == Call::Scatter;
  bytes_ = stride_ = spec.share_bytes();
  if (plan && plan->needs_even_cells)
    stride_ = round_up(bytes_, plan->cells * spec.share.element_bytes());
  if (is_one_sided && choice.users_plan) {
    Payload whole = spec.share;
    whole.count *= spec.call == Call::Reduce ? 1 : wiring.size;
    stand_in_layout_ = row_of(whole);
    (only_receives ? in : out) = {stand_in_.at_least(whole.bytes()), &stand_in_layout_};
  }
  out_ = out;
  result_ = out.data;
  if (bytes_ == 0) return {in.data, out.data};
  const auto will_do = [&](const Elements& view) {
    return stride_ == bytes_ && is_packed(*view.layout);
  };
  const auto room_for = [&](const Elements& view) { return view.bytes() / bytes_ * stride_; };
  const auto copy_of_input = [&] {
    spread(in, input_copy_.at_least(room_for(in)));
    return input_copy_.data();
  };
  if (is_one_sided && !choice.users_plan) {
    if (will_do(in)) return {in.data, in.data};
    std::byte* const part = only_receives ? output_copy_.at_least(stride_) : copy_of_input();
    if (only_receives) result_ = part;
    return {part, part};
  }
  if (in_place && (spec.call == Call::ReduceScatter || spec.call == Call::Scatter)) {
    result_ = copy_of_input() + wiring.rank * stride_;
    return {input_copy_.data(), nullptr};
  }
  std::byte* const output = will_do(out) ? out.data : output_copy_.at_least(room_for(out));
  result_ = output;
  const bool gathers = spec.call == Call::AllGather || spec.call == Call::Gather;
  std::byte* const own_part = output + (gathers ? wiring.rank * stride_ : 0);
  if (in_place && own_part == in.data && will_do(in)) return {output, output};
  const bool is_in_the_way = output == out.data && in.overlaps(out);
  if (!in_place)
    return {
        will_do(in) && !is_in_the_way && !(plan && plan->writes_input) ? in.data : copy_of_input(),
        output};
  if (is_in_the_way) {
    std::memcpy(own_part, copy_of_input(), room_for(in));
  } else {
    spread(in, own_part);
  }
  return {output, output};
}

void Staging::finish() {
  for (std::int64_t at = 0; result_ != out_.data && at < out_.bytes(); at += bytes_)
    out_.unpack(result_ + at / bytes_ * stride_, at, bytes_);
  drop();
}

}  // namespace sennit::comm
