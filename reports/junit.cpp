#include "reports/junit.h"

#include <fmt/format.h>

#include "harness/common/names.h"
#include "reports/markup.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

struct Suite {
  std::string body;
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;

  void add(const TargetRecord& target, const std::string& name, double seconds,
           const std::string& inside) {
    ++tests;
    body +=
        fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                    escaped(target.name), escaped(name), seconds, inside);
  }
};

void add_finding(Suite& suite, const TargetRecord& target, const Finding& finding) {
  const std::string kind = name_of(finding.symptom.kind);
  const std::string text = escaped(render_finding(target.name, finding));
  std::string inside = "<system-out>" + text + "</system-out>";
  if (!finding.waiver.empty()) {
    ++suite.skipped;
    inside = fmt::format("<skipped message=\"{}\"/>", escaped(finding.waiver));
  } else if (!finding.warning) {
    ++suite.failures;
    inside = fmt::format("<failure type=\"{}\" message=\"{}\">{}</failure>", kind,
                         escaped(summarize(finding.symptom)), text);
  }
  const Names phrases = needs_of(finding);
  const std::string needs = phrases.empty() ? "" : ", if " + join(phrases, " and ");
  suite.add(target,
            (finding.warning ? "warning" : kind) + ": " + summarize(finding.symptom) + needs,
            finding.shrink_seconds, inside);
}

std::string error_element(const char* type, const std::string& message) {
  return fmt::format(R"(<error type="{}" message="{}"/>)", type, escaped(message));
}

Suite suite_of(const TargetRecord& target) {
  Suite suite;
  for (const Finding& finding : target.findings) add_finding(suite, target, finding);
  std::string inside;
  if (target.as_expected == false) {
    ++suite.failures;
    inside = R"(<failure type="selftest" message="it is not as the selftest expects"/>)";
  } else if (target.verdict == Verdict::fail) {
    return suite;
  } else if (target.holds_up_run()) {
    ++suite.errors;
    inside = error_element("inconclusive", describe(target.doubt));
  } else if (target.verdict != Verdict::pass) {
    ++suite.skipped;
    inside = fmt::format("<skipped message=\"{}\"/>",
                         target.waiver.empty() ? "no result was judged" : escaped(target.waiver));
  }
  suite.add(target, "search", target.seconds, inside);
  return suite;
}

// A run on both devices names both.
std::string device_of(const TargetRecord& target, const RunRecord& run) {
  if (run.device.find(',') == std::string::npos) return run.device;
  return target.gpu ? "emulator" : "cuda";
}

void add_suite(Suite& all, const Suite& suite, const TargetRecord& target,
               const std::string& device) {
  all.body += fmt::format(
      R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
    <properties><property name="device" value="{}"/><property name="cases" value="{}"/>{}</properties>
{}  </testsuite>
)",
      escaped(target.name), suite.tests, suite.failures, suite.errors, suite.skipped,
      target.seconds, escaped(device), target.cases,
      target.gpu ? R"(<property name="gpu" value=")" + name_of(*target.gpu) + "\"/>" : "",
      suite.body);
  all.tests += suite.tests;
  all.failures += suite.failures;
  all.errors += suite.errors;
}

}  // namespace

std::string render_junit(const RunRecord& run) {
  Suite all;
  for (const TargetRecord& target : run.targets)
    add_suite(all, suite_of(target), target, device_of(target, run));
  if (!run.problems.empty()) {
    const TargetRecord whole{.name = "fusecheck"};
    Suite suite{.errors = static_cast<int>(run.problems.size())};
    for (const std::string& problem : run.problems)
      suite.add(whole, "run", 0, error_element("run", problem));
    add_suite(all, suite, whole, run.device);
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="fusecheck" tests="{}" failures="{}" errors="{}">
{}</testsuites>
)",
                     all.tests, all.failures, all.errors, all.body);
}

}  // namespace fusecheck
