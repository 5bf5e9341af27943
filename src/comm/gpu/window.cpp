#include "comm/gpu/window.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ranges>

#include "backend/cuda/driver/stream.hpp"
#include "comm/collectives/collective.hpp"
#include "support/process/descriptor.hpp"
#include "support/rounding.hpp"

namespace sennit::comm::gpu {
namespace {

void check_handle_call(long result) {
  if (result < 0) fail("cannot pass on a handle to memory: {}", std::strerror(errno));
}

/// The driver's handles travel as descriptors, and only a socket can carry those. It has no file.
class HandleSocket {
 public:
  struct Name {
    sockaddr_un address{AF_UNIX, {}};
    socklen_t length = sizeof address;
    pid_t process = getpid();
  };

  HandleSocket() {
    check_handle_call(socket_.get());
    const int on = 1;
    auto* const address = reinterpret_cast<sockaddr*>(&name_.address);
    check_handle_call(setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on));
    check_handle_call(bind(socket_.get(), address, sizeof(sa_family_t)));  // the kernel names it
    check_handle_call(getsockname(socket_.get(), address, &name_.length));
  }

  [[nodiscard]] const Name& name() const { return name_; }

  void send(Name to, const Descriptor& descriptor) const {
    Envelope envelope;
    envelope.message.msg_name = &to.address;
    envelope.message.msg_namelen = to.length;
    envelope.message.msg_controllen = CMSG_SPACE(sizeof(int));
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.message);
    *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int number = descriptor.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
    check_handle_call(sendmsg(socket_.get(), &envelope.message, MSG_DONTWAIT));
  }

  /// Does not wait: the handle must have been sent already.
  [[nodiscard]] Descriptor take(const Name& from) const {
    Envelope envelope;
    check_handle_call(recvmsg(socket_.get(), &envelope.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    int number = -1;
    ucred sender{};
    for (cmsghdr* part = CMSG_FIRSTHDR(&envelope.message); part;
         part = CMSG_NXTHDR(&envelope.message, part)) {
      if (part->cmsg_type == SCM_RIGHTS) std::memcpy(&number, CMSG_DATA(part), sizeof number);
      if (part->cmsg_type == SCM_CREDENTIALS) std::memcpy(&sender, CMSG_DATA(part), sizeof sender);
    }
    Descriptor came(number);
    if (came && sender.pid == from.process) return came;
    fail("has not been sent a handle to memory by the rank that should send it");
  }

 private:
  struct Envelope {
    char byte = 0;
    iovec contents{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(ucred))> parts{};
    msghdr message{nullptr, 0, &contents, 1, parts.data(), parts.size(), 0};
  };

  Descriptor socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  Name name_;
};

}  // namespace

/// It goes in steps, and after each the ranks learn whether all have succeeded: the driver would
/// wait for ever for one that had not.
class Window::Maker {
 public:
  Maker(CommunicatorState& group, const Source& source, Window& window)
      : group_(group.shared_from_this()), source_(source), window_(window) {
    window.by_rank.resize(ranks_);
  }

  void make_alarm() {
    attempt([&] {
      void* memory = nullptr;
      device_->check(
          device_->allocate_on_host(&memory, sizeof *window_.alarm, api::mapped_to_device),
          "allocate a flag");
      window_.undo_.emplace_back([memory] { Peering::get().free_on_host(memory); });
      window_.alarm = new (memory) std::uint64_t(0);
      device_->check(device_->device_address_of(&window_.alarm_on_device, memory, 0), "map a flag");
    });
  }

  void share_by_ipc() {
    Peering::IpcHandle own{};
    step([&] {
      Address& memory = window_.by_rank[rank_];
      device_->check(device_->allocate(&memory, bytes), "allocate a window");
      // Once offered it is never freed, since nothing says when the others have closed it.
      device_->check(driver_.get_ipc_handle(&own, memory), "share a window");
      clear();
    });
    const std::vector<Peering::IpcHandle> handles = gather(group_, source_, own);
    step([&] {
      for (int peer = 0; peer < ranks_; ++peer) {
        if (peer == rank_) continue;
        Address& theirs = window_.by_rank[peer];
        device_->check(driver_.open_ipc_handle(&theirs, handles[peer], Peering::lazy_peer_access),
                       "map a peer's window");
        window_.undo_.emplace_back([theirs] { Peering::get().close_ipc_handle(theirs); });
      }
    });
  }

