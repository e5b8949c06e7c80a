#include "harness/emulator/checkers/page_guard.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <csignal>

namespace fusecheck::emulator {
namespace {

constexpr greg_t kFaultOfWrite = 2;  // in the processor's error code

// The handler may run on any thread at any time, so it takes no lock.
struct PageGuard {
  std::atomic<uint64_t> begin;
  std::atomic<uint64_t> end;  // zero if it is not in use
  std::atomic<uint64_t> touched;
  std::atomic<bool> written;

  void allow(int access) const {
    if (const uint64_t first = begin, last = end; first < last)
      mprotect(std::bit_cast<void*>(first), last - first, access);
  }
};

std::array<PageGuard, kMaxPageGuards> page_guards;
std::atomic<uint32_t> guard_liftings;
struct sigaction outer_handler;

// Another thread may have lifted the guard since the access, so a thread gets one more try.
bool deserves_retry() {
  static std::atomic<uint64_t> last;
  const uint64_t now = uint64_t{guard_liftings} << 32U | static_cast<uint32_t>(gettid());
  return last.exchange(now) != now;
}

void pass_signal_on(int number, siginfo_t* about, void* context) {
  // A handler such as Python's raises the signal again for the one before it, which may be ours.
  static std::atomic<bool> has_passed;
  const bool was_sent = about->si_code <= 0;
  const bool comes_back = has_passed.exchange(true) && was_sent;
  if (comes_back || outer_handler.sa_handler == SIG_DFL || outer_handler.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    if (was_sent) std::raise(number);
  } else if ((outer_handler.sa_flags & SA_SIGINFO) != 0) {
    outer_handler.sa_sigaction(number, about, context);
  } else {
    outer_handler.sa_handler(number);
  }
}

void on_page_fault(int number, siginfo_t* about, void* context) {
  if (about->si_code != SEGV_ACCERR) return pass_signal_on(number, about, context);
  const auto address = std::bit_cast<uint64_t>(about->si_addr);
  bool is_ours = false;
  for (PageGuard& guard : page_guards) {
    if (address < guard.begin || address >= guard.end) continue;
    const greg_t error = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
    guard.written = (error & kFaultOfWrite) != 0;
    guard.touched = address;
    guard.allow(PROT_READ | PROT_WRITE);
    is_ours = true;
  }
  if (!is_ours && !deserves_retry()) pass_signal_on(number, about, context);
}

// The program may have set a handler of its own since the last time.
void take_page_faults() {
  struct sigaction own{};
  own.sa_sigaction = on_page_fault;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  struct sigaction before{};
  sigaction(SIGSEGV, &own, &before);
  if (before.sa_sigaction != on_page_fault) outer_handler = before;
}

}  // namespace

void guard_pages(std::span<const GuardedPages> runs) {
  if (!runs.empty()) take_page_faults();
  for (size_t i = 0; i < runs.size(); ++i) {
    PageGuard& guard = page_guards.at(i);
    guard.touched = 0;
    guard.begin = runs[i].pages.begin;
    guard.end = runs[i].pages.end;
    guard.allow(runs[i].readable ? PROT_READ : PROT_NONE);
  }
}

std::vector<PageTouch> lift_page_guards() {
  std::vector<PageTouch> touches;
  for (PageGuard& guard : page_guards) {
    if (guard.end == 0) break;
    guard.allow(PROT_READ | PROT_WRITE);
    ++guard_liftings;
    guard.end = 0;
    if (guard.touched != 0) touches.push_back({guard.touched, guard.written});
  }
  return touches;
}

}  // namespace fusecheck::emulator
