// What a worker is doing, in memory that the driver can read even after a crash.
#pragma once

#include <atomic>
#include <cstdint>

#include "harness/devices/device_fault.h"

namespace fusecheck {

enum class Activity : uint8_t { starting, reference, forward, backward, unjudged };

struct Progress {
  std::atomic<int> pid;
  std::atomic<int> delegate;      // the process that it is waiting for, if any
  std::atomic<uint64_t> request;  // the last one that was begun
  std::atomic<Activity> activity;
  std::atomic<uint64_t> heartbeat;
  std::atomic<int> compiling;  // above zero, a long silence is no hang
  std::atomic<int> declaring;  // the number of the target that is being declared, from 1
  std::atomic<bool> greeted;   // the hello has been sent
  KeptFault fault;             // that the emulator has had in this activity

  int working_pid() const {
    const int other = delegate;
    return other != 0 && pid != 0 ? other : pid.load();
  }

  void begin(Activity next) {
    activity = next;
    fault.keep(std::nullopt);
    ++heartbeat;
  }
};

}  // namespace fusecheck
