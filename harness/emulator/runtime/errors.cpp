#include "harness/emulator/runtime/errors.h"

#include <array>
#include <utility>

namespace fusecheck::emulator {
namespace {

struct ErrorText {
  cudaError_t code;
  const char* name;
  const char* message;
};

const ErrorText& text_of(cudaError_t code) {
  static constexpr std::array<ErrorText, 16> texts{{
      {cudaSuccess, "cudaSuccess", "no error"},
      {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
      {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
      {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
      {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration",
       "invalid configuration argument"},
      {cudaErrorIllegalAddress, "cudaErrorIllegalAddress",
       "an illegal memory access was encountered"},
      {cudaErrorMisalignedAddress, "cudaErrorMisalignedAddress", "misaligned address"},
      {cudaErrorLaunchFailure, "cudaErrorLaunchFailure", "unspecified launch failure"},
      {cudaErrorInvalidPitchValue, "cudaErrorInvalidPitchValue", "invalid pitch argument"},
      {cudaErrorSymbolNotFound, "cudaErrorSymbolNotFound", "named symbol not found"},
      {cudaErrorNotSupported, "cudaErrorNotSupported", "operation not supported"},
      {cudaErrorIllegalState, "cudaErrorIllegalState",
       "the operation cannot be performed in the present state"},
      {cudaErrorStreamCaptureUnsupported, "cudaErrorStreamCaptureUnsupported",
       "operation not permitted when stream is capturing"},
      {cudaErrorStreamCaptureInvalidated, "cudaErrorStreamCaptureInvalidated",
       "operation failed due to a previous error during capture"},
      {cudaErrorStreamCaptureUnjoined, "cudaErrorStreamCaptureUnjoined",
       "capturing stream has unjoined work"},
      {cudaErrorUnknown, "cudaErrorUnknown", "unknown error"},
  }};
  const auto* found = std::ranges::find(texts, code, &ErrorText::code);
  return found == texts.end() ? texts.back() : *found;
}

}  // namespace

cudaError_t error_code(std::optional<FaultKind> fault) {
  if (!fault) return cudaSuccess;
  switch (*fault) {
    case FaultKind::bounds: return cudaErrorIllegalAddress;
    case FaultKind::misaligned: return cudaErrorMisalignedAddress;
    case FaultKind::launch: return cudaErrorInvalidConfiguration;
    case FaultKind::too_long:
    case FaultKind::unsupported: return cudaErrorNotSupported;
    default: return cudaErrorLaunchFailure;
  }
}

cudaError_t remember(cudaError_t error) {
  if (error != cudaSuccess) last_error() = error;
  return error;
}

}  // namespace fusecheck::emulator

using namespace fusecheck::emulator;

cudaError_t cudaGetLastError() {
  if (last_error() == cudaErrorInvalidConfiguration) machine().note_error_taken();
  return static_cast<cudaError_t>(std::exchange(last_error(), 0));
}
cudaError_t cudaPeekAtLastError() { return static_cast<cudaError_t>(last_error()); }
const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).message; }

// Every runtime function that this library does not define comes here; see cmake/emulator.cmake.
extern "C" cudaError_t fusecheck_unsupported_call(const char* name) {
  return guarded([&]() -> cudaError_t { unsupported(std::string("the CUDA function ") + name); });
}

// And every function of a library such as cuDNN; see python/fusecheck/toolchain/emulator_build.py.
extern "C" cudaError_t fusecheck_library_call(const char* name) {
  return guarded([&]() -> cudaError_t {
    unsupported(std::string(name) +
                ", whose library has no PTX (call the ATen operator instead, or use a GPU)");
  });
}
