// Fences, and the order of dependent launches. Every access takes effect at once, so these matter
// only to the checkers.
#include "harness/emulator/instructions/access.h"
#include "harness/emulator/instructions/opcodes.h"

namespace fusecheck::emulator {
namespace {

void decode_fence(Decoder& decoder) {
  if (decoder.take("proxy")) {
    if ((decoder.take("async") || decoder.take("async::generic")) && !decoder.take("global"))
      decoder.emit([](Warp& warp, const Instruction&) { fence_async_proxy(warp); });
  } else if (!decoder.take("mbarrier_init") && !decoder.take("acquire")) {
    take_scope(decoder, Scope::grid);
    decoder.emit([](Warp& warp, const Instruction& instruction) {
      warp.block->grid->sanitizer.order.release(warp, instruction.mode.scope);
    });
  }
  decoder.ignore({""});
}

void decode_griddepcontrol(Decoder& decoder) {
  if (decoder.take("wait")) {
    decoder.emit([](Warp& warp, const Instruction&) {
      warp.known.raise(Actor::dependency_wait, warp.block->grid->sanitizer.now);
    });
  } else if (decoder.take("launch_dependents")) {
    decoder.emit([](Warp& warp, const Instruction&) {
      Sanitizer& sanitizer = warp.block->grid->sanitizer;
      sanitizer.launches.note_trigger(warp, sanitizer.now);
    });
  }
}

}  // namespace

Opcodes fence_opcodes() {
  return {
      {"membar", decode_fence}, {"fence", decode_fence}, {"griddepcontrol", decode_griddepcontrol}};
}

}  // namespace fusecheck::emulator
