// Memory that is on the GPU already, and one process that uses both backends. tests/system runs
// these with no SENNIT_BACKEND too.
#include <numeric>
#include <random>

#include "helpers.hpp"

namespace {

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    CUcontext context = nullptr;
    ASSERT_EQ(DRIVER(cuInit)(0), CUDA_SUCCESS);
    ASSERT_EQ(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0), CUDA_SUCCESS);
    DRIVER(cuCtxPushCurrent)(context);
  }
  void TearDown() override {
    CUcontext context = nullptr;
    DRIVER(cuCtxPopCurrent)(&context);
  }
};

/// Another library's array of 0, 1, 2, ...
class Array {
 public:
  explicit Array(std::int64_t count) : count_(count) {
    DRIVER(cuMemAlloc)(&address_, bytes());
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0.0F);
    DRIVER(cuMemcpyHtoD)(address_, values.data(), bytes());
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { DRIVER(cuMemFree)(address_); }

  [[nodiscard]] float* data() const { return std::bit_cast<float*>(address_); }
  [[nodiscard]] View<float> view() const { return cuda::wrap(data(), count_); }
  [[nodiscard]] std::vector<float> read() const {
    std::vector<float> values(count_);
    DRIVER(cuMemcpyDtoH)(values.data(), address_, bytes());
    return values;
  }
  /// It does not wait.
  void set_to(float value) const {
    DRIVER(cuMemsetD32Async)(address_, std::bit_cast<unsigned>(value), count_, nullptr);
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(float); }

  std::int64_t count_;
  CUdeviceptr address_ = 0;
};

void add(const View<float>& to, const View<float>& from) {
  parallel_for("add", to.size(), [=](Index i) { to(i) += from(i); });
}

bool runs_on_gpu(const Graph& graph) {
  return !testing::Value(error_of([&] { cuda::graphs_of(graph); }),
                         HasSubstr("does not run on the GPU"));
}

TEST_F(OnGpu, LoopsWorkInPlaceAfterTheDefaultStream) {
  const Array x(4096), y(4096);
  const Graph graph = capture([&] { add(y.view(), x.view()); });
  EXPECT_TRUE(runs_on_gpu(graph));
  for (const float value : {1.0F, 5.0F}) {
    x.set_to(value);
    y.set_to(2);
    graph.launch();
    add(y.view(), x.view());
    EXPECT_THAT(y.read(), Each(2 + 2 * value));
  }
}

TEST_F(OnGpu, UnalignedStridedAndOverlappingParts) {
  const Array x(4099);
  const View<float> odd = cuda::wrap(x.data() + 1, 4096);
  parallel_for("double", odd.size(), [=](Index i) { odd(i) *= 2; });
  EXPECT_EQ(x.read()[4096], 8192);
  EXPECT_EQ(x.read()[4097], 4097);
  const View<float, 2> columns = cuda::wrap_strided(x.data(), {2, 3}, {1, 4});
  EXPECT_EQ(columns.host_read()(1, 2), 18);
  add(cuda::wrap(x.data() + 1, 4), cuda::wrap(x.data(), 4));
  EXPECT_THAT(contents(x.view().slice(0, 6)), ElementsAre(0, 2, 6, 12, 20, 10));
}

TEST_F(OnGpu, ARotationLeavesEachItsOwnMemory) {
  const Array a(64), b(64);
  const View<float> own("own", 64);
  b.set_to(7);
  const Graph graph = capture([&, x = a.view(), y = b.view()] {
    repeat(4, [&] {
      parallel_for("step", 64, [=](Index i) { x(i) += 100; });
      rotate(x, y, own);
    });
  });
  graph.launch();
  EXPECT_THAT(a.read(), Each(107));
  EXPECT_THAT(b.read(), Each(100));
  EXPECT_EQ(own.host_read()(63), 263);
}

TEST_F(OnGpu, AHostStepIsLentTheContents) {
  const Array array(6);
  const View<float> x = array.view(), odd = subview(x, Strided(1, 6, 2));
  capture([&] {
    add(x, x);
    on_host({}, {odd}, [=] { odd.host()(1) += 100; });
    add(x, x);
    on_host({}, {x.slice(0, 2)}, [=] { x.slice(0, 2).host()(0) = -1; });
  }).launch();
  EXPECT_THAT(array.read(), ElementsAre(-1, 4, 8, 212, 16, 20));
}

TEST_F(OnGpu, AnUpdateMovesAGraphThere) {
  const Array array(3);
  const View<float> x = iota<float>("x", 3);
  const Graph graph = capture([&] { add(x, x); });
  graph.update({{x, array.view()}});
  graph.launch();
  EXPECT_THAT(array.read(), ElementsAre(0, 2, 4));
}

