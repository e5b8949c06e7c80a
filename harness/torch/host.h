// The process that a worker lives in: a program of our own, or a Python interpreter.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

namespace fusecheck {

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
