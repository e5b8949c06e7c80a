#include "harness/emulator/machine.h"

#include <utility>

#include "harness/common/stopwatch.h"
#include "harness/emulator/program.h"

namespace fusecheck::emulator {

void Machine::add_memory(const void* start, uint64_t bytes, std::string name) {
  const std::scoped_lock lock(mutex);
  const auto begin = reinterpret_cast<uint64_t>(start);
  memory.add({.begin = begin,
              .end = begin + bytes,
              .name = std::move(name),
              .fresh = true,
              .run = sanitizer.run,
              .born = sanitizer.now});
}

void Machine::note_host_write(const void* address) {
  const std::scoped_lock lock(mutex);
  if (Range* range = memory.find(reinterpret_cast<uint64_t>(address))) range->fresh = false;
}

void Machine::remove_memory(const void* start) {
  const std::scoped_lock lock(mutex);
  memory.remove(reinterpret_cast<uint64_t>(start));
}

bool Machine::is_device_memory(const void* start, uint64_t bytes) {
  const std::scoped_lock lock(mutex);
  const auto begin = reinterpret_cast<uint64_t>(start);
  return memory.holds(begin, begin, bytes);
}

std::optional<FaultKind> Machine::launch(const Program& given, const Launch& launch) {
  const std::scoped_lock lock(mutex);
  if (const std::optional<FaultKind> earlier = sticky_fault()) return earlier;
  const Program* mutant = mutants.mutant_of(given);
  const Program& program = mutant != nullptr ? *mutant : given;
  coverage.begin_launch(program, launch);
  mutants.begin_launch(program, coverage);
  try {
    used_tf32 = used_tf32 || program.uses_tf32;
    const Stopwatch clock;
    executed += run_grid(program, launch, memory, profile, sanitizer, coverage);
    coverage.end_launch(program);
    mutants.note_launch(program, coverage);
    seconds += clock.seconds();
    streams.work(launch.stream, program.name, sanitizer.touched_argument);
    return std::nullopt;
  } catch (const Fault& inner) {
    coverage.end_launch(program);
    Fault fault(inner.kind, inner.kind == FaultKind::unsupported
                                ? inner.what()
                                : program.name + ": " + inner.what());
    fault.source = inner.source;
    report(fault);
    return fault.kind;
  }
}

void Machine::report(const Fault& fault) {
  const std::scoped_lock lock(mutex);
  if (!fault_) fault_ = fault;
}

std::optional<FaultKind> Machine::sticky_fault() {
  const std::scoped_lock lock(mutex);
  if (!fault_ || fault_->kind == FaultKind::launch) return std::nullopt;
  return fault_->kind;
}

std::optional<Fault> Machine::take_fault() {
  const std::scoped_lock lock(mutex);
  return std::exchange(fault_, std::nullopt);
}

Machine& machine() {
  // Never destroyed: libraries unregister their kernels while the process exits.
  static auto* instance = new Machine;
  return *instance;
}

int& last_error() {
  thread_local int error = 0;
  return error;
}

}  // namespace fusecheck::emulator
