// Records a lone loop again, from the registers of a replay.
#include "bindings.hpp"
#include "ndarray.hpp"

namespace sennit::python {
namespace {

using RegisterList = std::vector<Py_ssize_t>;

std::ptrdiff_t address_of(nb::handle array) {
  return std::bit_cast<std::ptrdiff_t>(array_of(array).data);
}

/// The registers of its inputs, which are as for `detail::LoopTemplate`.
struct Template {
  Held<std::unique_ptr<detail::LoopTemplate>> loops;
  RegisterList arrays, views, numbers;
  std::vector<std::ptrdiff_t> addresses;
  std::vector<detail::Type> types;
};

/// Each dict has Handles by register. `values` has the NumPy arrays.
void make(Template* self, const HeldGraph& graph, const nb::dict& arrays, const nb::dict& values,
          const nb::dict& views, const nb::dict& numbers, const Handles& results) {
  const std::vector<detail::Handle> of_arrays = handles_of(arrays.values()),
                                    of_views = handles_of(views.values()),
                                    of_numbers = handles_of(numbers.values()),
                                    of_results = handles_of(results);
  auto loops = working([&] {
    return std::make_unique<detail::LoopTemplate>(
        *graph, detail::LoopTemplate::Inputs{of_arrays, of_views, of_numbers}, of_results);
  });
  new (self) Template{std::move(loops), nb::cast<RegisterList>(arrays.keys()),
                      nb::cast<RegisterList>(views.keys()), nb::cast<RegisterList>(numbers.keys())};
  for (const nb::handle place : arrays.keys()) self->addresses.push_back(address_of(values[place]));
  for (const detail::Handle& number : of_numbers) self->types.push_back(number.layout().type);
}

/// None if it does not suit.
std::optional<std::vector<HeldHandle>> record(const Template& self, const nb::list& registers) {
  std::vector<std::ptrdiff_t> shifts(self.arrays.size());
  std::vector<const detail::Handle*> views(self.views.size());
  std::vector<std::uint64_t> bits(self.numbers.size());
  for (std::size_t k = 0; k < shifts.size(); ++k)
    shifts[k] = address_of(registers[self.arrays[k]]) - self.addresses[k];
  for (std::size_t k = 0; k < views.size(); ++k)
    views[k] = &*nb::cast<const HeldHandle&>(registers[self.views[k]]);
  for (std::size_t k = 0; k < bits.size(); ++k) {
    if (!read_bits(registers[self.numbers[k]], self.types[k], bits[k])) return {};
  }
  const auto results = working([&] { return (*self.loops)->record(shifts, views, bits); });
  if (!results) return {};
  return std::vector<HeldHandle>(results->begin(), results->end());
}

}  // namespace

void bind_loop_template(nb::module_& m) {
  nb::class_<Template>(m, "LoopTemplate").def("__init__", &make).def("record", &record);
}

}  // namespace sennit::python
