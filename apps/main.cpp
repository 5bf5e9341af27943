#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "apps/commands.hpp"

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

int run(int argc, char** argv) {
  CLI::App app("Sennit: plain parallel loops, fused and compiled", "sennit");
  SolveOptions options;
  std::vector<std::string> names;
  bool json = false;
  CLI::App* solve = add_solve(app, options);
  CLI::App* bench =
      app.add_subcommand("bench", "Time Sennit beside OpenMP loops and code fused by hand");
  bench->add_option("names", names, "Workloads (default: all)");
  CLI::App* info = app.add_subcommand("info", "Show the CPU, and the settings in force");
  for (CLI::App* command : {solve, bench, info})
    command->add_flag("--json", json, "Print one JSON object");
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  if (*solve) return run_solve(options, json);
  if (*bench) return run_bench(names, json);
  if (*info) return run_info(json);
  std::cerr << app.help();
  return exit_bad_input;
}

}  // namespace
}  // namespace sennit::app

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the limit then fails like any other
  try {
    const int status = sennit::app::run(argc, argv);
    if (std::fflush(stdout) == 0) return status;
    std::perror("sennit: standard output");
  } catch (const std::bad_alloc&) {
    std::fputs("sennit: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sennit: %s\n", error.what());
  }
  return sennit::app::exit_bad_input;
}
