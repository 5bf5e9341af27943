#include "backend/reference/checker.hpp"

#include <algorithm>

namespace sennit::backend::reference {

Checker::Checker(const KernelStep& launch, const Schedule& schedule)
    : launch_(launch), schedule_(schedule) {
  for (const Instr& instr : launch.kernel.body) {
    if (!ir::writes(instr.kind)) continue;
    const ir::ViewBinding& written = launch.views[instr.imm];
    if (std::ranges::count(shadows_, written.buffer, &Shadow::buffer) > 0) continue;
    Shadow shadow{written.buffer, ir::bytes_of(written.layout), ir::size_of(instr.type), {}};
    for (const ir::ViewBinding& view : launch.views) {
      if (view.buffer != shadow.buffer) continue;
      shadow.bytes = shadow.bytes.joined(ir::bytes_of(view.layout));
      shadow.cell_bytes = std::min(shadow.cell_bytes, ir::size_of(view.layout.type));
    }
    shadows_.push_back(shadow);
  }
}

void Checker::start(const ir::Box& range) {
  range_ = range;
  for (Shadow& shadow : shadows_) {
    shadow.cells.assign((shadow.bytes.hi - shadow.bytes.lo) / shadow.cell_bytes, Touch{});
  }
}

void Checker::finish() {
  for (Shadow& shadow : shadows_) shadow.cells = std::vector<Touch>();
}

std::string Checker::describe(std::int64_t iteration) const {
  std::string text;
  for (int d = range_.rank - 1; d >= 0; --d) {
    text =
        fmt::format("{}{}{}", d > 0 ? ", " : "", range_.lo[d] + iteration % range_.extent(d), text);
    iteration /= range_.extent(d);
  }
  return range_.rank > 1 ? "(" + text + ")" : text;
}

const std::string& Checker::label(const Instr& access) const {
  return schedule_.buffers[launch_.views[access.imm].buffer].label;
}

bool Checker::Touch::admit(Kind kind, std::int64_t by) {
  if (iteration >= 0 && iteration != by)
    return !stored && (!loaded || kind == Kind::Load) && (!atomic || kind == Kind::Atomic);
  *this = {by, loaded || kind == Kind::Load, stored || kind == Kind::Store,
           atomic || kind == Kind::Atomic};
  return true;
}

void Checker::check_pass(Id loop, std::int64_t pass, Kind kind, const void* address,
                         const Instr* access) {
  if (by_pass_[loop][address].admit(kind, pass)) return;
  fail(launch_.loops.front(),
       "the passes of an inner loop race on {}; use a nested reduction, or an atomic",
       access ? '"' + label(*access) + '"' : "a Local");
}

void Checker::check_race(const Instr& access, std::int64_t offset, std::int64_t iteration) {
  const auto shadow =
      std::ranges::find(shadows_, launch_.views[access.imm].buffer, &Shadow::buffer);
  if (shadow == shadows_.end()) return;
  const bool loads = access.kind == Kind::Load;
  const bool atomic = access.kind == Kind::Atomic;
  for (int byte = 0; byte < ir::size_of(access.type); byte += shadow->cell_bytes) {
    Touch& first = shadow->cells[(offset + byte - shadow->bytes.lo) / shadow->cell_bytes];
    if (!first.admit(access.kind, iteration)) {
      fail(launch_.loops.front(),
           "iterations race on \"{}\": iteration {} {} an element that iteration {} {}{}",
           label(access), describe(iteration), loads ? "reads" : "writes",
           describe(first.iteration),
           first.stored || (first.atomic && !atomic) ? "writes" : "reads",
           atomic || first.atomic ? ", and only one of them is atomic" : "");
    }
  }
}

}  // namespace sennit::backend::reference
