#include <algorithm>
#include <cctype>
#include <optional>
#include <span>
#include <stdexcept>

#include "benchmarks/contender.hpp"
#include "benchmarks/cuda/suite.hpp"

namespace sennit::bench::gpu {
namespace {

/// Sennit's side. Pinned memory would be copied at every launch, so the arrays are pinned only to
/// be reset or read.
class Resident final : public Workload {
 public:
  explicit Resident(std::unique_ptr<Workload> workload) : workload_(std::move(workload)) {
    graph_ = workload_->graph();
    workload_->set_pinned(false);
  }

  void reset() override {
    workload_->set_pinned(true);
    workload_->reset();
    workload_->set_pinned(false);
  }
  void reset_for_timing() override {
    reset();
    run_sennit();  // this one uploads the arrays
  }
  [[nodiscard]] int runs_per_reset() const override { return workload_->runs_per_reset(); }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    workload_->set_pinned(true);
    std::vector<double> checksums = workload_->result(from_sennit);
    workload_->set_pinned(false);
    return checksums;
  }

 private:
  std::unique_ptr<Workload> workload_;
};

/// The baselines' side. Its workload only makes inputs and checksums, on the host.
class Mirrored final : public Workload {
 public:
  Mirrored(const Gpu& gpu, std::unique_ptr<Workload> workload)
      : workload_(std::move(workload)), mirror_(gpu) {}

  Versions versions() { return workload_->in_cuda(mirror_); }

  void reset() override {
    workload_->reset();
    mirror_.upload();
  }
  [[nodiscard]] int runs_per_reset() const override { return workload_->runs_per_reset(); }
  [[nodiscard]] std::vector<double> result(bool from_sennit) const override {
    mirror_.download();
    return workload_->result(from_sennit);
  }

 private:
  std::unique_ptr<Workload> workload_;
  Mirror mirror_;
};

struct Baseline {
  std::string description;
  Contender contender;
};

/// The loops on a stream, the loops as a graph, and then those by hand.
std::vector<Baseline> baselines_of(const Gpu& gpu, Mirrored& workload) {
  const Versions versions = workload.versions();
  std::vector<Baseline> all;
  const auto add = [&](const std::string& description, std::function<void()> run) {
    all.push_back({description, {workload, Runner::Cuda, std::move(run)}});
  };
  add("loops", gpu.on_stream(versions.loops));
  add("graph", gpu.as_graph(versions.loops));
  for (const auto& [description, launches] : versions.by_hand) {
    add(description, gpu.as_graph(launches));
    // A graph of one kernel may cost more than it saves.
    if (launches.size() == 1) add(description + ", without a graph", gpu.on_stream(launches));
  }
  return all;
}

// These sizes leave partial warps, blocks, tiles and strips.
const std::vector<Row>& tiny_rows() {
  static const std::vector<Row> all{
      {"chain", tiny, 20002, 0, [] { return make_chain(20002, false); }},
      {"chain-kept", tiny, 20002, 0, [] { return make_chain(20002, true); }},
      {"launches", tiny, 250, 0, [] { return make_launches(250); }},
      {"maths", tiny, 20002, 0, [] { return make_maths(20002); }},
      {"stream", tiny, 20002, 0, [] { return make_stream(20002, false); }},
      {"triad", tiny, 20002, 0, [] { return make_stream(20002, true); }},
      {"heat", tiny, 106 * 106, 0, [] { return make_heat(106); }},
      {"cg-stencil", tiny, 72 * 72, 0, [] { return make_cg_stencil(72); }},
      {"cg-sparse", tiny, 6 * 6 * 6, 0, [] { return make_cg_sparse(6); }},
  };
  return all;
}

bool is_simulation(const Row& row) {
  return std::ranges::count(tiny_simulation_rows(), row.name, &Row::name) > 0;
}

void time_in_turn(const std::vector<Contender*>& contenders, const Row& row, int rounds) {
  for (int round = 0; round < (row.shape == tiny ? 1 : rounds); ++round) {
    for (Contender* contender : contenders)
      row.shape == tiny ? contender->time_once() : contender->time_round();
  }
}

/// Nobody has written these in CUDA, so the plain graph is Sennit's own, with nothing fused.
Measurement measure_simulation(const Row& row, int rounds) {
  const std::unique_ptr<Workload> workload = row.make();
  workload->graph().configure("");
  Contender on_cpu(*workload, Runner::OpenMp, [&] { workload->run_loops(); });
  Contender sennit(*workload, Runner::Sennit, [&] { workload->run_sennit(); });
  Contender unfused(*workload, Runner::Sennit, workload->other_ways().front().second);
  Measurement measured;
  const std::vector<double> expected = sennit.result();
  if (!agree(expected, on_cpu.result())) measured.disagreeing.emplace_back("OpenMP on the CPU");
  if (!agree(expected, unfused.result())) measured.disagreeing.emplace_back("graph");
  time_in_turn({&sennit, &unfused}, row, rounds);
  measured.graph = unfused.timing();
  measured.sennit = sennit.timing();
  return measured;
}

}  // namespace

