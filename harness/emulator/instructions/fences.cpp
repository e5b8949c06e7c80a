// Fences, and the order of dependent launches. Every access takes effect at once, so these matter
// only to the checkers.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

void decode_fence(Decoder& decoder) {
  if (decoder.take("proxy")) {
    if ((decoder.take("async") || decoder.take("async::generic")) && !decoder.take("global"))
      decoder.emit([](Warp& warp, const Instruction&) { announce::proxy_fence(warp); });
  } else if (!decoder.take("mbarrier_init")) {
    const int half = decoder.take_one_of({"acquire", "release"});
    decoder.mode.acquires = half != 1;
    decoder.mode.releases = half != 0;
    take_scope(decoder, Scope::grid);
    decoder.linker().program().has_small_scopes |= decoder.mode.scope != Scope::grid;
    decoder.emit([](Warp& warp, const Instruction& instruction) {
      if (instruction.mode.acquires) announce::acquire(warp, instruction.mode.scope);
      if (instruction.mode.releases) announce::release(warp, instruction.mode.scope);
    });
  }
  decoder.ignore({""});
}

void decode_griddepcontrol(Decoder& decoder) {
  if (decoder.take("wait")) {
    decoder.emit([](Warp& warp, const Instruction&) { announce::wait_for_dependency(warp); });
  } else if (decoder.take("launch_dependents")) {
    decoder.emit([](Warp& warp, const Instruction&) { announce::start_of_dependents(warp); });
  }
}

}  // namespace

Opcodes fence_opcodes() {
  return {
      {"membar", decode_fence}, {"fence", decode_fence}, {"griddepcontrol", decode_griddepcontrol}};
}

}  // namespace fusecheck::emulator