TEST_F(OnGpu, MistakesAreErrors) {
  const Array array(3);
  std::vector<float> on_host(3);
  const View<float> x = array.view(), own("own", 3);
  EXPECT_THAT(error_of([&] { add(x, wrap(on_host)); }), HasSubstr("it mixes devices"));
  EXPECT_THAT(error_of([&] { capture([&] { add(x, own); }).update({{own, wrap(on_host)}}); }),
              HasSubstr("it mixes devices"));
  EXPECT_THAT(error_of([&] { cuda::wrap(on_host.data(), 3); }),
              HasSubstr("not to memory on a GPU"));
  EXPECT_THAT(error_of([&] { cuda::wrap(array.data(), 1LL << 38); }), HasSubstr("reach beyond"));
  EXPECT_THAT(error_of([&] { x.host(); }), HasSubstr("can only read it"));
  EXPECT_THAT(error_of([&] { static_cast<void>(x.pin()); }), HasSubstr("can only read it"));
  EXPECT_THAT(error_of([&] { static_cast<void>(cuda::pin(wrap(on_host))); }),
              HasSubstr("stay on the host"));
  const auto writes_meanwhile = [&] {
    add(x, x);
    array.set_to(9);
  };
  EXPECT_THAT(error_of([&] { static_cast<void>(capture(writes_meanwhile)); }),
              HasSubstr("the program wrote"));
  deep_copy(wrap(on_host), x);
  EXPECT_THAT(on_host, Each(9));
}

TEST_F(OnGpu, APinnedViewIsSharedWithOtherCode) {
  const View<float> x = iota<float>("x", 64);
  const Graph earlier = capture([&] { add(x, x); });
  earlier.launch();
  {
    const std::shared_ptr<float> pinned = cuda::pin(x);
    EXPECT_EQ(cuda::wrap(pinned.get(), 64).host_read()(63), 126);
    const auto set_to = [&](float value) {
      DRIVER(cuMemsetD32Async)(std::bit_cast<CUdeviceptr>(pinned.get()),
                               std::bit_cast<unsigned>(value), 64, nullptr);
    };
    set_to(1);
    earlier.launch();
    add(x.slice(1, 64), cuda::wrap(pinned.get(), 63));
    EXPECT_EQ(x.host_read()(63), 128);
    set_to(3);
  }
  earlier.launch();
  EXPECT_THAT(contents(x), Each(6));
}

TEST_F(OnGpu, ViewsPassBetweenTheBackends) {
  const View<float> x = iota<float>("x", 64), y("y", 64);
  std::vector<Graph> graphs;
  for (const char* name : {"cpu", "cuda", "reference"}) {
    const BackendScope scope(name);
    EXPECT_EQ(system_info().backend, name);
    add(x, x);
    graphs.push_back(capture([&] {
      add(y, x);
      rotate(x, y);
    }));
    EXPECT_EQ(runs_on_gpu(graphs.back()), name == std::string("cuda"));
  }
  for (int round = 0; round < 2; ++round) {
    for (const Graph& graph : graphs) graph.launch_async().wait();
  }
  EXPECT_EQ(x.host_read()(1), 8 * 13);
  EXPECT_EQ(y.host_read()(1), 8 * 8);
  EXPECT_THAT(error_of([] { const BackendScope scope("gpu"); }),
              HasSubstr("cpu, cuda or reference"));
  EXPECT_THAT(error_of([] { static_cast<void>(capture([] { const BackendScope scope("cpu"); })); }),
              HasSubstr("one backend"));
}

template <class T>
void expect_sorted_stably(std::int64_t count) {
  std::mt19937_64 random(count);
  const View<T> keys("keys", count);
  for (T& key : keys.host())
    key = static_cast<T>(static_cast<std::int64_t>(random()) >> random() % 64);
  const View<std::int32_t> from = iota<std::int32_t>("from", count);
  std::vector<std::int32_t> wanted = contents(from);
  std::ranges::stable_sort(wanted, {},
                           [before = contents(keys)](std::int32_t k) -> T { return before[k]; });
  sort_by_key(keys, from);
  EXPECT_EQ(contents(from), wanted);
}

TEST_F(OnGpu, SortsKeysOfEachSize) {
  const BackendScope scope("cuda");
  expect_sorted_stably<bool>(70);
  expect_sorted_stably<std::int8_t>(40001);
  expect_sorted_stably<std::uint16_t>(5000);
  expect_sorted_stably<float>(4097);
  expect_sorted_stably<double>(33);
  expect_sorted_stably<std::int64_t>(300);
}

/// tests/system counts its copies and its launches.
TEST_F(OnGpu, ASortInATimeLoopStaysThere) {
  const Array array(100);
  const View<float> x = array.view();
  capture([&] {
    repeat(101, [&] {
      parallel_for("flip", 100, [=](Index i) { x(i) = 1 - x(i); });
      sort_by_key(x);
    });
  }).launch();
  EXPECT_EQ(array.read().front(), -98);
  EXPECT_EQ(array.read().back(), 1);
}

}  // namespace
