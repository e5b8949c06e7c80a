// What has stopped a device's work.
#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "harness/common/kind.h"

namespace fusecheck {

struct DeviceFault {
  std::optional<Kind> kind;  // nothing for what the emulator does not support
  std::string message;
  std::string source;
  std::string other_source;  // of what it races with, or waits for
  // As in DeviceReport.
  std::string kernel;
  std::optional<bool> writes;
};

// One in shared memory, where it outlives a wrapper that exits on the error.
class KeptFault {
 public:
  void keep(const std::optional<DeviceFault>& fault) {
    is_kept_ = fault.has_value();
    if (!fault) return;
    kind_ = fault->kind;
    writes_ = fault->writes;
    for (size_t i = 0; i < kTexts.size(); ++i)
      texts_[i][((*fault).*kTexts[i]).copy(texts_[i].data(), texts_[i].size() - 1)] = 0;
  }

  std::optional<DeviceFault> kept() const {
    if (!is_kept_) return std::nullopt;
    DeviceFault fault{.kind = kind_, .writes = writes_};
    for (size_t i = 0; i < kTexts.size(); ++i)
      (fault.*kTexts[i]).assign(texts_[i].data(), strnlen(texts_[i].data(), texts_[i].size()));
    return fault;
  }

 private:
  static constexpr std::array kTexts{&DeviceFault::message, &DeviceFault::source,
                                     &DeviceFault::other_source, &DeviceFault::kernel};

  bool is_kept_ = false;
  std::optional<Kind> kind_;
  std::optional<bool> writes_;
  std::array<std::array<char, 960>, kTexts.size()> texts_{};
};

}  // namespace fusecheck
