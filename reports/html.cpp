#include "reports/html.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/common/names.h"
#include "reports/account.h"
#include "reports/answers.h"
#include "reports/html_coverage.h"
#include "reports/html_style.h"
#include "reports/markup.h"
#include "reports/pictures.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

// Nothing for an empty text.
std::string row(const std::string& label, const std::string& text, const char* tag = "span") {
  return text.empty() ? ""
                      : fmt::format("<tr><th>{0}</th><td><{2}>{1}</{2}></td></tr>\n",
                                    escaped(label), escaped(text), tag);
}

std::string figure(const std::string& caption, const std::string& picture) {
  return "<figure><figcaption>" + escaped(caption) + "</figcaption>" + picture + "</figure>\n";
}

std::string render_pictures(const Finding& finding) {
  std::string html = "<div>";
  for_each_tensor(finding.subject, [&](const TensorCase& tensor, bool, size_t) {
    if (!tensor.fitted) return;
    html +=
        figure(fmt::format("{}: {} [{}], strides [{}]", tensor.name, name_of(tensor.dtype),
                           fmt::join(tensor.shape, ", "), fmt::join(tensor.layout.strides, ", ")),
               draw_strides(tensor));
  });
  html += "</div><div>";
  for (const auto& [map, when] : {std::pair(&finding.symptom.map, "in this case"),
                                  {&finding.first_map, "before shrinking"}}) {
    if (!map->cells.empty())
      html +=
          figure(fmt::format("errors in {} [{}] {}", map->name, fmt::join(map->shape, ", "), when),
                 draw_errors(*map));
  }
  return html + "</div>";
}

std::string render_article(const Finding& finding) {
  const Case& subject = finding.subject;
  std::vector<std::string> numbers;
  numbers.reserve(subject.size_names.size() + subject.scalars.size());
  for (size_t i = 0; i < subject.size_names.size(); ++i)
    numbers.push_back(fmt::format("{} = {}", subject.size_names[i], subject.sizes[i]));
  for (const NamedScalar& scalar : subject.scalars)
    numbers.push_back(scalar.name + " = " + describe(scalar.value));
  std::string rows = row("waived", finding.waiver) + row("trigger", describe_level(finding)) +
                     row("needs", join(needs_of(finding), ", and ")) + row("case", join(numbers));
  for (const Detail& detail : describe_finding(finding))
    rows += row(detail.label, detail.text, "code");
  if (!finding.case_file.empty()) rows += row("replay", replay_command(finding), "code");
  return fmt::format(
      "<article class=\"{}\"><h3>{} <small>{}{}{}</small></h3>\n<table>{}</table>{}</article>\n",
      finding.warning || !finding.waiver.empty() ? "minor" : "",
      escaped(summarize(finding.symptom)), name_of(finding.symptom.kind),
      finding.warning ? " warning" : "",
      finding.occurrences > 1 ? fmt::format(", seen {} times", finding.occurrences) : "", rows,
      render_pictures(finding));
}

std::string render_section(const TargetRecord& target, size_t number) {
  std::string html = fmt::format("<h2 id=\"t{0}\">{1} <span class=\"{2}\">{2}</span></h2>\n<table>",
                                 number, escaped(target.name), name_of(target.verdict));
  html += row("signature", target.signature, "code") + row("because", describe(target.doubt)) +
          row("waived", target.waiver);
  for (const auto& [label, text] : describe_account(target.account)) html += row(label, text);
  for (const auto& [label, text] : describe_answer(target)) html += row(label, text);
  for (const std::string& note : notes_of(target)) html += row("note", note);
  for (const std::string& waiver : target.stale_waivers) html += row("stale waiver", waiver);
  for (const auto& [refusal, cases] : quote(target.refusals))
    html += row("refusal", fmt::format("{} ({})", refusal, cases));
  for (const auto& [label, tally] : {std::pair("discarded", &target.discarded),
                                     {"too loose", &target.loose},
                                     {"not run", &target.unsupported}}) {
    for (const auto& [reason, cases] : describe(*tally))
      html += row(label, fmt::format("{} ({})", reason, cases));
  }
  html += "</table>\n";
  for (const Finding& finding : target.findings) html += render_article(finding);
  if (!target.findings.empty()) {
    html +=
        "<p><small>A storage runs from left to right. A number is an element's place in row-major "
        "order, grey is unused, and ×N is N "
        "elements at one address. In a map of errors green is right, darker red is further off, "
        "and purple is NaN or infinite.</small></p>";
  }
  return html + render_coverage(target);
}

std::string render_overview(const RunRecord& run) {
  std::string html =
      "<div class=\"wide\"><table><tr><th>Target</th><th>Verdict</th><th>Findings</th><th>Judged "
      "cases</th><th>Seconds</th><th>Lines reached</th></tr>\n";
  for (size_t i = 0; i < run.targets.size(); ++i) {
    const TargetRecord& target = run.targets[i];
    const auto [reached, all] = count_lines(launched_lines(target.reach));
    html += fmt::format(
        "<tr><td><a href=\"#t{0}\">{1}</a></td><td "
        "class=\"{2}\">{2}</td><td>{3}</td><td>{4}</td><td>{5:.0f}</td><td>{6}</td></tr>\n",
        i, escaped(target.name), name_of(target.verdict),
        std::ranges::count(target.findings, false, &Finding::warning), target.cases, target.seconds,
        all == 0 ? "" : fmt::format("{} of {}", reached, all));
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string render_html(const RunRecord& run) {
  std::string html = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>fusecheck report</title><style>{}</style></head>
<body><h1>fusecheck report</h1><p><small>{}</small></p>
{})",
                                 kStyle, escaped(render_summary(run)), render_overview(run));
  for (const std::string& problem : run.problems)
    html += "<p class=\"fail\">" + escaped(problem) + "</p>\n";
  for (size_t i = 0; i < run.targets.size(); ++i) html += render_section(run.targets[i], i);
  return html + "\n</body></html>\n";
}

}  // namespace fusecheck
