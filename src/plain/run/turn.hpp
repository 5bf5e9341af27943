// Kokkos runs the loops of different threads one at a time, under a lock that we cannot take. So a
// thread may have loops pending only while no other thread has a loop at all.
#pragma once

namespace sennit::plain {

class Turn {
 public:
  /// Whether this thread may defer loops. Once threads have competed, none ever may again.
  bool take();
  void give_up();

  /// Around a loop that Kokkos runs. The first waits for another thread's pending loops.
  void begin_native();
  static void end_native();

 private:
  bool is_held_ = false;
};

}  // namespace sennit::plain
