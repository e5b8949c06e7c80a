// Handovers after the patterns of the PTX manual's memory model, at each scope. Three teams of two
// warps take part: in one block, in one cluster, or in blocks of their own. A kernel whose name
// starts with racy_ lacks one fence or barrier, or signals wrongly. With a name, only that kernel
// runs.
#include <cstdio>
#include <cstring>

enum Scope { cta, cluster, gpu, sys };
enum Way {
  fences,
  qualifiers,  // .release and .acquire on the flag's accesses
  no_release,
  no_acquire,
  no_barrier_before,
  no_barrier_after,
  early_signal,
  other_flag,
  small_release,
  small_acquire,
  overwritten_flag,  // by a thread that has released nothing
  one_slot,
};

constexpr int kTeams = 3;
constexpr int kTeam = 64;

struct Memory {
  int flags[kTeams];
  int data[2][kTeams][kTeam];
  int results[kTeams][kTeam];
};

#define AT_SCOPE(before, after, ...)                                              \
  if (S == cta) asm volatile(before ".cta" after __VA_ARGS__ : "memory");         \
  if (S == cluster) asm volatile(before ".cluster" after __VA_ARGS__ : "memory"); \
  if (S == gpu) asm volatile(before ".gpu" after __VA_ARGS__ : "memory");         \
  if (S == sys) asm volatile(before ".sys" after __VA_ARGS__ : "memory")

template <Scope S>
__device__ void fence() {
  AT_SCOPE("fence.acq_rel", ";", : :);
}

template <Scope S, Way W>
struct Team {
  const int number = S == cta ? threadIdx.x / kTeam : blockIdx.x;
  const int thread = threadIdx.x % kTeam;
  const int other = kTeam - 1 - thread;  // in the other warp

  __device__ void meet() const { asm volatile("bar.sync %0, 64;" ::"r"(1 + number) : "memory"); }

  // Each of these two does the team's part around an access of its first thread.
  template <class F>
  __device__ void release(F signal) const {
    if (W != no_barrier_before) meet();
    if (thread != 0) return;
    if (W != qualifiers && W != no_release) fence<W == small_release ? cta : S>();
    signal();
  }
  template <class F>
  __device__ void acquire(F wait) const {
    if (thread == 0) {
      wait();
      if (W != qualifiers && W != no_acquire) fence<W == small_acquire ? cta : S>();
    }
    if (W != no_barrier_after) meet();
  }

  __device__ void store(int* flag, int value) const {
    if (W == qualifiers) {
      AT_SCOPE("st.release", ".b32 [%0], %1;", : : "l"(flag), "r"(value));
    } else {
      AT_SCOPE("st.relaxed", ".b32 [%0], %1;", : : "l"(flag), "r"(value));
    }
  }
  __device__ int wait_for(const int* flag, int least) const {
    int value = 0;
    while (value < least) {
      if (W == qualifiers) {
        AT_SCOPE("ld.acquire", ".b32 %0, [%1];", : "=r"(value) : "l"(flag));
      } else {
        AT_SCOPE("ld.relaxed", ".b32 %0, [%1];", : "=r"(value) : "l"(flag));
      }
    }
    return value;
  }
  __device__ int add(int* flag) const {
    int old = 0;
    if (W == qualifiers) {
      AT_SCOPE("atom.acq_rel", ".add.s32 %0, [%1], 1;", : "=r"(old) : "l"(flag));
    } else {
      AT_SCOPE("atom.relaxed", ".add.s32 %0, [%1], 1;", : "=r"(old) : "l"(flag));
    }
    return old;
  }
  __device__ void take(int* flag) const {
    for (int old = 1; old != 0;) {
      if (W == qualifiers) {
        AT_SCOPE("atom.acquire", ".cas.b32 %0, [%1], 0, 1;", : "=r"(old) : "l"(flag));
      } else {
        AT_SCOPE("atom.relaxed", ".cas.b32 %0, [%1], 0, 1;", : "=r"(old) : "l"(flag));
      }
    }
  }
};

template <Scope S, Way W>
__device__ void message(Memory* memory) {
  const Team<S, W> team;
  int* flag = &memory->flags[team.number];
  if (team.number == 2) {
    const int least = W == overwritten_flag ? 2 : 1;
    team.acquire([&] { team.wait_for(&memory->flags[W == other_flag ? 1 : 0], least); });
    memory->results[2][team.thread] = memory->data[0][0][team.other];
  } else if (team.number == 1 && W == overwritten_flag) {
    if (team.thread == 0) team.store(memory->flags, 1 + team.wait_for(memory->flags, 1));
  } else {
    if (W == early_signal) team.release([&] { team.store(flag, 1); });
    memory->data[0][team.number][team.thread] = 1000 + team.thread;
    if (W != early_signal) team.release([&] { team.store(flag, 1); });
  }
}

template <Scope S, Way W>
__device__ void lock(Memory* memory) {
  const Team<S, W> team;
  team.acquire([&] { team.take(memory->flags); });
  if (W == early_signal) team.release([&] { team.store(memory->flags, 0); });
  memory->results[0][team.number == 1 ? team.other : team.thread] += 1000 << team.number;
  if (W != early_signal) team.release([&] { team.store(memory->flags, 0); });
}

