#include "harness/worker/turn.h"

#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "harness/worker/protocol.h"

namespace fusecheck {
namespace {

const int64_t kTurnMicroseconds = std::getenv("TURN") ? std::atoi(std::getenv("TURN")) : 1500;
constexpr int64_t kMaxWaitMicroseconds = 100'000;

std::atomic<int64_t>* taken_until = nullptr;

int64_t now() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

}  // namespace

void join_turns() {
  void* page = mmap(nullptr, sizeof(*taken_until), PROT_READ | PROT_WRITE, MAP_SHARED, kTurnFd, 0);
  if (page != MAP_FAILED) taken_until = static_cast<std::atomic<int64_t>*>(page);
}

Turn::Turn() {
  for (const int64_t start = now(); taken_until != nullptr && now() - start < kMaxWaitMicroseconds;) {
    int64_t taken = *taken_until;
    until_ = now() + kTurnMicroseconds;
    if (taken <= now() && taken_until->compare_exchange_strong(taken, until_)) return;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

Turn::~Turn() {
  if (taken_until != nullptr) taken_until->compare_exchange_strong(until_, 0);
}

}  // namespace fusecheck
