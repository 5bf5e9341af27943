// A body over Sennit's own Views names each element by a marker call, which keeps its indices apart
// and so lets the engine check and fuse the access as it would a traced one.
#pragma once

#include <optional>

#include "plain/lift/accesses.hpp"

namespace sennit::plain {

/// One number in each element of a View: the element itself, or a member of it.
struct Field {
  Id storage;  // these four are slots of the host program
  Id offset;
  std::vector<Id> extents;
  std::vector<Id> strides;
  std::int64_t element_bytes;
  std::int64_t first_byte;  // in the element
  bool is_array;            // a last index runs from there to the element's end
  Type type;                // as it is stored

  [[nodiscard]] ir::Layout layout(std::span<const Bits> values) const;
  bool operator==(const Field&) const = default;
};

class Elements final : public OwnViews {
 public:
  Elements(ir::Kernel& raw, Uniforms& uniforms, Values& values, Pointers& pointers)
      : raw_(raw), uniforms_(uniforms), values_(values), pointers_(pointers) {}

  Instr element_of(const Target& target, Type type) override;

  /// By view of the kernel.
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

 private:
  ir::Kernel& raw_;
  Uniforms& uniforms_;
  Values& values_;
  Pointers& pointers_;
  std::vector<Field> fields_;
};

/// LLVM's integers have no sign, and it moves floats as integers. This gives each access the type
/// of its view, and converts the values.
ir::Kernel with_stored_types(const ir::Kernel& raw);

}  // namespace sennit::plain
