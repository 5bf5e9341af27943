// How a connection begins and ends.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "comm/gpu/connection.hpp"
#include "comm/session.hpp"
#include "comm/transport/backoff.hpp"
#include "support/hash.hpp"
#include "support/settings.hpp"

namespace sennit::comm::gpu {
namespace {

using namespace std::chrono_literals;

/// A rank whose start has failed leaves the others waiting in theirs.
constexpr auto patience_to_start = 300s;
constexpr auto patience_to_end = 2s;

/// What a rank tells the others of itself.
struct Standing {
  std::array<char, 160> obstacle{};  // follows "rank 3"
  Peering::Uuid uuid{};
  Hardware hardware;

  void refuse(std::string_view why) { why.copy(obstacle.data(), obstacle.size() - 1); }
};

Standing own_standing(bool is_on_gpu, const Nccl*& nccl) {
  Standing own;
  if (!is_on_gpu) {
    own.refuse("is not on a GPU");
    return own;
  }
  try {
    if (!settings().shared_memory) fail("has SENNIT_TRANSPORT=mpi");
    std::string why_not;
    nccl = Nccl::open(why_not);
    if (!nccl) fail("{}", why_not);
    const cuda::InContext device;
    device->check(Peering::get().get_uuid(&own.uuid, device->handle), "name its GPU");
    int multicast = 0;
    device->device_attribute(&multicast, Peering::multicast_supported, device->handle);
    own.hardware = {device->multiprocessors, multicast != 0 && device->architecture >= 90};
  } catch (const Error& error) {
    own.refuse(error.what());
  }
  return own;
}

std::string first_obstacle(const std::vector<Standing>& all) {
  std::map<Peering::Uuid, std::size_t> ranks;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].obstacle[0] != 0)
      return fmt::format("rank {} {}", rank, all[rank].obstacle.data());
  }
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (const auto [first, is_new] = ranks.try_emplace(all[rank].uuid, rank); !is_new)
      return fmt::format("ranks {} and {} share a GPU, which NCCL does not allow", first->second,
                         rank);
  }
  return {};
}

/// NCCL's own handlers at exit would run before the session's, which is older.
void close_before_nccl_goes() {
  [[maybe_unused]] static const int once = std::atexit([] { Session::get().close_gpus(); });
}

}  // namespace

