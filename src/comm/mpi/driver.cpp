#include "comm/mpi/driver.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>

namespace sennit::comm {
namespace {

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error("MPI failed: " + std::string(text.data(), length));
}

/// A handle is a pointer in one MPI and an int in another.
template <class To, class From>
To recast(From from) {
  To to{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  std::memcpy(static_cast<void*>(&to), static_cast<void*>(&from), std::min(sizeof to, sizeof from));
  return to;
}

MPI_Comm native(Driver::Comm comm) { return recast<MPI_Comm>(comm); }
MPI_Request native(Driver::Request request) { return recast<MPI_Request>(request); }

MPI_Datatype type_of(detail::Type type) {
  switch (type) {
    case detail::Type::I32: return MPI_INT32_T;
    case detail::Type::I64: return MPI_INT64_T;
    case detail::Type::U32: return MPI_UINT32_T;
    case detail::Type::U64: return MPI_UINT64_T;
    case detail::Type::F32: return MPI_FLOAT;
    default: return MPI_DOUBLE;
  }
}

MPI_Op op_of(detail::Combine combine) {
  switch (combine) {
    case detail::Combine::Sum: return MPI_SUM;
    case detail::Combine::Prod: return MPI_PROD;
    case detail::Combine::Min: return MPI_MIN;
    case detail::Combine::Max: return MPI_MAX;
    case detail::Combine::And: return MPI_BAND;
    case detail::Combine::Or: return MPI_BOR;
    default: return MPI_BXOR;
  }
}

template <class Call, class... Args>
Driver::Request begin(Call call, Args... args) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(call(args..., &request));
  return recast<Driver::Request>(request);
}

template <class Call, class... Args>
int ask(Call call, Args... args) {
  int answer = 0;
  check(call(args..., &answer));
  return answer;
}

class Mpi final : public Driver {
 public:
  [[nodiscard]] State state() const override {
    if (ask(MPI_Finalized) != 0) return State::Finished;
    return ask(MPI_Initialized) != 0 ? State::Running : State::NotStarted;
  }
  void start() override { ask(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_MULTIPLE); }
  void finish() override { MPI_Finalize(); }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

  void before_finish(void (*call)()) override {
    const auto on_delete = [](MPI_Comm, int, void* value, void*) {
      reinterpret_cast<void (*)()>(value)();
      return MPI_SUCCESS;
    };
    int key = 0;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, reinterpret_cast<void*>(call)));
  }

  [[nodiscard]] Threads threads() const override {
    const int level = ask(MPI_Query_thread);
    if (level == MPI_THREAD_MULTIPLE) return Threads::Any;
    return level == MPI_THREAD_SERIALIZED ? Threads::OneAtATime : Threads::OnlyMain;
  }
  [[nodiscard]] bool is_main_thread() const override { return ask(MPI_Is_thread_main) != 0; }
  [[nodiscard]] int greatest_tag() const override {
    return *static_cast<int*>(attribute(MPI_COMM_WORLD, MPI_TAG_UB));
  }

  [[nodiscard]] Comm world() const override { return recast<Comm, MPI_Comm>(MPI_COMM_WORLD); }
  [[nodiscard]] Comm from_user(const void* handle) const override {
    MPI_Comm comm = *static_cast<const MPI_Comm*>(handle);
    if (comm == MPI_COMM_NULL) throw std::runtime_error("the MPI_Comm is MPI_COMM_NULL");
    if (ask(MPI_Comm_test_inter, comm) != 0)
      throw std::runtime_error("the MPI_Comm is an inter-communicator");
    return recast<Comm>(comm);
  }
  [[nodiscard]] void* attached(Comm comm) const override {
    return key_ == MPI_KEYVAL_INVALID ? nullptr : attribute(native(comm), key_);
  }
  void attach(Comm comm, void* value, void (*freed)(void*)) override {
    const auto on_delete = [](MPI_Comm, int, void* attached, void* call) {
      reinterpret_cast<void (*)(void*)>(call)(attached);
      return MPI_SUCCESS;
    };
    if (key_ == MPI_KEYVAL_INVALID)
      check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key_,
                                   reinterpret_cast<void*>(freed)));
    check(MPI_Comm_set_attr(native(comm), key_, value));
  }
  Comm duplicate(Comm comm) override {
    MPI_Comm copy = MPI_COMM_NULL;
    check(MPI_Comm_dup(native(comm), &copy));
    check(MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN));
    return recast<Comm>(copy);
  }
  void free(Comm comm) override {
    MPI_Comm handle = native(comm);
    check(MPI_Comm_free(&handle));
  }
  [[nodiscard]] int rank(Comm comm) const override { return ask(MPI_Comm_rank, native(comm)); }
  [[nodiscard]] int size(Comm comm) const override { return ask(MPI_Comm_size, native(comm)); }

  Request send(Comm comm, const void* data, int bytes, int peer, int tag) override {
    return begin(MPI_Isend, data, bytes, MPI_BYTE, peer, tag, native(comm));
  }
  Request receive(Comm comm, void* data, int bytes, int peer, int tag) override {
    return begin(MPI_Irecv, data, bytes, MPI_BYTE, peer, tag, native(comm));
  }
  std::optional<Arrival> probe(Comm comm, std::optional<int> tag) override {
    int found = 0;
    MPI_Status status;
    check(MPI_Iprobe(MPI_ANY_SOURCE, tag.value_or(MPI_ANY_TAG), native(comm), &found, &status));
    if (found == 0) return std::nullopt;
    return Arrival{status.MPI_SOURCE, ask(MPI_Get_count, &status, MPI_BYTE), status.MPI_TAG};
  }
  bool test(Request request) override {
    MPI_Request handle = native(request);
    int done = 0;
    check(MPI_Test(&handle, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }
  void cancel(Request request) override {
    MPI_Request handle = native(request);
    check(MPI_Cancel(&handle));
  }
  void forget(Request request) override {
    MPI_Request handle = native(request);
    check(MPI_Request_free(&handle));
  }

  Request barrier(Comm comm) override { return begin(MPI_Ibarrier, native(comm)); }
  Request all_reduce(Comm comm, void* data, int count, detail::Reduction how) override {
    return begin(MPI_Iallreduce, MPI_IN_PLACE, data, count, type_of(how.type), op_of(how.combine),
                 native(comm));
  }
  Request reduce_scatter(Comm comm, const void* in, void* out, int count,
                         detail::Reduction how) override {
    return begin(MPI_Ireduce_scatter_block, in, out, count, type_of(how.type), op_of(how.combine),
                 native(comm));
  }
  Request all_gather(Comm comm, void* whole, int share_bytes) override {
    return begin(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, whole, share_bytes, MPI_BYTE,
                 native(comm));
  }
  Request all_to_all(Comm comm, const void* in, void* out, int share_bytes) override {
    return begin(MPI_Ialltoall, in, share_bytes, MPI_BYTE, out, share_bytes, MPI_BYTE,
                 native(comm));
  }
  Request broadcast(Comm comm, void* data, int bytes, int root) override {
    return begin(MPI_Ibcast, data, bytes, MPI_BYTE, root, native(comm));
  }

 private:
  static void* attribute(MPI_Comm comm, int key) {
    void* value = nullptr;
    return ask(MPI_Comm_get_attr, comm, key, static_cast<void*>(&value)) != 0 ? value : nullptr;
  }

  int key_ = MPI_KEYVAL_INVALID;
};

}  // namespace
}  // namespace sennit::comm

extern "C" [[gnu::visibility("default")]] sennit::comm::Driver* sennit_mpi_driver() {
  static auto* const driver = new sennit::comm::Mpi;
  return driver;
}
