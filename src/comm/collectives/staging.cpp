#include "comm/collectives/staging.hpp"

#include <cstring>

namespace sennit::comm {

void Staging::spread(const Elements& from, std::byte* to) const {
  for (std::int64_t at = 0; at < from.bytes(); at += bytes_, to += stride_) {
    from.pack(to, at, bytes_);
    std::memset(to + bytes_, 0, stride_ - bytes_);
  }
}

Buffers Staging::begin(const Spec& spec, const Elements& in, const Elements& out,
                       const Wiring& wiring, const Needs& needs) {
  bytes_ = spec.share_bytes();
  stride_ = needs.share_bytes;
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
  if (needs.in_place && spec.call == Spec::Call::ReduceScatter) {
    result_ = copy_of_input() + wiring.rank * stride_;
    return {input_copy_.data(), nullptr};
  }
  std::byte* const output = will_do(out) ? out.data : output_copy_.at_least(room_for(out));
  result_ = output;
  std::byte* const own_part =
      output + (spec.call == Spec::Call::AllGather ? wiring.rank * stride_ : 0);
  if (needs.in_place && own_part == in.data && will_do(in)) return {output, output};
  const bool is_in_the_way = output == out.data && in.overlaps(out);
  if (!needs.in_place)
    return {will_do(in) && !is_in_the_way && !needs.writes_input ? in.data : copy_of_input(),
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
