// Rank 0 listens on an abstract socket, which leaves nothing in the file system. Once all the
// others have called, it hands each the file, waits until each has taken its lock, and tells them
// to go.
#include "comm/local/rendezvous.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/threads/interrupt.hpp"

namespace sennit::comm {
namespace {

constexpr rlim_t longest_file = rlim_t{1} << 62;

/// What passes over a socket.
struct Word {
  int rank = 0;
  int size = 0;
  std::int64_t bytes = 0;
  std::array<char, 400> refusal{};  // from rank 0, unless all is well
};

int set_lock(int file, int rank, short type) {
  struct flock lock{.l_type = type, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
  return fcntl(file, F_SETLK, &lock);
}

void hold_place(int file, int rank) {
  if (set_lock(file, rank, F_WRLCK) != 0) fail("cannot lock memory: {}", last_system_error());
}

Descriptor new_socket() {
  Descriptor made(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made) fail("cannot make a socket: {}", last_system_error());
  return made;
}

ucred other_end_of(const Descriptor& connection) {
  ucred who{.uid = static_cast<uid_t>(-1)};
  socklen_t length = sizeof who;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &who, &length);
  return who;
}

class Meeting {
 public:
  Meeting(std::string_view name, Word own, double timeout_seconds)
      : own_(own), timeout_seconds_(timeout_seconds) {
    const std::string path = fmt::format("sennit/{}/{:x}", geteuid(), hash_bytes(name).low);
    std::ranges::copy(path, &address_.sun_path[1]);
    address_bytes_ = offsetof(sockaddr_un, sun_path) + 1 + path.size();
  }

  Descriptor host() {
    Descriptor file(memfd_create("sennit", MFD_CLOEXEC));
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    const auto length = static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, longest_file));
    if (length < own_.bytes) fail("its shared memory would pass the limit on the size of files");
    if (!file || ftruncate(file.get(), length) != 0 || fallocate(file.get(), 0, 0, own_.bytes) != 0)
      fail("cannot make shared memory: {}", last_system_error());
    hold_place(file.get(), 0);
    guests_.resize(own_.size);
    try {
      admit_all();
      for (int rank = 1; rank < own_.size; ++rank) tell(guests_[rank], own_, file.get());
      for (int rank = 1; rank < own_.size; ++rank) hear(guests_[rank], rank);
    } catch (const Error& error) {
      fmt::format_to_n(own_.refusal.data(), own_.refusal.size() - 1, "{}", error.what());
      tell_all();
      throw;
    }
    tell_all();
    return file;
  }

  Descriptor visit() {
    const Descriptor host = new_socket();
    while (connect(host.get(), address(), address_bytes_) != 0) {
      check_time(0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (other_end_of(host).uid != geteuid()) fail("a process of another user holds the name");
    tell(host, own_);
    Descriptor file;
    hear(host, 0, &file);
    if (!file) fail("too many files are open");
    hold_place(file.get(), own_.rank);
    tell(host, own_);
    hear(host, 0);
    return file;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] const sockaddr* address() const {
    return reinterpret_cast<const sockaddr*>(&address_);
  }

  void check_time(int awaited) const {
    interrupt::throw_if_any();
    const std::chrono::duration<double> waited = Clock::now() - start_;
    if (timeout_seconds_ > 0 && waited.count() > timeout_seconds_)
      fail("rank {} timed out after {} s waiting for rank {}", own_.rank, timeout_seconds_,
           awaited);
  }

  void await(const Descriptor& socket, int rank) const {
    constexpr int milliseconds = 20;
    for (pollfd ready{socket.get(), POLLIN, 0}; poll(&ready, 1, milliseconds) <= 0;)
      check_time(rank);
  }

  /// Room to pass one file with a word.
  struct Envelope {
    explicit Envelope(Word& word) : contents{&word, sizeof word} {}

    iovec contents;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> room{};
    msghdr message{.msg_iov = &contents,
                   .msg_iovlen = 1,
                   .msg_control = room.data(),
                   .msg_controllen = room.size()};
  };

  /// If the other end has gone, the next `hear` says so.
  static void tell(const Descriptor& connection, Word word, int file = -1) {
    Envelope envelope(word);
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.message);
    rights->cmsg_len = CMSG_LEN(sizeof file);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    if (file < 0) envelope.message.msg_controllen = 0;
    sendmsg(connection.get(), &envelope.message, MSG_NOSIGNAL);
  }

  void tell_all() const {
    for (const Descriptor& guest : guests_) {
      if (guest) tell(guest, own_);
    }
  }

  Word hear(const Descriptor& connection, int rank, Descriptor* file = nullptr) const {
    await(connection, rank);
    Word word;
    Envelope envelope(word);
    if (recvmsg(connection.get(), &envelope.message, MSG_CMSG_CLOEXEC) != sizeof word)
      fail("rank {} left before all had joined", rank);
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message); rights && file) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights), sizeof number);
      *file = Descriptor(number);
    }
    word.refusal.back() = '\0';
    if (word.refusal[0] != '\0') fail("{}", word.refusal.data());
    return word;
  }

  void admit_all() {
    const Descriptor listener = new_socket();
    if (bind(listener.get(), address(), address_bytes_) != 0 ||
        listen(listener.get(), own_.size) != 0)
      fail("{}", errno == EADDRINUSE ? "two processes say that they are rank 0"
                                     : "cannot listen: " + last_system_error());
    std::set<pid_t> processes{getpid()};
    for (int missing = 1; missing < own_.size;) {
      await(listener, missing);
      Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection) fail("cannot accept a connection: {}", last_system_error());
      const ucred who = other_end_of(connection);
      if (who.uid != geteuid()) continue;
      // Rank 0's place is spare, and there it hears of a refusal too.
      guests_[0] = std::move(connection);
      const Word word = hear(guests_[0], missing);
      if (word.size != own_.size)
        fail("rank 0 says that there are {} ranks, but rank {} says {}", own_.size, word.rank,
             word.size);
      if (word.bytes != own_.bytes) fail("ranks 0 and {} have different Sennits", word.rank);
      if (guests_.at(word.rank)) fail("two processes say that they are rank {}", word.rank);
      if (who.pid != 0 && !processes.insert(who.pid).second)
        fail("rank {} is in the same process as another rank", word.rank);
      guests_[word.rank] = std::move(guests_[0]);
      while (missing < own_.size && guests_[missing]) ++missing;
    }
  }

  Word own_;
  double timeout_seconds_;
  Clock::time_point start_ = Clock::now();
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t address_bytes_ = 0;
  std::vector<Descriptor> guests_;  // by rank
};

}  // namespace

Rendezvous::Rendezvous(std::string_view name, int rank, int size, std::int64_t bytes,
                       double timeout_seconds)
    : rank_(rank) {
  Meeting meeting(name, {rank, size, bytes}, timeout_seconds);
  file_ = rank == 0 ? meeting.host() : meeting.visit();
}

std::int64_t Rendezvous::file_bytes() const { return lseek(file(), 0, SEEK_END); }

bool Rendezvous::is_present(int rank) const {
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
  return fcntl(file(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void Rendezvous::leave() const { set_lock(file(), rank_, F_UNLCK); }

}  // namespace sennit::comm
