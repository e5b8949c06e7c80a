// As much of NVML as libraries use to find a GPU and tell its kind. Its header is no part of the
// runtime's package, so the numbers here repeat those of nvml.h.
#include <cstring>
#include <string_view>

#include "harness/emulator/machine.h"

using namespace fusecheck;
using namespace fusecheck::emulator;

namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidArgument = 2;
constexpr int kTooSmall = 7;

const GpuProperties& gpu() {
  const std::scoped_lock lock(machine().mutex);
  machine().coverage.note_other_gpus({.queries = true});
  return properties_of(machine().profile.gpu);
}

int copy_text(std::string_view text, char* buffer, unsigned bytes) {
  if (text.size() >= bytes) return kTooSmall;
  buffer[text.copy(buffer, text.size())] = 0;
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit() { return kSuccess; }
int nvmlInit_v2() { return kSuccess; }
int nvmlInitWithFlags(unsigned /*flags*/) { return kSuccess; }
int nvmlShutdown() { return kSuccess; }
const char* nvmlErrorString(int /*error*/) { return "the emulator's NVML refuses that"; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  *device = &machine();
  return index == 0 ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetIndex(void* /*device*/, unsigned* index) {
  *index = 0;
  return kSuccess;
}

int nvmlDeviceGetName(void* /*device*/, char* name, unsigned bytes) {
  return copy_text(gpu().product, name, bytes);
}

int nvmlDeviceGetUUID(void* /*device*/, char* uuid, unsigned bytes) {
  return copy_text("GPU-00000000-0000-0000-0000-000000000000", uuid, bytes);
}

int nvmlDeviceGetCudaComputeCapability(void* /*device*/, int* major, int* minor) {
  *major = gpu().architecture / 10;
  *minor = gpu().architecture % 10;
  return kSuccess;
}

// All the bytes, the free ones and the used ones.
int nvmlDeviceGetMemoryInfo(void* /*device*/, std::array<uint64_t, 3>* memory) {
  *memory = {gpu().memory_bytes(), gpu().memory_bytes(), 0};
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