  void share_through_switch() {
    Peering::Handle own = 0, all = 0;
    step([&] {
      socket_ = std::make_unique<HandleSocket>();
      Peering::Multicast multicast{static_cast<unsigned>(ranks_), bytes};
      device_->check(driver_.multicast_granularity(&grain_, &multicast, 0), "use the switch");
      size_ = multicast.size = round_up(bytes, static_cast<std::int64_t>(grain_));
      const Peering::Allocation allocation{.location = {.device = device_->handle}};
      keep(driver_.create_memory(&own, size_, &allocation, 0), own, "allocate a window");
      window_.by_rank[rank_] = map(own);
      clear();
      if (rank_ == 0) keep(driver_.create_multicast(&all, &multicast), all, "use the switch");
    });
    names_ = gather(group_, source_, socket_ ? socket_->name() : HandleSocket::Name());
    for (int owner = 0; owner < ranks_; ++owner) {
      const Peering::Handle theirs = spread(owner, own);
      if (owner != rank_) attempt([&] { window_.by_rank[owner] = map(theirs); });
    }
    all = spread(0, all);
    step([&] { device_->check(driver_.add_device(all, device_->handle), "join the switch"); });
    step([&] {
      device_->check(driver_.bind(all, 0, own, 0, size_, 0), "bind a window to the switch");
      window_.undo_.emplace_back([all, device = device_->handle, size = size_] {
        Peering::get().unbind(all, device, 0, size);
      });
    });
    step([&] { window_.multicast = map(all); });
  }

  std::string problem;

 private:
  void attempt(detail::FunctionRef<void()> action) {
    try {
      if (problem.empty()) action();
    } catch (const Error& error) {
      problem = fmt::format("rank {} {}", rank_, error.what());
    }
  }

  void step(detail::FunctionRef<void()> action) {
    attempt(action);
    std::array<char, 200> own{};
    problem.copy(own.data(), own.size() - 1);
    for (const auto& theirs : gather(group_, source_, own) | std::views::reverse) {
      if (theirs[0] != 0) problem = theirs.data();
    }
  }

  void clear() const {
    const cuda::OwnedStream stream = cuda::make_stream();
    device_->check(device_->fill(window_.by_rank[rank_], 0, bytes, stream.get()), "clear a window");
    device_->check(device_->synchronise(stream.get()), "clear a window");
  }

  void keep(api::Result result, const Peering::Handle& handle, std::string_view what) const {
    device_->check(result, what);
    window_.undo_.emplace_back([handle] { Peering::get().release(handle); });
  }

  [[nodiscard]] Address map(Peering::Handle handle) const {
    Address address = 0;
    device_->check(driver_.reserve(&address, size_, grain_, 0, 0), "map a window");
    window_.undo_.emplace_back(
        [address, size = size_] { Peering::get().unreserve(address, size); });
    device_->check(driver_.map(address, size_, 0, handle, 0), "map a window");
    window_.undo_.emplace_back([address, size = size_] { Peering::get().unmap(address, size); });
    const Peering::Access access{.location = {.device = device_->handle}};
    device_->check(driver_.set_access(address, size_, &access, 1), "reach a window");
    return address;
  }

  /// Gives every rank a handle to what `owner`'s `handle` stands for.
  Peering::Handle spread(int owner, Peering::Handle handle) {
    step([&] {
      if (owner != rank_) return;
      int number = -1;
      device_->check(driver_.export_handle(&number, handle, Peering::file_descriptor, 0),
                     "share a window");
      check_handle_call(number);
      const Descriptor exported(number);
      for (int peer = 0; peer < ranks_; ++peer) {
        if (peer != rank_) socket_->send(names_[peer], exported);
      }
    });
    step([&] {
      if (owner == rank_) return;
      const Descriptor came = socket_->take(names_[owner]);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes it so
      void* const as_pointer = reinterpret_cast<void*>(static_cast<std::intptr_t>(came.get()));
      keep(driver_.import_handle(&handle, as_pointer, Peering::file_descriptor), handle,
           "take a peer's window");
    });
    return handle;
  }

  const cuda::InContext device_;
  const Peering& driver_ = Peering::get();
  const CommunicatorRef group_;
  const Source& source_;
  Window& window_;
  const int rank_ = group_->wiring.rank;
  const int ranks_ = group_->wiring.size;
  std::size_t grain_ = 0;
  std::size_t size_ = 0;
  std::unique_ptr<HandleSocket> socket_;
  std::vector<HandleSocket::Name> names_;
};

std::unique_ptr<Window> Window::make(CommunicatorState& group, const Source& source,
                                     bool with_multicast, std::string& why_not) {
  std::unique_ptr<Window> window(new Window);
  Maker maker(group, source, *window);
  maker.make_alarm();
  with_multicast ? maker.share_through_switch() : maker.share_by_ipc();
  why_not = maker.problem;
  return why_not.empty() ? std::move(window) : nullptr;
}

Window::~Window() {
  const cuda::InContext device;
  for (const auto& undo : undo_ | std::views::reverse) undo();
}

}  // namespace sennit::comm::gpu
