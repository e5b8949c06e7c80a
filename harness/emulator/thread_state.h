// What CUDA and PyTorch keep for each thread of the host.
#pragma once

#include <utility>

namespace fusecheck::emulator {

constexpr int kMaxDevices = 2;

// The device that is current on this thread.
int& current_ordinal();

// The cudaStream_t that PyTorch calls current on this thread. Below zero means the current device.
void*& current_stream(int device = -1);

// The cudaError_t that cudaGetLastError would give on this thread.
int& last_error();

// Makes a device current while it lives. Below zero leaves the one that is.
class WithOrdinal {
 public:
  explicit WithOrdinal(int device)
      : outer_(std::exchange(current_ordinal(), device < 0 ? current_ordinal() : device)) {}
  ~WithOrdinal() { current_ordinal() = outer_; }
  WithOrdinal(const WithOrdinal&) = delete;
  WithOrdinal& operator=(const WithOrdinal&) = delete;

 private:
  int outer_;
};

}  // namespace fusecheck::emulator
