#pragma once

#include <algorithm>
#include <sennit/sennit.hpp>
#include <vector>

namespace sennit::app {

template <class T>
View<T> copy_in(const char* label, std::vector<T> values) {
  const View<T> view(label, values.size());
  std::ranges::copy(values, view.host().data());
  return view;
}

}  // namespace sennit::app
