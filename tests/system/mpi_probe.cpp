// A program that uses MPI itself, and Sennit on its communicators.
#include <cstdio>
#include <sennit/mpi.hpp>
#include <string>
#include <thread>
#include <vector>

using namespace sennit;

namespace {

void expect(bool holds, const char* what) {
  if (!holds) throw Error(what);
}

template <class Action>
void expect_error(const char* text, const Action& action) {
  std::string message = "no error";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  expect(message.find(text) != std::string::npos, message.c_str());
}

/// Each of these hangs unless a call has done its part by the time that it returns.
void mix_calls(const Communicator& world) {
  const int next = (world.rank() + 1) % world.size(),
            previous = (world.rank() + world.size() - 1) % world.size();
  const View<double> large("large", 300000);
  std::vector<double> out(300000, 1), in(out.size());
  fill(large, world.rank());
  send(world, large, next);
  if (world.rank() == 0) recv(world, large, previous);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank() != 0) recv(world, large, previous);
  expect(large.host()(299999) == previous, "a message");

  MPI_Request request = MPI_REQUEST_NULL;
  if (world.rank() == 0) MPI_Isend(out.data(), 300000, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
  if (world.rank() == 1)
    MPI_Recv(in.data(), 300000, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  all_reduce(world, View<double>::wrap(out.data(), 0));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  all_reduce(world, View<double>::wrap(out.data(), out.size()));
  expect(out.back() == world.size(), "a sum in the program's own memory");
}

void use_halves(const Communicator& world) {
  for (int round = 0; round < 20; ++round) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, 0, &half);
    const Communicator ranks(half);
    MPI_Comm_free(&half);
    const Variable<int> own("own", 1), all("all", 1);
    capture([&] {
      all_reduce(ranks, own);
      all_reduce(world, all);
    })
        .launch_async()
        .wait();
    expect(
        own.get() == ranks.size() && all.get() == world.size() && ranks.rank() == world.rank() / 2,
        "halves");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  expect_error("has not been initialised", [] { return Communicator{MPI_COMM_WORLD}; });
  MPI_Init(&argc, &argv);
  const Communicator world = Communicator::world();
  expect(Communicator(MPI_COMM_WORLD).size() == world.size() &&
             Communicator(MPI_COMM_SELF).size() == 1,
         "sizes");
  expect_error("MPI_COMM_NULL", [] { return Communicator{MPI_COMM_NULL}; });
  mix_calls(world);
  use_halves(world);
  const View<float> shared = world.allocate<float>("shared", 10000);
  const Graph graph = capture([&] { all_reduce(world, shared); });
  graph.launch();
  std::exception_ptr on_thread;
  std::thread([&] {
    try {
      send(world, shared, 0);
    } catch (const Error&) {
      on_thread = std::current_exception();
    }
  }).join();
  expect_error("only the thread that initialised MPI",
               [&] { on_thread ? std::rethrow_exception(on_thread) : void(); });
  MPI_Finalize();
  expect_error("has been finalised", [&] { graph.launch(); });
  expect_error("has been finalised", [&] { barrier(world); });
  std::fputs("done\n", stdout);  // in one write, even if MPI has turned buffering off
} catch (const Error& error) {
  std::printf("%s\n", error.what());
  return 1;
}
