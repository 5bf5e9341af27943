#include "records/store.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <mutex>

#include "support/files/disk_cache.hpp"
#include "support/files/replace_file.hpp"
#include "support/process/descriptor.hpp"
#include "support/process/fork.hpp"
#include "support/settings.hpp"

namespace sennit::records {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t hash_digits = 16;
constexpr std::uintmax_t largest_file = 16 << 20;

/// Records that could not be written, and so last only as long as this process.
struct Unstored {
  detail::Mutex mutex;
  std::map<std::string, Record> by_name;
  std::atomic<bool> any{false};
};

Unstored& unstored() {
  static auto* const kept = new Unstored;
  return *kept;
}

fs::path folder() {
  return settings().cache_dir.empty() ? fs::path() : fs::path(settings().cache_dir) / "tuning";
}

std::string file_name(const Key& key) {
  const Hash hash = hash_bytes(
      fmt::format("{} {} {} {} {}", key.graph, key.cpu, key.features, key.threads, key.ranks));
  return fmt::format("{}-{}.json", hash.hex().substr(0, hash_digits), key.size_class);
}

Found read(const fs::path& path) {
  Found found{path};
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory)
    return found;
  try {
    if (error) fail("it cannot be read: {}", error.message());
    if (size > largest_file) fail("it is too large");
    std::ifstream file(path, std::ios::binary);
    if (!file) fail("it cannot be read: {}", last_system_error());
    std::vector<Record> records = from_json(std::string(std::istreambuf_iterator<char>(file), {}));
    if (records.size() != 1 || file_name(records[0].key) != path.filename())
      fail("it is under another's name; use sennit tune import");
    found.record = std::move(records[0]);
  } catch (const std::exception& cause) {
    found.problem = cause.what();
    found.is_from_later_release = dynamic_cast<const FromLaterRelease*>(&cause) != nullptr;
  }
  return found;
}

void write(const fs::path& path, std::string_view text) {
  if (const std::string problem = make_folder(); !problem.empty()) fail("{}", problem);
  if (!replace_file(path, text, true))
    fail("{} cannot be written: {}", path.string(), last_system_error());
}

std::vector<fs::path> files() {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator at(folder(), error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    const bool is_ours =
        name.find_first_not_of("0123456789abcdef") == hash_digits && name[hash_digits] == '-';
    if (is_ours) paths.push_back(at->path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<Found> all() {
  std::vector<Found> records;
  for (const fs::path& path : files()) {
    Found found = path.extension() == ".json" ? read(path) : Found();
    if (found.record || !found.problem.empty()) records.push_back(std::move(found));
  }
  return records;
}

}  // namespace

std::string make_folder() {
  if (folder().empty()) return "there is no cache folder; set SENNIT_CACHE_DIR or HOME";
  std::error_code error;
  DiskCache(settings().cache_dir).make_folder();
  fs::create_directories(folder(), error);
  return error ? fmt::format("{} cannot be made: {}", folder().string(), error.message()) : "";
}

bool may_have_any() { return unstored().any || access(folder().c_str(), F_OK) == 0; }

Found find(const Key& key) {
  const std::string name = file_name(key);
  Found found = folder().empty() ? Found() : read(folder() / name);
  const std::lock_guard lock(unstored().mutex);
  if (const auto kept = unstored().by_name.find(name); kept != unstored().by_name.end())
    found.record = kept->second;
  return found;
}

std::vector<Record> find_similar(const Key& key) {
  std::vector<Record> similar;
  for (const int step : {1, -1, 2, -2, 3, -3}) {
    Key other = key;
    other.size_class += step;
    if (Found found = find(other); found.record) similar.push_back(*std::move(found.record));
  }
  return similar;
}

std::string store(Record record) {
  const Found there = find(record.key);
  if (!record.result && there.record) record.result = there.record->result;
  const std::vector<std::string> barred = there.record.value_or(Record()).barred;
  for (const std::string& config : barred) {
    if (std::ranges::count(record.barred, config) == 0) record.barred.push_back(config);
  }
  if (record.result && std::ranges::count(record.barred, record.result->config) > 0)
    record.result.reset();
  const std::lock_guard lock(unstored().mutex);
  try {
    if (there.is_from_later_release)
      fail("{} is left as it is: {}", there.path.string(), there.problem);
    write(there.path, to_json(record));
    unstored().by_name.erase(file_name(record.key));
    return {};
  } catch (const Error& error) {
    unstored().by_name[file_name(record.key)] = record;
    unstored().any = true;
    return error.what();
  }
}

}  // namespace sennit::records

namespace sennit {

std::vector<TuningRecord> tuning_records() {
  std::vector<TuningRecord> listed;
  for (const records::Found& found : records::all()) {
    listed.push_back({found.path, found.problem});
    if (!found.record) continue;
    const records::Record& record = *found.record;
    const records::Result result = record.result.value_or(records::Result());
    listed.back() = {found.path,
                     {},
                     record.name,
                     record.key.cpu,
                     record.key.size_class,
                     record.key.threads,
                     record.key.ranks,
                     record.result.has_value(),
                     result.config,
                     result.default_seconds,
                     result.best_seconds};
  }
  return listed;
}

int clear_tuning_records() {
  int count = 0;
  for (const std::filesystem::path& path : records::files()) {
    const bool is_record = path.extension() == ".json";
    const bool is_its_log = path.extension() == ".csv";
    if (!is_record && !is_its_log && path.stem().extension() != ".json") continue;
    std::error_code error;
    count += std::filesystem::remove(path, error) && is_record ? 1 : 0;
    if (error) fail("{} cannot be removed: {}", path.string(), error.message());
  }
  const std::lock_guard lock(records::unstored().mutex);
  records::unstored().by_name.clear();
  return count;
}

std::string export_tuning_records() {
  std::vector<records::Record> sound;
  for (records::Found& found : records::all()) {
    if (found.record) sound.push_back(*std::move(found.record));
  }
  return to_json(sound);
}

int import_tuning_records(std::string_view json) {
  const std::vector<records::Record> given = records::from_json(json);
  for (const records::Record& record : given) {
    if (const std::string problem = store(record); !problem.empty()) fail("{}", problem);
  }
  return static_cast<int>(given.size());
}

}  // namespace sennit
