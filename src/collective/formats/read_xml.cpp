// MSCCL XML: algo, gpu, tb and step, with all data in attributes.
#include <algorithm>
#include <array>
#include <charconv>
#include <pugixml.hpp>

#include "collective/formats/read.hpp"
#include "collective/formats/two_sided.hpp"
#include "collective/limits.hpp"
#include "collective/names.hpp"
#include "support/error.hpp"

namespace sennit::collective {
namespace {

using Element = pugi::xml_node;

// What microsoft/msccl has room for.
constexpr int msccl_steps = 256;
constexpr int msccl_blocks = 216;
constexpr int msccl_count = 71;
constexpr std::uint64_t old_files_max_bytes = 128 << 20;

struct StepType {
  std::string_view name;
  bool receives;
  bool reads;
  bool stores;
  bool sends;
};

constexpr auto step_types = std::to_array<StepType>({
    {"s", false, true, false, true},
    {"r", true, false, true, false},
    {"rcs", true, false, true, true},
    {"rrc", true, true, true, false},
    {"rrs", true, true, false, true},
    {"rrcs", true, true, true, true},
    {"cpy", false, true, true, false},
    {"re", false, true, true, false},
    {"nop", false, false, false, false},
});

class XmlReader {
 public:
  explicit XmlReader(std::string_view text) : text_(text) {}

  Ir read() {
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) fail("line {}: {}", line_at(parsed.offset), parsed.description());
    check_nesting(document_, 0);
    const Element algo = document_.document_element();
    if (std::string_view(algo.name()) != "algo") reject(algo, "expected <algo>");
    if (const Element second = algo.next_sibling("algo")) reject(second, "a file holds one plan");
    read_header(algo);
    std::vector<std::vector<TwoSidedBlock>> ranks(plan_.size());
    const std::vector<Element> gpus = numbered(algo, "gpu", "id", most::ranks);
    if (gpus.size() != ranks.size())
      reject(algo, "ngpus is {}, but there are {} <gpu>", ranks.size(), gpus.size());
    for (rank_ = 0; rank_ < plan_.size(); ++rank_) ranks[rank_] = read_gpu(gpus[rank_]);
    lower_two_sided(ranks, plan_);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::ptrdiff_t line_at(std::ptrdiff_t offset) const {
    return 1 + std::ranges::count(text_.substr(0, offset), '\n');
  }

  template <class... Args>
  [[noreturn]] void reject(Element at, fmt::format_string<Args...> format, Args&&... args) const {
    fail("line {}: <{:.40}>: {:.200}", line_at(at.offset_debug()), at.name(),
         fmt::format(format, std::forward<Args>(args)...));
  }

  void check_nesting(Element at, int depth) const {
    if (depth > most::nesting) reject(at, "nested beyond the limit of {}", most::nesting);
    for (const Element child : at.children()) check_nesting(child, depth + 1);
  }

  std::string_view text(Element at, const char* name) const {
    const pugi::xml_attribute found = at.attribute(name);
    if (!found) reject(at, "{} is missing", name);
    for (auto other = found.next_attribute(); other; other = other.next_attribute()) {
      if (std::string_view(other.name()) == name) reject(at, "{} is given twice", name);
    }
    std::string_view value = found.value();
    value.remove_prefix(std::min(value.find_first_not_of(' '), value.size()));
    return value.substr(0, value.find_last_not_of(' ') + 1);
  }

  template <class T>
  T number(Element at, const char* name, T least, T most) const {
    const std::string_view value = text(at, name);
    T result = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), result);
    if (error != std::errc() || end != value.data() + value.size() || result < least ||
        result > most)
      reject(at, R"({}="{:.40}": expected a whole number from {} to {})", name, value, least, most);
    return result;
  }

  /// The children of that name, sorted by their ids, which leave no gaps.
  std::vector<Element> numbered(Element parent, const char* name, const char* id, int limit) const {
    const auto children = parent.children(name);
    const auto count = static_cast<int>(std::distance(children.begin(), children.end()));
    if (count > limit) reject(parent, "over the limit of {} <{}>", limit, name);
    std::vector<Element> sorted(count);
    for (const Element child : children) {
      Element& place = sorted[number(child, id, 0, count - 1)];
      if (place) reject(child, R"({}="{}" is used twice)", id, text(child, id));
      place = child;
    }
    return sorted;
  }

  void read_header(Element algo) {
    plan_.from_xml = true;
    plan_.name = text(algo, "name");
    plan_.custom_name = text(algo, "coll");
    plan_.collective = collective_named(plan_.custom_name);
    plan_.ranks.resize(number(algo, "ngpus", 1, most::ranks));
    plan_.in_place = number(algo, "inplace", 0, 1) == 1;
    plan_.also_out_of_place = algo.attribute("outofplace") && number(algo, "outofplace", 0, 1) == 1;
    const auto bytes = [&](const char* name, std::uint64_t otherwise) {
      return algo.attribute(name) ? number<std::uint64_t>(algo, name, 0, LaunchHints().max_bytes)
                                  : otherwise;
    };
    plan_.hints.min_bytes = bytes("minBytes", 0);
    if (const auto limit = bytes("maxBytes", old_files_max_bytes); limit != 0)
      plan_.hints.max_bytes = limit;

    const int chunks = number(algo, "nchunksperloop", 1, most::chunks);
    const int shares = std::max(plan_.input_shares(), plan_.output_shares());
    if (chunks % shares != 0)
      reject(algo, "nchunksperloop is {}, which {} ranks cannot share", chunks, shares);
    plan_.input_chunks = chunks / shares * plan_.input_shares();
    plan_.output_chunks = chunks / shares * plan_.output_shares();
  }

