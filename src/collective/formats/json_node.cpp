#include "collective/formats/json_node.hpp"

#include <nlohmann/json.hpp>

#include "collective/limits.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

using nlohmann::json;

constexpr std::size_t longest_quote = 200;

void check_nesting(std::string_view text) {
  int depth = 0;
  int line = 1;
  bool quoted = false;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const char c = text[k];
    line += c == '\n' ? 1 : 0;
    if (c == '\0') fail("line {}: a zero byte", line);  // the parser would take it for the end
    if (quoted && c == '\\') ++k;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    if (depth > most::nesting) fail("line {}: nested beyond the limit of {}", line, most::nesting);
  }
}

bool find_path(const json& at, const json* wanted, std::string& path) {
  if (&at == wanted) return true;
  if (!at.is_structured()) return false;
  for (const auto& item : at.items()) {
    if (!find_path(item.value(), wanted, path)) continue;
    path.insert(0, at.is_array() ? "[" + item.key() + "]" : "." + item.key());
    return true;
  }
  return false;
}

}  // namespace

Node Node::parse(std::string_view text) {
  check_nesting(text);
  try {
    auto document = std::make_shared<const json>(json::parse(text));
    Node root(document.get(), document.get());
    root.owner_ = std::move(document);
    return root;
  } catch (const json::exception& error) {
    std::string_view cause = error.what();
    const std::size_t place = cause.find("at line ");
    cause.remove_prefix(place == std::string_view::npos ? cause.find("] ") + 2 : place + 3);
    fail("{}", cause.substr(0, longest_quote));
  }
}

void Node::throw_here(const std::string& cause) const {
  std::string path;
  find_path(*root_, value_, path);
  fail("{}: {}", path.empty() ? "the top level" : path.substr(1),
       cause.substr(0, 2 * longest_quote));
}

void Node::expected(std::string_view what) const {
  reject("expected {}, not {}", what,
         value_->is_structured() ? std::string("an ") + value_->type_name()
                                 : value_->dump(-1, ' ', true).substr(0, longest_quote));
}

std::optional<Node> Node::find(const char* key) const {
  if (!value_->is_object()) expected("an object");
  const auto at = value_->find(key);
  if (at == value_->end() || at->is_null()) return {};
  return Node(root_, &*at);
}

Node Node::operator[](const char* key) const {
  if (std::optional<Node> found = find(key)) return *found;
  reject("\"{}\" is missing", key);
}

std::vector<Node> Node::items() const {
  if (!value_->is_array()) expected("a list");
  if (value_->size() > most::events) reject("the list is over the limit of {}", most::events);
  std::vector<Node> all;
  all.reserve(value_->size());
  for (const json& item : *value_) all.push_back(Node(root_, &item));
  return all;
}

std::vector<Node> Node::items(const char* key) const {
  const std::optional<Node> list = find(key);
  return list ? list->items() : std::vector<Node>();
}

std::int64_t Node::wide(std::int64_t least, std::int64_t most) const {
  const double number = value_->is_number() ? value_->get<double>() : 0.5;
  if (number != std::trunc(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    expected(least == most ? std::to_string(least)
                           : fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(number);
}

int Node::position(std::size_t count, std::string_view things) const {
  const int number = integer(0, std::numeric_limits<int>::max());
  if (std::cmp_greater_equal(number, count))
    reject("{} is out of range: there are {} {}", number, count, things);
  return number;
}

std::uint64_t Node::bytes() const {
  if (value_->is_number_unsigned()) return value_->get<std::uint64_t>();
  // A tool that holds numbers as doubles rounds the usual maximum up.
  const double number = value_->is_number() ? value_->get<double>() : -1;
  if (number < 0) expected("a number of bytes");
  return number >= 0x1p64 ? std::numeric_limits<std::uint64_t>::max()
                          : static_cast<std::uint64_t>(number);
}

const std::string& Node::text() const {
  if (!value_->is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

bool Node::flag() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

}  // namespace sennit::collective
