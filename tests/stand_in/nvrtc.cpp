// NVRTC, wrapped: the real one judges each program, and the "cubin" is the program's own text.
#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

#include <cuda.h>
#include <dlfcn.h>
#include <algorithm>

#include <cstdlib>
#include <cstring>

#include "support.hpp"

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_symbol(#name))

struct _nvrtcProgram {  // NOLINT(readability-identifier-naming)
  std::string name;
  std::string source;
  std::vector<std::string> headers;  // a name, then its text
  std::string log;
  std::string ptx;
  std::string cubin;
};

namespace stand_in {
namespace {

using Program = _nvrtcProgram;
using Words = std::vector<std::string>;
constexpr auto nowhere = std::string::npos;

void* real_symbol(const char* name) {
  static void* const library = [] {
    dlopen(STAND_IN_BUILTINS, RTLD_NOW);  // NVRTC asks for it by its bare name
    void* opened = dlopen(STAND_IN_NVRTC, RTLD_NOW);
    if (opened) return opened;
    report("T2", dlerror());
    std::_Exit(failure_status);
  }();
  return dlsym(library, name);
}

Words split(const std::string& whole, const std::string& separator) {
  Words parts;
  for (std::size_t start = 0;;) {
    const std::size_t end = whole.find(separator, start);
    parts.push_back(whole.substr(start, end - start));
    if (end == nowhere) return parts;
    start = end + separator.size();
  }
}

struct Output {
  nvrtcResult result = NVRTC_SUCCESS;
  std::string log;
  std::string ptx;
  std::string cubin;
};

Output run_nvrtc(const Program& program, const Words& options) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (std::size_t k = 0; k < program.headers.size(); ++k) {
    (k % 2 == 0 ? names : texts).push_back(program.headers[k].c_str());
  }
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
#if CUDA_VERSION >= 12090
  // Its cache would ask libcuda.so.1 for private interfaces.
  if (std::ranges::count(options, "--no-cache") == 0) words.push_back("--no-cache");
#endif
  nvrtcProgram real = nullptr;
  Output output;
  output.result =
      REAL(nvrtcCreateProgram)(&real, program.source.c_str(), program.name.c_str(),
                               static_cast<int>(names.size()), texts.data(), names.data());
  if (output.result != NVRTC_SUCCESS) return output;
  output.result = REAL(nvrtcCompileProgram)(real, static_cast<int>(words.size()), words.data());
  const auto fetch = [&](auto get_size, auto get, std::size_t terminator) {
    std::size_t size = 0;
    if (get_size(real, &size) != NVRTC_SUCCESS || size == 0) return std::string();
    std::string bytes(size, '\0');
    get(real, bytes.data());
    return bytes.substr(0, size - terminator);
  };
  output.log = fetch(REAL(nvrtcGetProgramLogSize), REAL(nvrtcGetProgramLog), 1);
  output.ptx = fetch(REAL(nvrtcGetPTXSize), REAL(nvrtcGetPTX), 1);
  output.cubin = fetch(REAL(nvrtcGetCUBINSize), REAL(nvrtcGetCUBIN), 0);
  REAL(nvrtcDestroyProgram)(&real);
  return output;
}

/// The PTX of each kernel, starting at its name.
Words entries(const std::string& ptx) {
  Words parts = split(ptx, ".entry ");
  parts.erase(parts.begin());
  for (std::string& part : parts) part = part.substr(0, part.find("\n}\n\n"));
  return parts;
}

std::string name_of(const std::string& entry) {
  return entry.substr(0, entry.find_first_of("(\n"));
}

std::string list_kernels(const std::string& ptx) {
  std::string lines;
  for (const std::string& entry : entries(ptx)) {
    long threads = 1024;
    if (const std::size_t at = entry.find(".maxntid"); at != nowhere) {
      threads = std::strtol(&entry[at + std::strlen(".maxntid")], nullptr, 10);
    }
    long static_bytes = 0;
    for (const std::string& line : split(entry, "\n")) {
      if (line.starts_with("\t.shared ") && line.ends_with("];"))
        static_bytes += std::strtol(&line[line.rfind('[') + 1], nullptr, 10);
    }
    lines += text("%s %ld %ld\n", name_of(entry).c_str(), threads, static_bytes);
  }
  return lines;
}

/// Whether such a load may be of anything but the maths library's own tables, which nothing writes.
bool loads_data_past_the_cache(const std::string& entry) {
  Words tables{"__cudart_"};  // and the registers that point into them
  const auto mentions_table = [&](const std::string& operands) {
    return std::ranges::any_of(tables, [&](const std::string& name) {
      for (std::size_t at = operands.find(name); at != nowhere; at = operands.find(name, at + 1)) {
        if (std::isdigit(operands[at + name.size()]) == 0) return true;
      }
      return false;
    });
  };
  // A register may be set further down than its use, so it takes a few passes to find them all.
  constexpr int passes = 4;
  for (int pass = 1; pass <= passes; ++pass) {
    for (const std::string& line : split(entry, "\n")) {
      const std::size_t comma = line.find(',');
      const bool is_of_table = comma != nowhere && mentions_table(line.substr(comma));
      if (pass == passes && line.find("ld.global.nc") != nowhere && !is_of_table) return true;
      const std::size_t target = line.find('%');
      if (is_of_table && target < comma && line.find("ld.") == nowhere &&
          std::ranges::count(tables, line.substr(target, comma - target)) == 0)
        tables.push_back(line.substr(target, comma - target));
    }
  }
  return false;
}

std::string find_hoistable_load(const std::string& ptx) {
  for (const std::string& entry : entries(ptx)) {
    if (entry.find("griddepcontrol.wait") != nowhere && loads_data_past_the_cache(entry)) {
      return name_of(entry) +
             " waits, but has an ld.global.nc, which may rise above the wait (P13)";
    }
  }
  return {};
}

std::string find_access_before_wait(const std::string& cubin) {
  const std::string tool = text_setting("DISASSEMBLER");
  if (tool.empty() || cubin.empty()) return {};
  const bool is_dump = tool.ends_with("cuobjdump");
  Scratch scratch;
  std::string listing;
  if (!scratch.run({tool, is_dump ? "-sass" : "-c", scratch.write("k.cubin", cubin)}, listing)) {
    return "the disassembler failed: " + listing;
  }
  for (const std::string& code : split(listing, is_dump ? "Function : " : "\n.text.")) {
    if (!code.starts_with("sennit_")) continue;

    const std::string preamble = code.substr(0, code.find("ACQBULK"));
    for (const char* access :
         {" LDG", " STG", " ATOMG", " ATOM.", " RED.", " REDG", " LD.", " ST."}) {
      if (preamble.find(access) == nowhere) continue;
      return code.substr(0, code.find_first_of(":\n")) + " has" + access + " ahead of its wait";
    }
  }
  return {};
}

Output compile_and_gate(const Program& program, const Words& options, long architecture) {
  Output output = run_nvrtc(program, options);
  if (output.result != NVRTC_SUCCESS || architecture < 90) return output;
  std::string complaint = find_hoistable_load(output.ptx);
  if (complaint.empty()) complaint = find_access_before_wait(output.cubin);
  if (number_setting("REGISTERS_ONLY", 0) != 0 && output.ptx.find("__local_depot") != nowhere)
    complaint = "a kernel keeps an array in local memory";
  if (complaint.empty()) return output;
  report("T7", complaint);
  return {NVRTC_ERROR_COMPILATION, complaint};
}

nvrtcResult compile(Program& program, Words options) {
  std::size_t target = 0;
  while (target < options.size() && !options[target].starts_with("--gpu-architecture=") &&
         !options[target].starts_with("-arch=")) {
    ++target;
  }
  if (target == options.size()) {
    report("D8", "a program was compiled for no particular architecture");
    return NVRTC_ERROR_INVALID_OPTION;
  }
  const std::string name = options[target].substr(options[target].find('=') + 1);
  const long architecture = std::strtol(&name[name.find('_') + 1], nullptr, 10);
  Output output = compile_and_gate(program, options, architecture);
  for (const int other : {80, 90, 100}) {
    if (number_setting("ALL_ARCHS", 0) == 0 || output.result != NVRTC_SUCCESS) break;
    if (name == text("sm_%d", other)) continue;
    if (other < 90 && program.source.find("multimem_") != nowhere) continue;  // M4
    options[target] = text("--gpu-architecture=sm_%d", other);
    const Output also = compile_and_gate(program, options, other);
    if (also.result != NVRTC_SUCCESS) output = {also.result, text("for sm_%d: ", other) + also.log};
  }
  program.log = output.log;
  if (output.result != NVRTC_SUCCESS) return output.result;
  Words fields{name, list_kernels(output.ptx), program.source};
  fields.insert(fields.end(), program.headers.begin(), program.headers.end());
  program.cubin = output.cubin.empty() ? "" : pack(fields);
  // PTX is loaded in place of a cubin on a newer GPU, so it must lead to the text too.
  program.ptx = output.cubin.empty() ? pack(fields) + '\n' + output.ptx : output.ptx;
  return NVRTC_SUCCESS;
}

nvrtcResult compile_or_recall(Program& program, const Words& options) {
  const std::string path = cache_path(
      pack({STAND_IN_BUILTINS, text_setting("ALL_ARCHS"), text_setting("DISASSEMBLER"),
            text_setting("REGISTERS_ONLY"), pack(options), pack(program.headers), program.source}),
      "nvrtc");
  if (const Words saved = unpack(read_file(path).c_str()); saved.size() == 3) {
    program.log = saved[0];
    program.ptx = saved[1];
    program.cubin = saved[2];
    return NVRTC_SUCCESS;
  }
  const nvrtcResult result = compile(program, options);
  if (result != NVRTC_SUCCESS) return result;
  Scratch scratch;
  scratch.write("result", pack({program.log, program.ptx, program.cubin}));
  scratch.publish("result", path);
  return result;
}

nvrtcResult give_size(const Program* program, std::string Program::* part, std::size_t* size) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  *size = (program->*part).size() + (part == &Program::cubin ? 0 : 1);
  return NVRTC_SUCCESS;
}

nvrtcResult give(const Program* program, std::string Program::* part, char* bytes) {
  std::size_t size = 0;
  const nvrtcResult result = give_size(program, part, &size);
  if (result == NVRTC_SUCCESS) std::memcpy(bytes, (program->*part).c_str(), size);
  return result;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// Defining through a macro lets the parameters have our names rather than the header's.
#define NVRTC_API(name, ...) nvrtcResult name(__VA_ARGS__)

NVRTC_API(nvrtcVersion, int* major, int* minor) { return REAL(nvrtcVersion)(major, minor); }
NVRTC_API(nvrtcGetNumSupportedArchs, int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
NVRTC_API(nvrtcGetSupportedArchs, int* list) { return REAL(nvrtcGetSupportedArchs)(list); }
const char* nvrtcGetErrorString(nvrtcResult result) { return REAL(nvrtcGetErrorString)(result); }

NVRTC_API(nvrtcCreateProgram, nvrtcProgram* program, const char* source, const char* name,
          int header_count, const char* const* headers, const char* const* header_names) {
  if (!program || !source) return NVRTC_ERROR_INVALID_INPUT;
  *program = new Program{name ? name : "default_program", source};
  for (int k = 0; k < header_count; ++k) {
    (*program)->headers.emplace_back(header_names[k]);
    (*program)->headers.emplace_back(headers[k]);
  }
  return NVRTC_SUCCESS;
}

NVRTC_API(nvrtcDestroyProgram, nvrtcProgram* program) {
  if (!program || !*program) return NVRTC_ERROR_INVALID_PROGRAM;
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

NVRTC_API(nvrtcCompileProgram, nvrtcProgram program, int count, const char* const* options) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  return compile_or_recall(*program, Words(options, options + count));
}

#define NVRTC_GETTERS(name, part)                             \
  NVRTC_API(name##Size, nvrtcProgram program, size_t* size) { \
    return give_size(program, part, size);                    \
  }                                                           \
  NVRTC_API(name, nvrtcProgram program, char* bytes) { return give(program, part, bytes); }
NVRTC_GETTERS(nvrtcGetProgramLog, &Program::log)
NVRTC_GETTERS(nvrtcGetPTX, &Program::ptx)
NVRTC_GETTERS(nvrtcGetCUBIN, &Program::cubin)
