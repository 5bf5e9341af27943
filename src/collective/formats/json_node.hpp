// A value in a JSON document. Each accessor throws, with its path, if it is not what was asked for.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace sennit::collective {

class Node {
 public:
  /// The root owns the document.
  static Node parse(std::string_view text);

  Node operator[](const char* key) const;
  [[nodiscard]] std::optional<Node> find(const char* key) const;
  [[nodiscard]] bool has(const char* key) const { return find(key).has_value(); }
  [[nodiscard]] std::vector<Node> items() const;
  /// None if the key is absent.
  [[nodiscard]] std::vector<Node> items(const char* key) const;

  [[nodiscard]] std::int64_t wide(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] int integer(int least, int most) const {
    return static_cast<int>(wide(least, most));
  }
  /// A position in a list of so many `things`.
  [[nodiscard]] int position(std::size_t count, std::string_view things) const;
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool flag() const;

  template <class... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    throw_here(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Node(const nlohmann::json* root, const nlohmann::json* value) : root_(root), value_(value) {}
  [[noreturn]] void throw_here(const std::string& cause) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const nlohmann::json> owner_;
  const nlohmann::json* root_;
  const nlohmann::json* value_;
};

}  // namespace sennit::collective
