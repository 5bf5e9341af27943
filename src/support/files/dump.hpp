// The files that SENNIT_DUMP asks for. Both functions throw if the folder cannot be written.
#pragma once

#include <string>

namespace sennit {

/// Makes "graph-N" there, with an N that no earlier run and no other process has taken.
std::string make_dump_folder();
void write_dump(const std::string& name, std::string_view text);

}  // namespace sennit
