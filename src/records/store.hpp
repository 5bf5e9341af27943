// One file for each record, replaced at once, so that any number of processes need no lock.
#pragma once

#include <filesystem>

#include "records/record.hpp"

namespace sennit::records {

struct Found {
  std::filesystem::path path;  // empty if there is no folder for records
  std::optional<Record> record;
  std::string problem;  // empty if there is simply none
  bool is_from_later_release = false;

  /// For the user, if there is a problem.
  [[nodiscard]] std::string refusal() const {
    return "not using the record " + path.string() + ": " + problem;
  }
};

/// Returns why the folder cannot be made, or an empty string.
std::string make_folder();
/// A quick test: if it is false, there are no records.
bool may_have_any();
Found find(const Key& key);
/// Those that differ only in size, nearest first.
std::vector<Record> find_similar(const Key& key);
/// A record with no result keeps the one that is there, and what that bars stays barred. Returns
/// why it is only kept in this process, or nothing.
std::string store(Record record);

}  // namespace sennit::records
