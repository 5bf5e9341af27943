// A program's static destructors and detached threads may compile while the process exits, and so
// must find LLVM's statics alive. The linker sends this library's registrations here.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