  void over_limit(bool is_over, Element at, const char* what, int limit) {
    if (!is_over || std::exchange(warned_, true)) return;
    plan_.findings.push_back(
        {Finding::Kind::Limit, fmt::format("line {}: MSCCL takes at most {} {}",
                                           line_at(at.offset_debug()), limit, what)});
  }

  std::vector<TwoSidedBlock> read_gpu(Element gpu) {
    scratch_ = number(gpu, "s_chunks", 0, most::chunks);
    plan_.scratch_chunks = std::max(plan_.scratch_chunks, scratch_);
    const int inputs = number(gpu, "i_chunks", 0, most::chunks);
    const int outputs = number(gpu, "o_chunks", 0, most::chunks);
    if (plan_.collective == Collective::Custom) {
      plan_.input_chunks = std::max(plan_.input_chunks, inputs);
      plan_.output_chunks = std::max(plan_.output_chunks, outputs);
      own_chunks_ = {inputs, outputs};
    }
    const std::vector<Element> elements = numbered(gpu, "tb", "id", most::blocks);
    over_limit(elements.size() > msccl_blocks, gpu, "blocks on a rank", msccl_blocks);
    std::vector<TwoSidedBlock> blocks;
    for (const Element tb : elements) {
      TwoSidedBlock& block = blocks.emplace_back();
      block.send_to = number(tb, "send", -1, plan_.size() - 1);
      block.receive_from = number(tb, "recv", -1, plan_.size() - 1);
      block.channel = number(tb, "chan", 0, most::chunks);
      if (block.send_to == rank_ || block.receive_from == rank_)
        reject(tb, "rank {} names itself as a peer", rank_);
      for (const Element step : numbered(tb, "step", "s", most::events))
        block.steps.push_back(read_step(step, block, static_cast<int>(elements.size())));
      over_limit(block.steps.size() > msccl_steps, tb, "steps in a block", msccl_steps);
    }
    return blocks;
  }

  TwoSidedStep read_step(Element at, const TwoSidedBlock& block, int blocks) {
    const std::string_view name = text(at, "type");
    const auto* type = std::ranges::find(step_types, name, &StepType::name);
    if (name == "ra") reject(at, R"(type="ra" is a residual add, which no runtime still runs)");
    if (type == step_types.end()) reject(at, R"(unknown type "{}")", name);
    if (type->sends && block.send_to < 0)
      reject(at, "it sends, but its block has no peer to send to");
    if (type->receives && block.receive_from < 0)
      reject(at, "it receives, but its block has no peer to receive from");

    TwoSidedStep step{.receives = type->receives, .sends = type->sends};
    step.after_block = number(at, "depid", -1, blocks - 1);
    if (step.after_block >= 0) step.after_step = number<int>(at, "deps", 0, most::events);
    if (name == "nop") return step;
    step.publishes = number(at, "hasdep", 0, 1) == 1;
    step.size = number(at, "cnt", 1, most::chunks);
    over_limit(step.size > msccl_count, at, "chunks in a step", msccl_count);
    // Fields that a type does not use hold noise.
    if (type->stores) step.target = read_ref(at, "dstbuf", "dstoff", step.size);
    if (name == "re") step.terms.push_back(read_ref(at, "dstbuf", "dstoff", step.size));
    if (type->reads) step.terms.push_back(read_ref(at, "srcbuf", "srcoff", step.size));
    return step;
  }

  Ref read_ref(Element at, const char* buffer_key, const char* offset_key, int size) const {
    const std::optional<Buffer> buffer = buffer_named(text(at, buffer_key));
    if (!buffer)
      reject(at, R"({}="{}": expected "i", "o" or "s")", buffer_key, text(at, buffer_key));
    const int own = *buffer == Buffer::Scratch ? scratch_ : own_chunks_[static_cast<int>(*buffer)];
    const int chunks = own > 0 || *buffer == Buffer::Scratch ? own : plan_.chunks_of(*buffer);
    const int index = number(at, offset_key, 0, most::chunks);
    if (index + size > chunks) {
      reject(at, "{}: chunks [{}, {}) are out of range: the {} has {}", offset_key, index,
             index + size, name_of(*buffer), chunks);
    }
    return {rank_, *buffer, index};
  }

  std::string_view text_;
  pugi::xml_document document_;
  Ir plan_;
  int rank_ = 0;
  int scratch_ = 0;
  std::array<int, 2> own_chunks_{};  // of input and output, where ranks may differ
  bool warned_ = false;
};

}  // namespace

Ir read_xml(std::string_view text) { return XmlReader(text).read(); }

}  // namespace sennit::collective