template <Scope S, Way W>
__device__ void ticket(Memory* memory) {
  __shared__ int tickets[kTeams];
  const Team<S, W> team;
  const auto draw = [&] { tickets[team.number] = team.add(memory->flags); };
  if (W == early_signal) team.release(draw);
  memory->data[0][team.number][team.thread] = 1000 << team.number;
  if (W != early_signal) team.release(draw);
  team.acquire([] {});
  if (tickets[team.number] != kTeams - 1) return;
  for (const int* part : memory->data[0]) memory->results[0][team.thread] += part[team.other];
  if (team.thread == 0) memory->flags[0] = 0;
}

// Each team hears only of the one before it, and reads what all before it have written.
template <Scope S, Way W>
__device__ void relay(Memory* memory) {
  const Team<S, W> team;
  int sum = 1000;
  if (team.number > 0) team.acquire([&] { team.wait_for(&memory->flags[team.number - 1], 1); });
  for (int before = 0; before < team.number; ++before) sum += memory->data[0][before][team.other];
  memory->results[team.number][team.thread] = memory->data[0][team.number][team.thread] = sum;
  team.release([&] { team.store(&memory->flags[team.number], 1); });
}

// A team's own sum is published first, and then the sum of all up to it.
template <Scope S, Way W>
__device__ void look_back(Memory* memory) {
  const Team<S, W> team;
  if (team.thread != 0) return;
  const auto slot = [&](int state, int of) -> int& {
    return memory->data[W == one_slot ? 0 : state - 1][of][0];
  };
  const auto publish = [&](int state, int value) {
    slot(state, team.number) = value;
    if (W != qualifiers && W != no_release) fence<S>();
    team.store(&memory->flags[team.number], state);
  };
  publish(1, 1000);
  int sum = 1000;
  for (int before = team.number - 1, state = 1; before >= 0 && state == 1; --before) {
    state = team.wait_for(&memory->flags[before], 1);
    if (W != qualifiers && W != no_acquire) fence<S>();
    sum += slot(state, before);
  }
  publish(2, sum);
  memory->results[team.number][0] = sum;
}

#define ORDERED(F, pattern, scope) \
  F(ordered, pattern, scope, fences) F(ordered, pattern, scope, qualifiers)
#define UNFENCED(F, pattern, scope) \
  ORDERED(F, pattern, scope)        \
  F(racy, pattern, scope, no_release) F(racy, pattern, scope, no_acquire)
// clang-format off
#define AT(F, scope) \
  UNFENCED(F, message, scope) \
  UNFENCED(F, lock, scope) \
  UNFENCED(F, ticket, scope) \
  UNFENCED(F, relay, scope) \
  UNFENCED(F, look_back, scope) \
  F(racy, message, scope, no_barrier_before) \
  F(racy, message, scope, no_barrier_after) \
  F(racy, message, scope, early_signal) \
  F(racy, message, scope, other_flag) \
  F(racy, message, scope, overwritten_flag) \
  F(racy, lock, scope, no_barrier_before) \
  F(racy, lock, scope, no_barrier_after) \
  F(racy, lock, scope, early_signal) \
  F(racy, ticket, scope, no_barrier_before) \
  F(racy, ticket, scope, early_signal) \
  F(racy, relay, scope, no_barrier_before) \
  F(racy, relay, scope, no_barrier_after) \
  F(racy, look_back, scope, one_slot)
#define BETWEEN_BLOCKS(F, scope) \
  AT(F, scope) \
  F(racy, message, scope, small_release) \
  F(racy, message, scope, small_acquire)
#define ALL(F) \
  AT(F, cta) \
  BETWEEN_BLOCKS(F, cluster) \
  BETWEEN_BLOCKS(F, gpu) \
  BETWEEN_BLOCKS(F, sys)
// clang-format on

#define DEFINE(verdict, pattern, scope, way)                              \
  __global__ void verdict##_##pattern##_##scope##_##way(Memory* memory) { \
    pattern<scope, way>(memory);                                          \
  }
ALL(DEFINE)

bool run(void (*kernel)(Memory*), Scope scope) {
  Memory* memory = nullptr;
  cudaMalloc(&memory, sizeof(Memory));
  cudaMemset(memory, 0, sizeof(Memory));
  cudaLaunchAttribute together{cudaLaunchAttributeClusterDimension};
  together.val.clusterDim = {scope == cluster ? unsigned{kTeams} : 1, 1, 1};
  const unsigned blocks = scope == cta ? 1 : kTeams;
  const cudaLaunchConfig_t config{blocks, kTeams * kTeam / blocks, 0, nullptr, &together, 1};
  return cudaLaunchKernelEx(&config, kernel, memory) == cudaSuccess &&
         cudaFree(memory) == cudaSuccess;
}

int main(int count, char** words) {
  int failures = 0;
#define RUN(verdict, pattern, scope, way)                                  \
  if (const char* name = #verdict "_" #pattern "_" #scope "_" #way;        \
      count == 1 || std::strcmp(words[1], name) == 0) {                    \
    std::puts(name);                                                       \
    failures += run(verdict##_##pattern##_##scope##_##way, scope) ? 0 : 1; \
  }
  ALL(RUN)
  return failures;
}