Choice choose(const std::vector<Row>& wanted, bool was_named, bool is_tiny) {
  Choice choice;
  for (const Row& row : wanted) {
    const std::vector<Row>& small = is_simulation(row) ? tiny_simulation_rows() : tiny_rows();
    const auto found = std::ranges::find(small, row.name, &Row::name);
    if (found == small.end()) {
      choice.left_out.push_back(row.name);
    } else if (!is_tiny) {
      choice.rows.push_back(row);
    } else if (choice.rows.empty() || choice.rows.back().name != row.name) {
      choice.rows.push_back(*found);
    }
  }
  if (!choice.left_out.empty() && (was_named || choice.rows.empty()))
    throw std::runtime_error(choice.left_out.front() +
                             " has no CUDA baseline, so it is not timed with SENNIT_BACKEND=cuda");
  return choice;
}

std::string caveat_for(std::string gpu_name) {
  for (char& letter : gpu_name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (gpu_name.find("stand-in") == std::string::npos) return "";
  return "This is a stand-in for a GPU, so the times mean nothing.";
}

Row resident(Row row) {
  if (is_simulation(row)) return row;
  row.make = [make = std::move(row.make)] { return std::make_unique<Resident>(make()); };
  return row;
}

Measurement measure(const Gpu& gpu, const Row& row, int rounds) {
  if (is_simulation(row)) return measure_simulation(row, rounds);
  Resident workload(row.make());
  workload.graph().configure("");
  Contender sennit(workload, Runner::Sennit, [&] { workload.run_sennit(); });
  Mirrored mirrored(gpu, row.make());
  std::vector<Baseline> baselines = baselines_of(gpu, mirrored);

  Measurement measured;
  std::vector<Contender*> contenders{&sennit};
  const std::vector<double> expected = sennit.result();
  for (auto& [description, contender] : baselines) {
    if (!agree(expected, contender.result())) measured.disagreeing.push_back(description);
    contenders.push_back(&contender);
  }
  std::optional<Contender> copy;
  if (row.name == "triad")  // which reads two arrays and writes one
    contenders.push_back(
        &copy.emplace(mirrored, Runner::Cuda, gpu.as_copy(3 * sizeof(double) * row.size / 2)));
  time_in_turn(contenders, row, rounds);
  if (copy) measured.copy = copy->timing();
  const Baseline& fastest = *std::ranges::min_element(
      std::span(baselines).subspan(2), {},
      [](const Baseline& baseline) { return baseline.contender.timing().seconds; });
  measured.loops = baselines[0].contender.timing();
  measured.graph = baselines[1].contender.timing();
  measured.hand = fastest.contender.timing();
  measured.hand_version = fastest.description;
  measured.sennit = sennit.timing();
  return measured;
}

}  // namespace sennit::bench::gpu
