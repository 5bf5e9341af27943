#include <map>
#include <string>

#include "cases.hpp"

namespace {

std::map<std::string, void (*)()>& all_cases() {
  static std::map<std::string, void (*)()> cases;
  return cases;
}

}  // namespace

bool add_case(const char* name, void (*run)()) noexcept {
  return all_cases().emplace(name, run).second;
}

/// Runs the case that is named, or lists them all.
int main(int argc, char** argv) {
  if (argc < 2) {
    for (const auto& each : all_cases()) std::puts(each.first.c_str());
    return 0;
  }
  const auto run = all_cases().at(argv[1]);
  Kokkos::initialize(argc, argv);
  run();
  Kokkos::finalize();
}
