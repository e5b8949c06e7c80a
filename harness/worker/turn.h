// Lets the workers of one driver use the GPU one after another. A GPU switches slowly between
// processes, so a run that has it alone is far shorter, and the other workers compute references.
#pragma once

#include <cstdint>

namespace fusecheck {

// In a worker that a driver has started.
void join_turns();

// Waits for the turn, and holds it. A turn lapses after a moment, so that a compile, a hang or a
// dead worker holds nobody up.
class Turn {
 public:
  Turn();
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  int64_t until_ = 0;
};

}  // namespace fusecheck
