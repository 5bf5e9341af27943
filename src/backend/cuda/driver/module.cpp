#include "backend/cuda/driver/module.hpp"

#include "backend/cuda/driver/nvrtc.hpp"
#include "support/error.hpp"

namespace sennit::backend::cuda {

Module::Module(const std::string& source, const std::vector<std::string>& options) {
  const std::string image = compile(source, options);
  const InContext device;
  device->check(device->load_module(module_.out(), image.c_str()), "load code onto the GPU");
}

api::Function Module::function(const std::string& name) const {
  const InContext device;
  api::Function function = nullptr;
  device->check(device->get_function(&function, module_.get(), name.c_str()),
                fmt::format(R"(find an extern "C" __global__ function called "{}")", name));
  return function;
}

}  // namespace sennit::backend::cuda
