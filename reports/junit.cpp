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

Suite suite_of(const TargetRecord& target) {
  Suite suite;
  for (const Finding& finding : target.findings) add_finding(suite, target, finding);
  if (target.verdict == Verdict::fail) return suite;
  suite.errors = target.verdict == Verdict::inconclusive ? 1 : 0;
  suite.add(target, "search", target.seconds,
            suite.errors == 0 ? ""
                              : fmt::format(R"(<error type="inconclusive" message="{}"/>)",
                                            escaped(describe(target.doubt))));
  return suite;
}

}  // namespace

std::string render_junit(const RunRecord& run) {
  Suite all;
  for (const TargetRecord& target : run.targets) {
    const Suite suite = suite_of(target);
    all.body += fmt::format(
        R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
    <properties><property name="device" value="{}"/><property name="cases" value="{}"/>{}</properties>
{}  </testsuite>
)",
        escaped(target.name), suite.tests, suite.failures, suite.errors, suite.skipped,
        target.seconds, escaped(run.device), target.cases,
        target.gpu ? R"(<property name="gpu" value=")" + name_of(*target.gpu) + "\"/>" : "",
        suite.body);
    all.tests += suite.tests;
    all.failures += suite.failures;
    all.errors += suite.errors;
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="fusecheck" tests="{}" failures="{}" errors="{}">
{}</testsuites>
)",
                     all.tests, all.failures, all.errors, all.body);
}

}  // namespace fusecheck
