#include <dlfcn.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <sennit/info.hpp>

#include "apps/commands.hpp"
#include "apps/plan/commands.hpp"
#include "apps/ranks.hpp"

namespace sennit::app {
namespace {

/// CLI11 would read a leading zero as octal.
std::string as_decimal(std::string number) {
  while (number.size() > 1 && number.front() == '0') number.erase(0, 1);
  return number;
}

CLI::App* add_solve(CLI::App& app, SolveOptions& options) {
  CLI::App* solve =
      app.add_subcommand("solve", "Solve A x = b by Jacobi-preconditioned conjugate gradients");
  CLI::Option* matrix =
      solve->add_option("matrix", options.matrix,
                        "A symmetric positive definite matrix (Matrix Market, plain or .gz)");
  solve->add_option("--problem", options.problem, "Generate the matrix instead")
      ->type_name("poisson3d:N")
      ->excludes(matrix);
  solve->add_option("--rhs", options.rhs, "b (default: A times ones)")->type_name("FILE");
  solve->add_option("--tol", options.tolerance, "Stop at this relative residual")
      ->capture_default_str();
  solve->add_option("--max-iterations", options.max_iterations, "Default: ten times the rows")
      ->transform(as_decimal);
  solve->add_option("--output", options.output, "Write x here")->type_name("FILE");
  solve->add_flag("--explain", options.explain, "Show what was fused");
  return solve;
}

std::string check_seconds(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && seconds >= 0 && std::isfinite(seconds)
             ? ""
             : "expected a number of seconds";
}

CLI::App* add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App* bench =
      app.add_subcommand("bench", "Time Sennit beside OpenMP loops and code fused by hand");
  bench->add_option("names", options.names,
                    "Workloads (default: all but allreduce and overlap, which need mpirun)");
  bench->add_option("--size", options.size, "Only this one, such as 4096^2");
  CLI::Option* tuned =
      bench->add_flag("--tuned", options.tuned, "Tune each, and time that beside the default");
  bench->add_option("--rounds", options.rounds, "Turns that each version takes, on one rank")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str()
      ->excludes(tuned);
  bench->add_option("--budget", options.budget_seconds, "For each search (default: 10)")
      ->type_name("SECONDS")
      ->check(check_seconds)
      ->needs(tuned);
  bench->add_option("--random", options.random_seconds, "Also search at random for so long")
      ->type_name("SECONDS")
      ->check(check_seconds)
      ->needs(tuned);
  return bench;
}

CLI::App* add_tune(CLI::App& app, TuneCommand& command) {
  CLI::App* tune = app.add_subcommand("tune", "Search for faster knobs, or manage what was found");
  CLI::Option* what = tune->add_option(
      "what", command.what,
      "A workload of bench, or a matrix for solve; or list, clear, export or import");
  tune->add_option("file", command.file, "To export to, or import from");
  tune->add_option("--problem", command.problem, "Generate the matrix instead")
      ->type_name("poisson3d:N")
      ->excludes(what);
  tune->add_option("--size", command.size, "Only this one of the workload's, such as 4096^2");
  TuneOptions& options = command.options;
  tune->add_option("--budget", options.budget_seconds,
                   "In all (default: 10 for each size, or 60 if full)")
      ->type_name("SECONDS")
      ->check(check_seconds);
  tune->add_option_function<std::string>(
          "--effort",
          [&](const std::string& name) {
            options.effort = name == "full" ? Effort::Full : Effort::Quick;
          },
          "A quick search may end early")
      ->check(CLI::IsMember({"quick", "full"}));
  tune->add_option("--seed", options.seed, "Of its random choices")->transform(as_decimal);
  tune->add_option("--log", options.log, "Write every trial here, as CSV")->type_name("FILE");
  return tune;
}

using PlanCommands = std::vector<std::pair<CLI::App*, int (*)(const PlanOptions&)>>;

PlanCommands add_plan_commands(CLI::App& plan, PlanOptions& options) {
  const auto number = [](CLI::App* command, const char* name, auto& value, const char* help) {
    return command->add_option(name, value, help)->transform(as_decimal);
  };
  CLI::App* list = plan.add_subcommand("list", "Name the built-in algorithms");
  CLI::App* build = plan.add_subcommand("build", "Write a built-in algorithm as MSCCL++ JSON");
  CLI::App* verify = plan.add_subcommand("verify", "Prove a plan right, or say what is wrong");
  CLI::App* show = plan.add_subcommand("show", "Print a plan's steps and traffic");
  CLI::App* convert = plan.add_subcommand("convert", "Write a plan as today's MSCCL++ JSON");
  CLI::App* run = plan.add_subcommand("run", "Run all ranks in this process, and check the result");
  CLI::App* bench =
      plan.add_subcommand("bench", "Under mpirun: time a collective beside MPI's own");
  bench->add_option("what", options.algorithm,
                    "A collective (default: allreduce), a built-in algorithm, or a plan file");
  number(bench, "--min-bytes", options.min_bytes, "The first size")->capture_default_str();
  number(bench, "--max-bytes", options.max_bytes, "It doubles up to this")->capture_default_str();
  build->add_option("name", options.algorithm, "See sennit plan list")->required();
  number(build, "--ranks", options.ranks, "How many ranks take part")->required();
  auto& [instances, root, ranks_per_node] = options.algorithm_options;
  number(build, "--instances", instances, "Copies that run side by side")->capture_default_str();
  number(build, "--root", root, "Of a broadcast, reduce, gather or scatter")->capture_default_str();
  number(build, "--ranks-per-node", ranks_per_node, "Of the two-level all-reduce");
  for (CLI::App* command : {verify, show, convert, run})
    command->add_option("file", options.file, "MSCCL++ JSON or MSCCL XML, plain or .gz")
        ->required();
  for (CLI::App* command : {build, convert})
    command->add_option("--output", options.output, "Write it here")->type_name("FILE")->required();
  verify->add_flag("--strict", options.strict, "Exit 1 on any verdict but ok");
  convert->add_flag("--ignore-limits", options.ignore_limits,
                    "Write it even if MSCCL++ cannot run it");
  number(show, "--bytes", options.bytes, "The size of a rank's input")->capture_default_str();
  show->add_flag("--dot", options.dot, "Print only a Graphviz picture of the steps");
  number(run, "--count", options.count, "Elements on a rank, or for each rank")
      ->capture_default_str();
  number(run, "--seed", options.seed, "Take the steps one at a time, in a random order");
  for (CLI::App* command : {list, build, verify, show, convert, run, bench})
    command->add_flag("--json", options.json, "Print one JSON object");
  return {{list, list_plans},      {build, build_plan}, {verify, verify_plan}, {show, show_plan},
          {convert, convert_plan}, {run, run_plan},     {bench, bench_plan}};
}

/// How many arguments are Sennit's own. After those, `sennit mpi` has a program with its own.
int own_arguments(int argc, char** argv) {
  if (argc < 2 || argv[1] != std::string_view("mpi")) return argc;
  int count = 2;
  while (count < argc && argv[count][0] == '-') {
    const std::string_view option = argv[count++];
    if (option == "--") break;
    if (option == "--plan" && count < argc) ++count;
  }
  return count;
}

int run(int argc, char** argv) {
  CLI::App app("Sennit speeds up programs by fusing their loops", "sennit");
  app.set_version_flag("--version", [] { return system_info().version; });
  SolveOptions options;
  BenchOptions bench_options;
  TuneCommand tune_command;
  bool json = false;
  CLI::App* solve = add_solve(app, options);
  CLI::App* bench = add_bench(app, bench_options);
  CLI::App* tune = add_tune(app, tune_command);
  CLI::App* info = app.add_subcommand("info", "Show the CPU, and the settings in force");
  for (CLI::App* command : {solve, bench, tune, info})
    command->add_flag("--json", json, "Print one JSON object");
  PlanOptions plan_options;
  CLI::App* plan = app.add_subcommand("plan", "Build, verify, convert and run collective plans");
  const PlanCommands plan_commands = add_plan_commands(*plan, plan_options);
  plan->require_subcommand(0, 1);
  std::vector<std::string> mpi_plans;
  CLI::App* mpi = app.add_subcommand("mpi", "Run an unedited MPI program on Sennit's collectives");
  mpi->footer("As in: mpirun -n 4 sennit mpi PROGRAM [ARG...]");
  mpi->add_option("--plan", mpi_plans, "Use this plan where it suits; it may be given again")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app.require_subcommand(0, 1);
  const int own = own_arguments(argc, argv);
  try {
    app.parse(own, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  if (*solve) return run_solve(options, json);
  if (*bench) return run_bench(bench_options, json);
  if (*tune) return run_tune(tune_command, json);
  if (*info) return run_info(json);
  if (*mpi) return run_mpi(mpi_plans, argv + own);
  for (const auto& [command, action] : plan_commands) {
    if (*command) return action(plan_options);
  }
  std::cerr << app.help();
  return exit_bad_input;
}

}  // namespace

std::filesystem::path beside_library(const char* name) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&system_info), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(name);
}

}  // namespace sennit::app

int main(int argc, char** argv) {
  sennit::app::program_arguments = argv;
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the limit then fails like any other
  try {
    const int status = sennit::app::run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::perror("sennit: standard output");
  } catch (const sennit::app::FailedElsewhere&) {
    return sennit::app::exit_bad_input;
  } catch (const std::bad_alloc&) {
    std::fputs("sennit: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sennit: %s\n", error.what());
  }
  return sennit::app::exit_bad_input;
}
