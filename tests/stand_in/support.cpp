#include "support.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

constexpr std::string_view magic = "stand-in 1\n";
std::atomic<bool> has_reported = false;

// The lowest priority runs last.
__attribute__((destructor(101))) void fail_if_reported() {
  if (!has_reported) return;
  std::fflush(nullptr);
  _exit(failure_status);
}

std::string cache_folder() {
  std::string folder = text_setting("CACHE");
  if (!folder.empty()) return folder;
  folder = library_path();
  return folder.substr(0, folder.rfind('/') + 1) + "cache";
}

}  // namespace

std::string text_setting(const char* name) {
  const char* value = std::getenv((std::string("STAND_IN_") + name).c_str());
  return value ? value : "";
}

std::int64_t number_setting(const char* name, std::int64_t otherwise) {
  const std::string value = text_setting(name);
  if (value.empty()) return otherwise;
  char* end = nullptr;
  const std::int64_t number = std::strtoll(value.c_str(), &end, 10);
  if (*end == '\0') return number;
  report("T1", text("STAND_IN_%s is not a whole number", name));
  return otherwise;
}

std::string text(const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  std::array<char, 1024> buffer{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
  va_end(arguments);
  return buffer.data();
}

void report(const char* rule, const std::string& message) {
  has_reported = true;
  std::fprintf(stderr, "stand-in: %s: %s\n", rule, message.c_str());
}

std::string pack(const std::vector<std::string>& fields) {
  std::string bytes(magic);
  for (const std::string& field : fields) bytes += std::to_string(field.size()) + ':' + field;
  return bytes + '.';
}

std::vector<std::string> unpack(const char* bytes) {
  std::vector<std::string> fields;
  if (std::strncmp(bytes, magic.data(), magic.size()) != 0) return fields;
  for (bytes += magic.size(); *bytes != '.';) {
    char* colon = nullptr;
    const std::size_t size = std::strtoull(bytes, &colon, 10);
    if (*colon != ':' || strnlen(colon + 1, size) != size) return {};
    fields.emplace_back(colon + 1, size);
    bytes = colon + 1 + size;
  }
  return fields;
}

std::string library_path() {
  Dl_info info{};
  dladdr(&has_reported, &info);
  return info.dli_fname;
}

std::string cache_path(const std::string& key, const char* extension) {
  const std::hash<std::string> hash;
  return cache_folder() + text("/%016zx%016zx.%s", hash(key), hash('+' + key), extension);
}

std::string read_file(const std::string& path) {
  std::string contents;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return contents;
  std::array<char, 16384> buffer{};
  for (ssize_t size = 0; (size = read(file, buffer.data(), buffer.size())) > 0;) {
    contents.append(buffer.data(), size);
  }
  close(file);
  return contents;
}

Scratch::Scratch() : folder_(cache_folder() + '/') {
  for (std::size_t slash = 0; (slash = folder_.find('/', slash + 1)) != std::string::npos;) {
    mkdir(folder_.substr(0, slash).c_str(), 0777);
  }
  folder_ += "scratch.XXXXXX";
  if (!mkdtemp(folder_.data())) report("T2", "cannot make " + folder_);
}

Scratch::~Scratch() {
  for (const std::string& file : files_) unlink(file.c_str());
  rmdir(folder_.c_str());
}

std::string Scratch::path(const std::string& name) {
  return files_.emplace_back(folder_ + '/' + name);
}

std::string Scratch::write(const std::string& name, std::string_view contents) {
  std::string file = path(name);
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (::write(descriptor, contents.data(), contents.size()) != std::ssize(contents)) {
    report("T2", "cannot write " + file);
    unlink(file.c_str());
  }
  close(descriptor);
  return file;
}

void Scratch::publish(const std::string& name, const std::string& destination) {
  std::rename(path(name).c_str(), destination.c_str());
}

bool Scratch::run(const std::vector<std::string>& command, std::string& output) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::string log = path("output");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    output = command[0] + ": " + std::strerror(error);
    return false;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  output = read_file(log);
  return status == 0;
}

}  // namespace stand_in
