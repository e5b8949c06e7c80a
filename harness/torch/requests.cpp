#include "harness/torch/requests.h"

#include <malloc.h>

#include <cstdio>
#include <map>

#include "harness/common/error.h"
#include "harness/common/overloaded.h"
#include "harness/judge/judge.h"
#include "harness/judge/own_reference.h"
#include "harness/torch/host.h"
#include "harness/torch/local_site.h"
#include "harness/torch/reference/reference.h"

namespace fusecheck {
namespace {

constexpr uint64_t kCasesPerTrim = 512;
constexpr int64_t kLargeCase = 1 << 20;  // elements

struct LoadedTarget : Runnable {
  LoadedTarget(const std::string& name, Site& site, Progress& progress)
      : Runnable(name),
        reference(choose_reference(site.kernel(name), progress)),
        trial{space, site.kernel(name), *reference, progress} {}

  std::unique_ptr<Reference> choose_reference(Kernel& kernel, Progress& progress) const {
    std::unique_ptr<Reference> given = make_reference(target, space);
    if (!declared.own_reference) return given;
    return make_own_reference(space, kernel, std::move(given), progress);
  }

  std::unique_ptr<Reference> reference;
  Trial trial;
};

class Server {
 public:
  explicit Server(Progress& progress)
      : progress_(progress), follows_another_(progress.request != 0), local_(progress) {}

  Response answer(const Request& request) {
    if (!std::exchange(started_, true)) start();
    const auto begin = [&](Tracing tracing, std::optional<uint64_t> mutant = {}) -> auto& {
      return begin_case(request.target, tracing, mutant);
    };
    bool measured = false;
    Response given = std::visit(
        Overloaded{
            [&](const StartTask&) -> Response {
              site().watch_launches();
              return Outcome{Status::probed};
            },
            [&](const LearnTask& task) -> Response { return local_.learn(task.answers); },
            [&](const JudgeTask& task) -> Response {
              Outcome outcome = judge(begin(task.options.tracing), task);
              if (outcome.symptoms.empty() && !outcome.reason) return outcome;
              site().add_measurements(outcome);
              progress_.begin(Activity::starting);
              if (site().prove_adapters()) return answer(request);
              measured = true;
              return outcome;
            },
            [&](const PlantTask& task) -> Response {
              const Tracing tracing = task.mutant == 0 ? Tracing::coverage : Tracing::launches;
              return judge(begin(tracing, task.mutant),
                           {task.subject, {Occasion::mutation_testing, tracing, task.measures}});
            },
            [&](const SurveyTask& task) -> Response {
              return survey(begin(Tracing::nothing), task);
            },
            [&](const SampleTask& task) -> Response {
              Sample taken = sample(begin(Tracing::nothing), task);
              taken.definitions = site().definitions(request.target);
              return taken;
            },
            [&](const RehearseTask& task) -> Response {
              rehearse(begin(Tracing::nothing), task);
              return Outcome{Status::probed};
            }},
        request.task);
    if (auto* outcome = std::get_if<Outcome>(&given); outcome != nullptr && !measured)
      site().add_measurements(*outcome);
    return given;
  }

  Site& site() { return remote_ ? *remote_ : local_; }

 private:
  void start() {
    if (const std::optional<Link> link = current_host().connect())
      remote_ = make_remote_site(*link, progress_, current_device().memory.checks_bounds());
    site().start(follows_another_);
  }

  const Trial& begin_case(const std::string& name, Tracing tracing,
                          std::optional<uint64_t> mutant) {
    const LoadedTarget& loaded = loaded_.try_emplace(name, name, site(), progress_).first->second;
    site().begin_case(name, tracing, mutant);
    progress_.begin(Activity::reference);
    return loaded.trial;
  }

  Progress& progress_;
  bool follows_another_;
  bool started_ = false;
  LocalSite local_;
  std::unique_ptr<Site> remote_;
  std::map<std::string, LoadedTarget> loaded_;
};

}  // namespace

void answer_requests(int socket, Progress& progress) {
  Server server(progress);
  while (const std::optional<Request> request = receive_request(socket)) {
    progress.activity = Activity::starting;
    progress.request = request->id;
    Reply reply{request->id};
    try {
      reply.answer = server.answer(*request);
    } catch (const InputError& error) {
      reply.answer = Unusable{"target " + request->target + ": " + error.what()};
    } catch (const Unsupported& lacking) {
      reply.answer = Outcome{Status::unsupported, {Why::harness_lacks, {lacking.what()}}};
    }
    std::fflush(stdout);
    // Frees what a large case has left.
    const auto* outcome = std::get_if<Outcome>(&reply.answer);
    if (request->id % kCasesPerTrim == 0 || outcome == nullptr ||
        outcome->effort.largest_tensor > kLargeCase)
      malloc_trim(0);
    const bool goes_on = server.site().can_go_on();
    if (!send(socket, reply) || !goes_on) return;
  }
}

}  // namespace fusecheck
