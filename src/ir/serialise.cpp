#include "ir/serialise.hpp"

#include <cstring>

#include "ir/verify.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace sennit::ir {
namespace {

struct Header {
  int rank;
  int numbers;
  std::size_t views;
  std::size_t reductions;
  std::size_t instrs;
  std::size_t join_instrs;
  std::size_t joined;
  std::uint32_t scan;
  std::uint32_t texts;
  std::uint32_t messages;
  std::uint16_t sizes;
  std::uint8_t is_independent;
  std::uint8_t counts_from_end;
};

template <class T>
std::vector<T> take(std::string_view& bytes, std::size_t count) {
  ensure(count <= bytes.size() / sizeof(T), "a serialised kernel is cut short");
  std::vector<T> items(count);
  if (count > 0) std::memcpy(items.data(), bytes.data(), count * sizeof(T));
  bytes.remove_prefix(count * sizeof(T));
  return items;
}

void append_texts(std::string& bytes, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    const std::size_t size = text.size();
    append_bytes(bytes, &size);
    bytes += text;
  }
}

std::vector<std::string> take_texts(std::string_view& bytes, std::size_t count) {
  std::vector<std::string> texts;
  while (texts.size() < count) {
    const std::vector<char> text = take<char>(bytes, take<std::size_t>(bytes, 1).front());
    texts.emplace_back(text.begin(), text.end());
  }
  return texts;
}

}  // namespace

void serialise(const Kernel& kernel, std::string& bytes) {
  const Header header{kernel.rank,
                      kernel.numbers,
                      kernel.views.size(),
                      kernel.reductions.size(),
                      kernel.body.size(),
                      kernel.join.body.size(),
                      kernel.join.outputs.size(),
                      static_cast<std::uint32_t>(kernel.scan),
                      static_cast<std::uint32_t>(kernel.texts.size()),
                      static_cast<std::uint32_t>(kernel.messages.size()),
                      static_cast<std::uint16_t>(kernel.sizes),
                      kernel.is_independent,
                      kernel.counts_from_end};
  append_bytes(bytes, &header);
  append_bytes(bytes, kernel.views.data(), header.views);
  append_bytes(bytes, kernel.reductions.data(), header.reductions);
  append_bytes(bytes, kernel.body.data(), header.instrs);
  append_bytes(bytes, kernel.join.body.data(), header.join_instrs);
  append_bytes(bytes, kernel.join.outputs.data(), header.joined);
  append_bytes(bytes, kernel.join.identities.data(), header.joined);
  append_texts(bytes, kernel.texts);
  append_texts(bytes, kernel.messages);
}

Kernel deserialise(std::string_view bytes) {
  const Header header = take<Header>(bytes, 1).front();
  Kernel kernel{.rank = header.rank,
                .numbers = header.numbers,
                .sizes = header.sizes,
                .views = take<ViewParam>(bytes, header.views),
                .reductions = take<Reduction>(bytes, header.reductions),
                .body = take<Instr>(bytes, header.instrs),
                .join = {take<Instr>(bytes, header.join_instrs), take<Id>(bytes, header.joined),
                         take<Bits>(bytes, header.joined)},
                .scan = static_cast<Scan>(header.scan),
                .is_independent = header.is_independent != 0,
                .counts_from_end = header.counts_from_end != 0};
  kernel.texts = take_texts(bytes, header.texts);
  kernel.messages = take_texts(bytes, header.messages);
  verify(kernel);
  return kernel;
}

}  // namespace sennit::ir
