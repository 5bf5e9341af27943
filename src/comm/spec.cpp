#include "comm/spec.hpp"

#include <array>

#include "support/text.hpp"

namespace sennit::comm {

std::string Payload::describe() const {
  constexpr std::array names{"bool",    "int8_t",   "int16_t",  "int32_t",  "int64_t",
                             "uint8_t", "uint16_t", "uint32_t", "uint64_t", "float",
                             "double",  "Float16",  "BFloat16"};
  return fmt::format("{} {}{}", count, parts > 1 ? "complex " : "",
                     names.at(static_cast<int>(type)));
}

collective::Collective Spec::collective() const {
  switch (call) {
    case Call::Reduce: return collective::Collective::Reduce;
    case Call::Gather: return collective::Collective::Gather;
    case Call::Scatter: return collective::Collective::Scatter;
    default: return static_cast<collective::Collective>(call);
  }
}

std::string Spec::describe() const {
  constexpr std::array operations{"sum", "product", "min", "max", "and", "or", "xor"};
  const std::string how = fmt::format(", {}{}", operations.at(static_cast<int>(combine)),
                                      any_order ? " in any order" : "");
  switch (call) {
    case Call::AllReduce: return share.describe() + how;
    case Call::ReduceScatter: return share.describe() + " a rank" + how;
    case Call::Broadcast: return fmt::format("{} from rank {}", share.describe(), root);
    case Call::Reduce: return fmt::format("{}{}, to rank {}", share.describe(), how, root);
    case Call::Gather: return fmt::format("{} a rank, to rank {}", share.describe(), root);
    case Call::Scatter: return fmt::format("{} a rank, from rank {}", share.describe(), root);
    case Call::Uneven: return "varying counts of" + share.describe().substr(1);
    case Call::Barrier: return "all ranks";
    case Call::Passes: return "the passes made";
    default: return share.describe() + " a rank";
  }
}

std::string describe_call(const Source& source, const std::string& what) {
  return Source{fmt::format("{} of {}", source.call, what).c_str(), {}, source.where}.name();
}

std::string describe_end(const Source& loop, std::int64_t passes) {
  return fmt::format("the end of {}, which it left after {}", loop.name(),
                     counted(passes, "pass", "passes"));
}

}  // namespace sennit::comm
