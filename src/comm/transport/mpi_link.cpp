#include <cstring>

#include "comm/transport/link.hpp"
#include "support/error.hpp"

namespace sennit::comm {
namespace {

/// The fingerprint follows the contents, which thus stay aligned.
class MpiLink final : public Link {
 public:
  MpiLink(Transport& transport, const Channels& channels, int peer, Outbox& outbox)
      : transport_(transport), channels_(channels), peer_(peer), outbox_(outbox) {}

  std::byte* try_reserve(std::int64_t bytes) override {
    bytes_out_ = bytes;
    return outgoing_.at_least(bytes + trailer);
  }

  void post(std::uint64_t fingerprint) override {
    std::memcpy(outgoing_.data() + bytes_out_, &fingerprint, trailer);
    const Transport::Request request = channels_.send(outgoing_.data(), bytes_out_ + trailer, peer_,
                                                      channels_.tag_of_collective(fingerprint));
    outbox_.add_for_collective(request, std::move(outgoing_));
  }

  std::byte* try_take(std::int64_t bytes, std::uint64_t fingerprint) override {
    if (!request_) {
      request_ = channels_.receive(incoming_.at_least(bytes + trailer), bytes + trailer, peer_,
                                   channels_.tag_of_collective(fingerprint));
    }
    const Transport::Request request = *request_;
    request_.reset();  // a test that throws ends it too
    if (!transport_.test(request)) {
      request_ = request;
      return nullptr;
    }
    if (std::memcmp(incoming_.data() + bytes, &fingerprint, trailer) != 0)
      fail("rank {} has called another collective", peer_);
    return incoming_.data();
  }

  void release(bool /*has_edited*/) override { incoming_ = {}; }

  void stop() override {
    if (!request_) return;
    transport_.cancel(*request_);
    outbox_.add(*request_, std::move(incoming_));
    request_.reset();
  }

 private:
  static constexpr std::int64_t trailer = sizeof(std::uint64_t);

  Transport& transport_;
  const Channels& channels_;
  int peer_;
  Outbox& outbox_;
  Bytes outgoing_;
  std::int64_t bytes_out_ = 0;
  Bytes incoming_;
  std::optional<Transport::Request> request_;
};

}  // namespace

std::unique_ptr<Link> make_mpi_link(Transport& transport, const Channels& channels, int peer,
                                    Outbox& outbox) {
  return std::make_unique<MpiLink>(transport, channels, peer, outbox);
}

}  // namespace sennit::comm
