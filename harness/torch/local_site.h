// Runs the declared targets' kernels on this process's device.
#pragma once

#include <map>

#include "harness/torch/device.h"
#include "harness/torch/registry.h"
#include "harness/worker/site.h"

namespace fusecheck {

// A declared target as it is run. Throws an InputError if there is none of that name.
struct Runnable {
  explicit Runnable(const std::string& name);

  const Declared& declared;
  Space space;
  Target target;
};

class LocalSite : public Site {
 public:
  explicit LocalSite(Progress& progress) : progress_(progress) {}

  void start(bool follows_another) override;
  void watch_launches() override { executor_.watch_launches(); }
  void begin_case(const std::string& target, Tracing tracing,
                  std::optional<uint64_t> mutant) override;
  Kernel& kernel(const std::string& target) override;
  std::string definitions(const std::string& target) override;
  bool prove_adapters() override;
  void add_measurements(Outcome& outcome) override;
  bool can_go_on() override { return executor_.usable() && !executor_.holds_leftovers(); }

  // As in LearnTask.
  Outcome learn(const std::vector<uint8_t>& answers);

 private:
  struct Loaded : Runnable {
    using Runnable::Runnable;
    std::unique_ptr<Kernel> kernel;
  };

  void begin_outside_case(Activity activity, uint64_t instructions);

  Progress& progress_;
  Executor& executor_ = current_device().executor;
  std::map<std::string, Loaded> loaded_;
  std::string last_target_;
};

}  // namespace fusecheck
