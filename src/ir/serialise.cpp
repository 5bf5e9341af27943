#include "ir/serialise.hpp"

#include <cstring>

#include "ir/verify.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace sennit::ir {
namespace {

/// Calls `visit` once, with all of a kernel's fields.
void with_fields(auto& kernel, const auto& visit) {
  // This stops compiling when Kernel gains a field, which must then be passed below.
  auto& [rank, numbers, sizes, views, reductions, body, join, scan, is_independent, keeps_order,
         texts, counts_from_end, messages] = kernel;
  visit(rank, numbers, sizes, views, reductions, body, join.body, join.outputs, join.identities,
        scan, is_independent, keeps_order, texts, counts_from_end, messages);
}

template <class T>
concept List = requires { typename T::value_type; };

/// A header has a word for each field: its value, or a list's length. The lists' items follow.
using Word = std::uint32_t;
Word word_of(const auto& plain) { return static_cast<Word>(plain); }
Word word_of(const List auto& items) { return static_cast<Word>(items.size()); }

template <class Field>
void write_items(std::string& bytes, const Field& field) {
  if constexpr (std::is_same_v<Field, std::vector<std::string>>) {
    for (const std::string& text : field) {
      const Word length = word_of(text);
      append_bytes(bytes, &length);
      bytes += text;
    }
  } else if constexpr (List<Field>) {
    append_bytes(bytes, field.data(), field.size());
  }
}

template <class T>
T take(std::string_view& bytes) {
  ensure(sizeof(T) <= bytes.size(), "a serialised kernel is cut short");
  T item{};
  std::memcpy(&item, bytes.data(), sizeof item);
  bytes.remove_prefix(sizeof item);
  return item;
}

template <class Field>
void read_field(std::string_view& bytes, Word word, Field& field) {
  if constexpr (std::is_same_v<Field, std::vector<std::string>>) {
    while (field.size() < word) read_field(bytes, take<Word>(bytes), field.emplace_back());
  } else if constexpr (List<Field>) {
    while (field.size() < word) field.push_back(take<typename Field::value_type>(bytes));
  } else {
    field = static_cast<Field>(word);
  }
}

}  // namespace

void serialise(const Kernel& kernel, std::string& bytes) {
  with_fields(kernel, [&](const auto&... field) {
    const std::array header{word_of(field)...};
    append_bytes(bytes, header.data(), header.size());
    (write_items(bytes, field), ...);
  });
}

Kernel deserialise(std::string_view bytes) {
  Kernel kernel;
  with_fields(kernel, [&](auto&... field) {
    const auto header = take<std::array<Word, sizeof...(field)>>(bytes);
    std::size_t k = 0;
    (read_field(bytes, header[k++], field), ...);
  });
  verify(kernel);
  return kernel;
}

}  // namespace sennit::ir
