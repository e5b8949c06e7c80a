// The process that a worker lives in: a program of our own, or a Python interpreter.
#pragma once

#include <sys/types.h>

#include <functional>
#include <stdexcept>
#include <string>

namespace fusecheck {

// An exception from a target that knows where it was raised.
struct TargetError : std::runtime_error {
  TargetError(const std::string& message, std::string place, bool in_result = false)
      : std::runtime_error(message), source(std::move(place)), bad_result(in_result) {}

  std::string source;  // "file:line", or empty
  bool bad_result;     // nothing was raised, but what came back is not made of tensors
};

class Host {
 public:
  virtual ~Host() = default;

  // Declares the targets, or throws an InputError. It is called again after a crash, in a new
  // process, if loading leaves one that cannot fork.
  virtual void load() = 0;
  virtual pid_t fork();
  // For turning the exceptions that pass through autograd into TargetErrors.
  virtual void run_backward(const std::function<void()>& backward) { backward(); }
};

// Set while a worker serves.
void set_current_host(Host& host);
Host& current_host();

// Loads a library that declares targets.
void load_plugin(const std::string& path);

}  // namespace fusecheck
