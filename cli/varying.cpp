#include "cli/varying.h"

#include "harness/cases/each_layout.h"

namespace fusecheck {
namespace {

// For each operation, since a library has many.
constexpr int64_t kAuditCases = 300;
constexpr double kAuditEffort = 5;
// For each call. The clock should seldom decide, since it gives each machine other findings.
constexpr double kAuditSeconds = 60;
constexpr double kAuditOvertime = 60;
constexpr size_t kMaxTries = 256;

// A try that crashes or hangs has not worked, and costs one worker.
Json learn(Session& session, const std::shared_ptr<LiveCall>& live) {
  const std::string plugin = to_plugin(live->address);
  const Session::Loan loan(session, plugin, live);
  Worker& worker = session.workers(plugin, 1)[0];
  for (LearnTask task; task.answers.size() < kMaxTries && !was_interrupted();) {
    const Outcome outcome = worker.run(live->address.operation, task,
                                       {.deadline = Deadline(kForever, &was_interrupted())});
    if (outcome.status == Status::probed) return parse_json(outcome.reason.arguments[0]);
    task.answers.push_back(is_judged(outcome) && outcome.symptoms.empty() ? 1 : 0);
  }
  throw InputError("nothing could be learnt about its call");
}

CheckOptions share_of_budget(Session& session, const FoundTarget& target, size_t shares) {
  const Arguments& arguments = session.arguments;
  const bool bounded = arguments.cases || arguments.seconds;
  CheckOptions options = session.search_options(target);
  options.in_full = false;
  options.cases = bounded ? arguments.cases : kAuditCases;
  const auto share_of = [&](int64_t cases) {
    return (cases - 1) / static_cast<int64_t>(shares) + 1;
  };
  if (options.cases) options.cases = share_of(*options.cases);
  if (bounded && options.seconds) *options.seconds /= static_cast<double>(shares);
  options.opening = each_layout(target.space);
  if (!bounded) {
    options.seconds = kAuditSeconds;
    options.overtime = kAuditOvertime;
    options.effort = kAuditEffort / static_cast<double>(shares);
    options.least_cases = std::max(std::ssize(options.opening), share_of(kEnoughCases));
  }
  return options;
}

}  // namespace

TargetRecord vary_call(Session& session, const OfferedCall& call, size_t shares,
                       const std::string& values) {
  CallAddress& address = call.live->address;
  address.values = values;
  return or_unusable(address.operation, [&]() -> TargetRecord {
    address.facts = learn(session, call.live);
    if (address.facts.is_string())
      return {.name = address.operation, .cut_short = {{Why::not_varied, {address.facts}}}};
    const std::string plugin = to_plugin(address);
    const Session::Loan loan(session, plugin, call.live);
    const FoundTarget target = session.find(plugin, address.operation);
    TargetRecord record = session.check(target, share_of_budget(session, target, shares));
    for (Finding& finding : record.findings) finding.test = call.test;
    return record;
  });
}

}  // namespace fusecheck
