#include <filesystem>
#include <fstream>

#include "apps/commands.hpp"
#include "apps/json.hpp"
#include "apps/output_file.hpp"
#include "apps/ranks.hpp"
#include "apps/solver/conjugate_gradients.hpp"
#include "apps/solver/matrix_market.hpp"
#include "apps/solver/problem.hpp"

namespace sennit::app {
namespace {

int list_records(bool json) {
  Json rows = Json::array();
  const std::vector<TuningRecord> records = tuning_records();
  if (!json && records.empty()) fmt::print("there are no tuning records\n");
  for (const TuningRecord& record : records) {
    if (!record.problem.empty()) {
      rows.push_back({{"path", record.path}, {"problem", record.problem}});
      if (!json) fmt::print("{}: not used, since {}\n", record.path, record.problem);
      continue;
    }
    rows.push_back({{"path", record.path},
                    {"name", record.name},
                    {"cpu", record.cpu},
                    {"size_class", record.size_class},
                    {"threads", record.threads},
                    {"ranks", record.ranks},
                    {"finished", record.finished},
                    {"config", record.config},
                    {"default_seconds", record.default_seconds},
                    {"best_seconds", record.best_seconds}});
    if (json) continue;
    const std::string found =
        record.config.empty()
            ? "the default"
            : fmt::format("{:.2f}x with {}", record.default_seconds / record.best_seconds,
                          record.config);
    fmt::print("\"{}\", under 2^{} bytes, on {}, threads {}, ranks {}: {}\n", record.name,
               record.size_class, record.cpu, record.threads, record.ranks,
               record.finished ? found : "unfinished");
  }
  if (json) print_json({{"records", rows}});
  return exit_success;
}

int report_count(const char* done, int count, bool json) {
  if (json) print_json({{done, count}});
  if (!json) fmt::print("{} {} record{}\n", done, count, count == 1 ? "" : "s");
  return exit_success;
}

int export_records(const std::optional<std::string>& path, bool json) {
  for (const TuningRecord& record : tuning_records()) {
    if (!record.problem.empty())
      fmt::print(stderr, "sennit: {} is left out, since {}\n", record.path, record.problem);
  }
  const std::string text = export_tuning_records();
  if (!path) {
    std::fputs(text.c_str(), stdout);
    return exit_success;
  }
  if (path->ends_with(".gz")) reject("{}: records are not compressed", *path);
  write_whole(*path, text);
  return report_count("exported", static_cast<int>(Json::parse(text)["records"].size()), json);
}

int import_records(const std::optional<std::string>& path, bool json) {
  constexpr std::size_t most_bytes = 256 << 20;
  if (!path) reject("tune import needs a file");
  std::ifstream file(*path, std::ios::binary);
  std::string text;
  for (std::array<char, 65536> block{};
       text.size() <= most_bytes && file.read(block.data(), block.size()).gcount() > 0;)
    text.append(block.data(), file.gcount());
  if (text.size() > most_bytes) reject("{}: it is too large", *path);
  if (!file.eof()) reject("{}: {}", *path, std::generic_category().message(errno));
  try {
    return report_count("imported", import_tuning_records(text), json);
  } catch (const Error& error) {
    reject("{}: {}", *path, error.what());
  }
}

Json to_json(const std::string& name, const std::string& shape, const TuneReport& report) {
  const TuneFailures& failures = report.failures;
  return {{"name", name},
          {"shape", shape},
          {"finished", report.finished},
          {"config", report.config},
          {"default_seconds", report.default_seconds},
          {"best_seconds", report.best_seconds},
          {"tried", report.tried},
          {"skipped", report.skipped},
          {"failures",
           {{"crashed", failures.crashed},
            {"hung", failures.hung},
            {"out_of_memory", failures.out_of_memory},
            {"wrong", failures.wrong},
            {"other", failures.other}}},
          {"seconds", report.seconds},
          {"log", report.log}};
}

bool names_a_file(const std::string& what) {
  std::error_code ignored;
  return what.find_first_of("./") != std::string::npos ||
         (!is_workload(what) && std::filesystem::exists(what, ignored));
}

int search(const TuneCommand& command, bool json) {
  const bool is_matrix = command.problem || names_a_file(command.what);  // before MPI starts
  const Communicator world = Communicator::world();
  Json rows = Json::array();
  const auto add = [&](const std::string& name, const std::string& shape,
                       const TuneReport& report) {
    rows.push_back(to_json(name, shape, report));
    if (!json && world.rank() == 0) fmt::print("{}, {}: {}", name, shape, report.text);
    std::fflush(stdout);
  };
  if (is_matrix) {
    SparseMatrix matrix{Share(0, 0, 1)};
    together(world, [&] {
      if (command.size) reject("--size is for a workload, not a matrix");
      matrix = command.problem ? generate_problem(*command.problem, world)
                               : read_matrix(command.what, world.rank(), world.size());
    });
    const std::string shape = fmt::format("{} rows", matrix.share.all);
    add(command.problem.value_or(command.what), shape,
        tune_solver(world, std::move(matrix), command.options));
  } else {
    tune_workload(command, add);
  }
  if (json && world.rank() == 0) print_json({{"rows", rows}});
  return exit_success;
}

}  // namespace

int run_tune(const TuneCommand& command, bool json) {
  if (command.what == "export") return export_records(command.file, json);
  if (command.what == "import") return import_records(command.file, json);
  if (command.file) reject("tune {} takes no {}", command.what, *command.file);
  if (command.what == "list") return list_records(json);
  if (command.what == "clear") return report_count("removed", clear_tuning_records(), json);
  if (command.what.empty() && !command.problem)
    reject("tune needs a workload, a matrix file, --problem, or one of: list clear export import");
  return search(command, json);
}

}  // namespace sennit::app
