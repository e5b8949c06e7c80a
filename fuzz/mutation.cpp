#include "fuzz/mutation.h"

#include <atomic>
#include <mutex>

#include "fuzz/property_driver.h"
#include "fuzz/survey.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

struct Passed {
  Case subject;
  uint64_t digest = 0;
  uint64_t cost = 0;  // instructions
};

struct Site {
  Plant plant = Plant::bound;
  size_t launching = SIZE_MAX;  // the first case that launches its kernel
  std::vector<size_t> reaching;
};

class Planting {
 public:
  Planting(Space space, std::span<Worker> workers, const CheckOptions& options)
      : space_(std::move(space)),
        workers_(workers),
        options_(options),
        passed_(*options.cases),
        record_{space_.info.name} {}

  MutationRecord run(size_t count) && {
    Runner runner(workers_[0], space_, options_.strict);
    survey(runner, space_);
    in_parallel(passed_.size(), [&](Runner& one, size_t number) { run_unchanged(one, number); });

    std::vector<uint64_t> ids;
    ids.reserve(sites_.size());
    for (const auto& [id, site] : sites_) ids.push_back(id);
    record_.sites = std::ssize(ids);
    std::ranges::sort(ids, {}, [&](uint64_t id) { return mix(options_.seed, id); });
    record_.mutants.resize(std::min(count, ids.size()));
    in_parallel(record_.mutants.size(), [&](Runner& one, size_t i) {
      record_.mutants[i] = run_mutant(one, ids[i], sites_.at(ids[i]));
    });
    return std::move(record_);
  }

 private:
  template <class F>
  void in_parallel(size_t count, F step) {
    std::atomic<size_t> next = 0;
    on_each(workers_, [&](Worker& worker) {
      Runner runner(worker, space_, options_.strict);
      for (size_t i = next++; i < count; i = next++) step(runner, i);
    });
  }

  void run_unchanged(Runner& runner, size_t number) {
    const Attempt attempt =
        run_steered(runner, property_case(space_, options_.seed, number), {.mutant = 0});
    const Outcome& outcome = attempt.outcome;
    const std::scoped_lock lock(mutex_);
    record_.failing += outcome.symptoms.empty() ? 0 : 1;
    const bool ran = outcome.status == Status::judged || outcome.status == Status::loose;
    if (!ran || !outcome.symptoms.empty()) return;
    ++record_.cases;
    passed_[number] = {attempt.subject, outcome.result_digest, outcome.emulated.instructions};
    for (const MutantSite& seen : outcome.trace.sites) {
      // In a half type, the reference's own rounding is as coarse as this fault.
      if (seen.plant == Plant::precision && attempt.subject.dtype != Dtype::float32) continue;
      Site& site = sites_[seen.id];
      site.plant = seen.plant;
      site.launching = std::min(site.launching, number);
      if (seen.reached) site.reaching.push_back(number);
    }
  }

  Mutant run_mutant(Runner& runner, uint64_t id, Site site) const {
    Mutant mutant{.plant = site.plant,
                  .fate = site.reaching.empty() ? Fate::unreached : Fate::identical};
    if (site.reaching.empty()) site.reaching.push_back(site.launching);  // to learn its line
    std::ranges::sort(site.reaching, {}, [&](size_t number) {
      return std::pair(std::bit_width(passed_[number].cost >> 16U), number);
    });
    for (const size_t number : site.reaching) {
      Case subject = passed_[number].subject;
      const Outcome outcome = runner.run(subject, {.mutant = id});
      ++mutant.cases;
      if (!outcome.trace.planted.kernel.empty()) mutant.place = outcome.trace.planted;
      if (!outcome.symptoms.empty()) {
        mutant.fate = Fate::caught;
        mutant.kind = outcome.symptoms[0].kind;
        break;
      }
      if (outcome.result_digest != passed_[number].digest) mutant.fate = Fate::changed;
    }
    runner.restart();  // the fault may have damaged what the kernel keeps between calls
    return mutant;
  }

  Space space_;
  std::span<Worker> workers_;
  const CheckOptions& options_;
  std::vector<Passed> passed_;  // by number
  std::mutex mutex_;
  std::map<uint64_t, Site> sites_;
  MutationRecord record_;
};

}  // namespace

MutationRecord mutate_target(Space space, std::span<Worker> workers, const CheckOptions& options,
                             size_t mutants) {
  return Planting(std::move(space), workers, options).run(mutants);
}

}  // namespace fusecheck
