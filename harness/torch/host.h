// The process that a worker lives in: a program of our own, or a Python interpreter.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "harness/worker/remote.h"

namespace fusecheck {

class Host {
 public:
  virtual ~Host() = default;

  // Declares the targets, or throws an InputError. It is called again after a crash, in a new
  // process, if loading leaves one that cannot fork.
  virtual void load() = 0;
  virtual pid_t fork();
  // If the kernels are to run in another process: a new one.
  virtual std::optional<Link> connect() { return std::nullopt; }
  // Turns the exceptions that come back through autograd or the dispatcher into TargetErrors.
  virtual void translating_errors(const std::function<void()>& action) { action(); }
  // Whether an outside library is in use, and its adapter has not yet made a tiny launch.
  virtual bool has_unproven_adapters() { return false; }
  // Has them make it. Returns whether one has failed, so that its targets are unsupported from now
  // on.
  virtual bool prove_adapters() { return false; }
  // Makes the next try of a LearnTask. Returns whether it worked, or else all that was learnt.
  virtual std::variant<bool, std::string> learn(const std::vector<uint8_t>& /*answers*/) {
    return false;
  }
};

// LLVM's OpenMP, which conda's PyTorch uses, makes a file for each process and each fork. It
// removes that only at a regular exit, and a stale one can kill a later process with the same
// number.
void drop_openmp_claim();

// Set while a worker serves.
void set_current_host(Host& host);
Host& current_host();

// Loads a library that declares targets.
void load_plugin(const std::string& path);

}  // namespace fusecheck