const Nccl* Nccl::open(std::string& why_not) {
  static const auto* const opened = []() -> std::pair<Nccl, std::string>* {
    auto* const result = new std::pair<Nccl, std::string>;
    auto& [nccl, problem] = *result;
    void* const library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
      problem = fmt::format("cannot open NCCL ({})", dlerror());
      return result;
    }
    bool has_all = true;
#define SENNIT_NCCL_LOOK_UP(member, name, result, parameters)                   \
  nccl.member = reinterpret_cast<decltype(nccl.member)>(dlsym(library, #name)); \
  has_all &= nccl.member != nullptr;
    SENNIT_NCCL_FUNCTIONS(SENNIT_NCCL_LOOK_UP)
    int version = 0;
    if (!has_all || nccl.get_version(&version) != success || version < least_version)
      problem = "has an NCCL older than 2.14";
    return result;
  }();
  why_not = opened->second;
  return why_not.empty() ? &opened->first : nullptr;
}

const Peering& Peering::get() {
  static const Peering peering = [] {
    Peering found;
    const auto find = [](const char* name, int version) {
      void* const function = cuda::Device::get().find(name, version);
      if (!function) fail("has a driver without {}", name);
      return function;
    };
#define SENNIT_PEERING_LOOK_UP(member, name, version, parameters) \
  found.member = reinterpret_cast<decltype(found.member)>(find(#name, version));
    SENNIT_PEERING_FUNCTIONS(SENNIT_PEERING_LOOK_UP)
    return found;
  }();
  return peering;
}

void Connection::agree_on(CommunicatorState& group) {
  Wiring& wiring = group.wiring;
  const Nccl* nccl = nullptr;
  Standing own = own_standing(group.is_on_gpu, nccl);
  const std::vector<Standing> all = wiring.gather(own);
  group.why_staged = first_obstacle(all);
  if (!group.why_staged.empty()) return;

  Hardware least = own.hardware;
  for (const Standing& rank : all) {
    least.multiprocessors = std::min(least.multiprocessors, rank.hardware.multiprocessors);
    least.has_multicast &= rank.hardware.has_multicast;
  }
  const cuda::InContext device;
  const auto connection = std::make_shared<Connection>(group, *nccl, least);
  std::optional<Nccl::Id> id;
  if (wiring.rank == 0 && nccl->make_id(&id.emplace()) != Nccl::success) id.reset();
  id = wiring.gather(id)[0];
  const std::string problem = id ? connection->initialise(*id) : "it gives no identifier";
  close_before_nccl_goes();
  if (!problem.empty()) own.refuse("cannot start NCCL: " + problem);
  group.why_staged = first_obstacle(wiring.gather(own));
  if (group.why_staged.empty()) {
    group.gpu = connection;
  } else if (wiring.rank == 0) {
    std::fprintf(stderr, "sennit: %s; transfers will go through the host\n",
                 group.why_staged.c_str());
  }
}

std::string Connection::initialise(const Nccl::Id& id) {
  identity = hash_bytes({id.data(), id.size()}).low;
  Nccl::Config config;
  Nccl::Result result = nccl.initialise(&comm_, group.wiring.size, id, group.wiring.rank, &config);
  if (result == Nccl::in_progress || result == Nccl::success) result = settle(patience_to_start);
  if (result != Nccl::success) return describe(result);
  // Or its kernels would wait for room behind those that are meant to hide them.
  int lowest = 0, highest = 0;
  const Peering& driver = Peering::get();
  const bool has_stream =
      driver.priority_range(&lowest, &highest) == api::success &&
      driver.create_stream(stream_.out(), api::stream_non_blocking, highest) == api::success;
  return has_stream ? "" : "there is no stream for it";
}

Nccl::Result Connection::state() const {
  Nccl::Result state = Nccl::success;
  const Nccl::Result asked = comm_ ? nccl.get_state(comm_, &state) : Nccl::success;
  return asked == Nccl::success ? state : asked;
}

Nccl::Result Connection::settle(std::chrono::seconds patience) const {
  for (Backoff backoff;; backoff.pause(false)) {
    const Nccl::Result now = state();
    if (now != Nccl::in_progress || backoff.waited() > patience) return now;
  }
}

std::string Connection::describe(Nccl::Result result) const {
  const std::string_view detail = nccl.last_error(nullptr);
  return fmt::format("{}{}{}", nccl.error_string(result), detail.empty() ? "" : ": ", detail);
}

void Connection::stop() noexcept {
  if (!comm_) return;
  const cuda::InContext device;
  // A kernel that is aborted may pass on rubbish, so the others must first have heard why.
  for (Backoff backoff; is_busy() && backoff.waited() < 1s;) backoff.pause(false);
  plans.stop();
  const Nccl::Comm comm = std::exchange(comm_, nullptr);
  if (held_by_graphs.use_count() == 1) {
    nccl.abort(comm);
    return;
  }
  // It stops the kernels at once, but returns only when those graphs have been destroyed.
  std::thread([abort = nccl.abort, comm] {
    const cuda::InContext in_context;
    abort(comm);
  }).detach();
}

void Connection::close(bool cleanly) noexcept {
  if (Session::is_forked()) return;
  const cuda::InContext device;
  // The process is ending, with a graph that NCCL would wait for.
  if (cleanly && held_by_graphs.use_count() > 1 && !is_busy()) comm_ = nullptr;
  if (comm_ && cleanly && !is_busy()) {
    const Nccl::Result begun = nccl.finalise(comm_);
    if ((begun == Nccl::success || begun == Nccl::in_progress) &&
        settle(patience_to_end) == Nccl::success)
      nccl.destroy(std::exchange(comm_, nullptr));
  }
  stop();
  if (!is_busy()) plans.unmap();
}

}  // namespace sennit::comm::gpu
