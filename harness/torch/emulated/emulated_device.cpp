// The emulator as this process's device.
#include "harness/devices/emulator.h"
#include "harness/emulator/machine.h"
#include "harness/torch/device.h"
#include "harness/torch/emulated/emulated_torch.h"

namespace fusecheck {
namespace {

class ExecutorUnderTorch : public EmulatorExecutor {
 public:
  void prepare() override {
    if (backend_) return;  // a fork of an audited command
    backend_ = emulate_backend();
    operators_ = emulate_operators();
  }

  void start() override { use_own_stream(!current_device().in_caller); }

  void finish() override {
    use_default_streams();
    emulator::machine().on_fault = nullptr;
    operators_.reset();
    backend_.reset();
  }

  int ordinal() const override {
    return settings.circumstances.other_device && emulator::machine().devices > 1 ? 1 : 0;
  }

  void* stream() override { return emulator::current_stream(ordinal()); }

 private:
  Installation backend_;
  Installation operators_;
};

}  // namespace

Device& linked_device() {
  static auto* device = new Device(*make_emulator_memory().release(), *new ExecutorUnderTorch);
  return *device;
}

}  // namespace fusecheck
