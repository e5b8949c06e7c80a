#include "cli/audited_launches.h"

#include <fmt/format.h>

#include <sstream>

#include "harness/checks/checks.h"
#include "harness/common/audit_log.h"
#include "harness/common/names.h"
#include "harness/findings/identity.h"

namespace fusecheck {
namespace {

bool read_event(std::istream& log, AuditEvent& event) {
  return std::ranges::all_of(
      kAuditFields, [&](const auto field) { return std::getline(log, event.*field, '\0').good(); });
}

// pytest adds the stage, as in "(call)".
std::string test_of(const AuditEvent& event) {
  return event.test.substr(0, event.test.rfind(" ("));
}

Finding finding_of(const AuditEvent& event, Kind kind, bool strict) {
  const auto writes = kind != Kind::bounds || event.access.empty()
                          ? std::nullopt
                          : std::optional(event.access == "write");
  Finding finding{
      fault_symptom(from_name<Phase>(event.phase).value_or(Phase::forward), kind,
                    {kind, event.message, event.source, event.other_source, event.kernel, writes})};
  finding.test = test_of(event);
  // One launch cannot tell whether the value goes into padding, which nobody reads.
  finding.warning =
      kind == Kind::uninitialized && !strict && event.access != AuditEvent::kReachesHost;
  return finding;
}

}  // namespace

std::string about_repeats(const std::set<std::string>& kernels) {
  return "launches of " + join(std::vector(kernels.begin(), kernels.end())) +
         " that repeated earlier ones were left out where the command could not tell";
}

void Launches::receive(const std::string& packet) {
  std::istringstream log(packet);
  if (AuditEvent event; read_event(log, event)) {
    std::string name = event.operation.empty() ? event.kernel : event.operation;
    if (name.empty()) name = "host code";
    TargetRecord& record = records_[name];
    record.name = name;
    if (event.what == AuditEvent::kRan) {
      record.cases += std::stoll(event.message);
      kernels_[name].insert(event.kernel);
    } else if (event.what == AuditEvent::kUnchecked) {
      record.cut_short = {{Why::launch_unchecked, {event.message}}};
      record.notes.push_back(fmt::format(
          "{} got incomplete results, since a launch of {} passed the budget of --timeout",
          test_of(event), event.kernel));
    } else if (event.what == AuditEvent::kRepeated) {
      repeated_.insert(event.kernel);
      record.notes.push_back(about_repeats({event.kernel}));
    } else if (event.what == AuditEvent::kHandled) {
      const Finding handled = finding_of(event, Kind::launch, strict_);
      std::erase_if(record.findings,
                    [&](const Finding& known) { return is_same_finding(known, handled); });
    } else if (const std::optional<Kind> kind = from_name<Kind>(event.what)) {
      const Finding finding = finding_of(event, *kind, strict_);
      std::erase_if(record.findings, [&](const Finding& known) {
        return known.warning && !finding.warning && is_same_finding(known, finding);
      });
      add_finding(record.findings, finding);
    } else {
      count(record.unsupported, {Why::unsupported, {event.message}});
    }
  }
}

std::map<std::string, TargetRecord> Launches::records() const {
  std::map<std::string, TargetRecord> records = records_;
  for (const auto& [name, launched] : kernels_) {
    const int64_t launches = records[name].cases;
    records[name].notes.push_back(fmt::format("the checkers watched the command's {} {} of {}",
                                              launches, launches == 1 ? "launch" : "launches",
                                              join(launched)));
  }
  return records;
}

void add_launches(TargetRecord& searched, const TargetRecord& launches) {
  for (const Finding& finding : launches.findings) add_finding(searched.findings, finding);
  searched.notes.insert(searched.notes.end(), launches.notes.begin(), launches.notes.end());
  searched.unsupported.insert(launches.unsupported.begin(), launches.unsupported.end());
  if (launches.cut_short.reason) searched.cut_short = launches.cut_short;
}

}  // namespace fusecheck
