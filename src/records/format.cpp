#include <nlohmann/json.hpp>

#include "records/record.hpp"
#include "support/text.hpp"

namespace sennit::records {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;
constexpr const char* record_format = "sennit tuning record";
constexpr const char* export_format = "sennit tuning records";

/// Of its contents, however they are spaced or ordered.
std::string checksum_of(Json record) {
  record.erase("checksum");
  return hash_bytes(nlohmann::json(record).dump()).hex();
}

Json write(const Record& record) {
  const Key& key = record.key;
  Json json{{"format", record_format},
            {"version", version},
            {"name", Json::parse(json_string(record.name))},
            {"graph", key.graph},
            {"size_class", key.size_class},
            {"cpu", key.cpu},
            {"features", key.features},
            {"threads", key.threads},
            {"ranks", key.ranks},
            {"result", nullptr},
            {"unfinished", Json::array()},
            {"barred", record.barred}};
  if (const auto& result = record.result) {
    json["result"] = {{"config", result->config},
                      {"effort", result->effort == Effort::Full ? "full" : "quick"},
                      {"default_seconds", result->default_seconds},
                      {"best_seconds", result->best_seconds}};
  }
  for (const auto& [config, ratio] : record.unfinished)
    json["unfinished"].push_back({{"config", config}, {"ratio", ratio}});
  json["checksum"] = checksum_of(json);
  return json;
}

void check_heading(const Json& json, const char* format) {
  if (!json.is_object() || json.value("format", Json()) != format) fail("it is no tuning record");
  const Json& found = json.at("version");
  if (found.is_number_integer() && found > version) {
    throw FromLaterRelease(fmt::format("it has version {} of the format, and this release reads {}",
                                       found.dump(), version));
  }
  if (found != version) fail("there is no version {} of the format", found.dump());
}

/// The record's checksum holds, so a config that does not parse is from a later release.
std::string config_in(const Json& text) {
  try {
    return passes::Knobs::parse(text.get<std::string>()).text();
  } catch (const Error& error) {
    throw FromLaterRelease(fmt::format("it is from a later release: {}", error.what()));
  }
}

Record read(const Json& json) {
  check_heading(json, record_format);
  if (json.at("checksum") != checksum_of(json)) fail("its checksum is wrong");
  Record record{{json.at("graph"), json.at("size_class"), json.at("cpu"), json.at("features"),
                 json.at("threads"), json.at("ranks")},
                json.at("name")};
  if (const Json& result = json.at("result"); !result.is_null()) {
    record.result = {config_in(result.at("config")),
                     result.at("effort") == "full" ? Effort::Full : Effort::Quick,
                     result.at("default_seconds"), result.at("best_seconds")};
  }
  for (const Json& timed : json.at("unfinished"))
    record.unfinished.push_back({config_in(timed.at("config")), timed.at("ratio")});
  for (const Json& config : json.at("barred")) record.barred.push_back(config_in(config));
  return record;
}

}  // namespace

std::string to_json(const Record& record) { return write(record).dump(2) + "\n"; }

std::string to_json(const std::vector<Record>& records) {
  Json json{{"format", export_format}, {"version", version}, {"records", Json::array()}};
  for (const Record& record : records) json["records"].push_back(write(record));
  return json.dump(2) + "\n";
}

std::vector<Record> from_json(std::string_view text) {
  constexpr int deepest = 16;  // copying and printing recurse
  try {
    const Json json =
        Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
          if (depth > deepest) fail("it is nested too deeply");
          return true;
        });
    if (!json.is_object() || !json.contains("records")) return {read(json)};
    check_heading(json, export_format);
    std::vector<Record> records;
    for (const Json& record : json.at("records")) records.push_back(read(record));
    return records;
  } catch (const Json::parse_error& error) {
    if (text.empty()) fail("it is empty");
    fail("it is {} at byte {}", error.byte > text.size() ? "cut short" : "not JSON", error.byte);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("it is malformed: {}", what.substr(what.find(' ') + 1));
  }
}

}  // namespace sennit::records
