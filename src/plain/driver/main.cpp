// sennit-c++: runs Clang with our pass, our header for Kokkos, and our libraries.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool has(const Words& words, std::string_view word) { return std::ranges::count(words, word) > 0; }

bool has_prefix(const Words& words, std::string_view prefix) {
  return std::ranges::any_of(words, [&](const auto& word) { return word.starts_with(prefix); });
}

/// Our Kokkos_Core.hpp must not make `__has_include` find a Kokkos where there is none.
bool may_find_kokkos(const Words& words) {
  Words folders{"/usr/include", "/usr/local/include"};
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    const char* list = std::getenv(variable);
    std::istringstream in(list ? list : "");
    for (std::string folder; std::getline(in, folder, ':');) folders.push_back(folder);
  }
  for (std::size_t k = 0; k < words.size(); ++k) {
    for (const std::string_view flag : {"-I", "-isystem", "-idirafter", "-cxx-isystem"}) {
      if (words[k] == flag && k + 1 < words.size()) {
        folders.push_back(words[k + 1]);
      } else if (words[k].starts_with(flag)) {
        folders.push_back(words[k].substr(flag.size()));
      }
    }
  }
  std::error_code ignored;
  return has_prefix(words, "@") || std::ranges::any_of(folders, [&](const fs::path& folder) {
           return fs::exists(folder / "Kokkos_Core.hpp", ignored);
         });
}

/// A sanitiser must see each access as it was written. The others cannot load our libraries.
bool is_left_to_clang(const Words& words) {
  const bool has_input = std::ranges::any_of(
      words, [](const std::string& word) { return word == "-" || !word.starts_with('-'); });
  return !has_input || has_prefix(words, "-fsanitize=") || has(words, "-r") || has(words, "-m32");
}

/// Clang does that without `-c`, unless it is given something to link.
bool precompiles_header(const Words& words) {
  const Words endings{".h", ".hh", ".hpp", ".hxx", ".H"};
  for (std::size_t k = 0; k < words.size(); ++k) {
    const bool is_input =
        !words[k].starts_with('-') &&
        (k == 0 ||
         !has({"-include", "--include", "-imacros", "-Xclang", "-o", "-MT"}, words[k - 1]));
    if (words[k].ends_with("c++-header") || words[k] == "c-header" ||
        (is_input && has(endings, fs::path(words[k]).extension().string())))
      return true;
  }
  return false;
}

Words quietly(Words words) {
  words.insert(words.begin(), "--start-no-unused-arguments");
  words.emplace_back("--end-no-unused-arguments");
  return words;
}

Words command_for(const Words& given) {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  const fs::path headers = fs::weakly_canonical(bin / SENNIT_HEADERS);
  fs::path libraries = fs::weakly_canonical(bin / SENNIT_LIBRARIES);
  if (!fs::exists(libraries / SENNIT_LIBRARY)) libraries = bin.parent_path() / "lib";

  Words before{"-idirafter", headers};
  Words after{"-L" + libraries.string(),           "-Wl,-rpath," + libraries.string(),
              "-Wl,--push-state,--as-needed",      "-lsennit_host",
              std::string("-l:") + SENNIT_LIBRARY, "-Wl,--pop-state"};
  if (is_left_to_clang(given)) {
    after.clear();
  } else {
    // Asking for remarks makes Clang track lines, without writing debug information.
    before.insert(before.end(), {"-fpass-plugin=" + (libraries / "libsennit_pass.so").string(),
                                 "-D__SENNIT__=1", "-Rpass=^sennit$"});
    if (may_find_kokkos(given))
      before.push_back("-I" + (headers / "sennit/plain/overlay").string());
    if (has(given, "-static") && !has(given, "-c"))
      throw std::runtime_error("-static is not supported, since Sennit is a shared library");
  }
  if (precompiles_header(given)) after.clear();
  Words command{SENNIT_CLANG};
  for (const Words& part : {quietly(before), given, quietly(after)})
    command.insert(command.end(), part.begin(), part.end());
  return command;
}

}  // namespace

int main(int argc, char** argv) try {
  Words command = command_for({argv + 1, argv + argc});
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(pointers[0], pointers.data());
  pointers[0] = const_cast<char*>("clang++-19");
  execvp(pointers[0], pointers.data());
  throw std::runtime_error("cannot run Clang 19. On Debian: apt install clang-19");
} catch (const std::exception& error) {
  std::cerr << "sennit-c++: " << error.what() << '\n';
  return 1;
}
