#include "reports/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/common/names.h"
#include "reports/account.h"

namespace fusecheck {
namespace {

std::string line(const std::string& text) { return printable(text) + "\n"; }

std::string labelled(const std::string& label, const std::string& text) {
  return line(fmt::format("  {:<9} {}", label, text));
}

std::string describe_tensor(const TensorCase& tensor, bool in_full) {
  if (!tensor.fitted) return "shaped like its output";
  std::string text = fmt::format("{} [{}]", name_of(tensor.dtype), fmt::join(tensor.shape, ", "));
  std::vector<std::string> traits;
  traits.reserve(tensor.traits.size());
  for (const Trait& trait : tensor.traits) traits.push_back(name_of(trait.kind));
  if (!traits.empty() || tensor.layout.offset != 0)
    text += fmt::format("  strides [{}]", fmt::join(tensor.layout.strides, ", "));
  if (tensor.layout.offset != 0) text += fmt::format("  offset {}", tensor.layout.offset);
  text += "  " + (traits.empty() ? "dense" : join(traits));

  const Values& values = tensor.values;
  if (in_full || values.family != Family::normal) text += "  values " + name_of(values.family);
  if (values.shift != 0) text += fmt::format("  shift {}", values.shift);
  if (values.scale != 0) text += fmt::format("  scale 2^{}", values.scale);
  if (in_full)
    text += fmt::format("  seed {}{}", values.seed, tensor.requires_grad ? "  requires grad" : "");
  return text;
}

std::string render_case(const Case& subject, bool in_full, bool with_gradients) {
  std::vector<std::string> sizes;
  sizes.reserve(subject.size_names.size());
  for (size_t i = 0; i < subject.size_names.size(); ++i)
    sizes.push_back(fmt::format("{} = {}", subject.size_names[i], subject.sizes[i]));
  std::string text = sizes.empty() ? "" : labelled("sizes", join(sizes));
  for (const TensorCase& tensor : subject.arguments) {
    if (!tensor.present && !in_full) continue;
    std::string about = tensor.present ? describe_tensor(tensor, in_full) : "None";
    if (with_gradients && !in_full && is_floating(tensor.dtype) && !tensor.requires_grad)
      about += "  no gradient";
    text += labelled(tensor.name, about);
  }
  std::vector<std::string> scalars;
  scalars.reserve(subject.scalars.size());
  for (const NamedScalar& scalar : subject.scalars)
    scalars.push_back(scalar.name + " = " + describe(scalar.value));
  if (!scalars.empty()) text += labelled("scalars", join(scalars));
  for (const TensorCase& tensor : subject.gradients) {
    if (with_gradients && !tensor.idle)
      text += labelled(tensor.name, tensor.present ? describe_tensor(tensor, in_full) : "unused");
  }
  return text;
}

std::string render_tally(const std::string& label, const Tally& tally) {
  constexpr size_t shown = 4;
  std::vector<std::pair<std::string, int64_t>> entries(tally.begin(), tally.end());
  std::ranges::stable_sort(entries, std::greater<>(), &std::pair<std::string, int64_t>::second);
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(entries.size(), shown); ++i)
    parts.push_back(fmt::format("{} ({})", entries[i].first, entries[i].second));
  if (entries.size() > shown) parts.push_back(fmt::format("and {} more", entries.size() - shown));
  return parts.empty() ? "" : labelled(label, join(parts, "; "));
}

// "kernel.cu:7, 12-14" for each file.
std::string missed_lines(const FileLines& files) {
  std::vector<std::string> parts;
  for (const auto& [file, lines] : files) {
    std::vector<std::string> runs;
    for (auto first = lines.begin(); first != lines.end();) {
      const auto end =
          std::find_if(first, lines.end(), [](const auto& entry) { return entry.second; });
      if (end != first) {
        const uint32_t last = std::prev(end)->first;
        runs.push_back(last == first->first ? std::to_string(last)
                                            : fmt::format("{}-{}", first->first, last));
      }
      first = end == lines.end() ? end : std::next(end);
    }
    if (!runs.empty())
      parts.push_back(std::filesystem::path(file).filename().string() + ":" + join(runs));
  }
  return parts.empty() ? "" : ", but not " + join(parts, "; ");
}

std::string render_lines(const Reach& reach) {
  std::string text;
  std::vector<std::string> idle;
  for (const auto& [kernel, files] : reach.kernels) {
    const auto [reached, all] = count_lines(files);
    if (reached == 0) {
      idle.push_back(kernel);
    } else {
      text += labelled("lines",
                       fmt::format("{} of {} in {}{}", reached, all, kernel, missed_lines(files)));
    }
  }
  return text + (idle.empty() ? "" : labelled("lines", "never launched: " + join(idle)));
}

}  // namespace

std::string render_finding(const std::string& target, const Finding& finding) {
  const Symptom& symptom = finding.symptom;
  if (!finding.waiver.empty()) {
    return line("WAIVED " + target + "   " + symptom.summary) + labelled("reason", finding.waiver) +
           "\n";
  }
  std::string when = finding.found_at > 0 ? fmt::format("found at case {}", finding.found_at)
                                          : "from a stored case";
  if (finding.explained) when += fmt::format(", shrunk in {:.1f} s", finding.shrink_seconds);
  if (finding.occurrences > 1) when += fmt::format(", seen {} times", finding.occurrences);
  std::string text = line(fmt::format("{} {}   {}      {}", finding.warning ? "WARN" : "FAIL",
                                      target, symptom.summary, when));
  text += labelled("kind", name_of(symptom.kind));
  if (!finding.needs.empty()) {
    text += labelled("needs", join(finding.needs, ", and "));
  } else if (finding.explained) {
    text += labelled("needs", "nothing unusual: the simplest case fails");
  }
  const bool in_forward = symptom.kind == Kind::output || symptom.summary.starts_with("forward");
  text += render_case(finding.subject, false, !in_forward);
  for (const Detail& detail : symptom.details) text += labelled(detail.label, detail.text);
  if (!finding.likely.empty()) text += labelled("likely", finding.likely);
  if (const std::string repeats = describe_repeats(finding); !repeats.empty())
    text += labelled("repeats", repeats);
  return text + (finding.case_file.empty() ? "" : labelled("replay", replay_command(finding))) +
         "\n";
}

std::string render_progress(const TargetRecord& target) {
  const LineCount lines = count_lines(launched_lines(target.reach));
  const Moment now = target.reach.timeline.empty() ? Moment{} : target.reach.timeline.back();
  const std::string grown =
      fmt::format("  kept {}  features {}", target.reach.kept_cases, now.features);
  return printable(
      fmt::format("{}  {:.0f} s  {} cases  {:.0f}/s{}{}  findings {}", target.name, target.seconds,
                  target.cases, static_cast<double>(target.cases) / std::max(target.seconds, 1e-3),
                  target.reach.timeline.empty() ? "" : grown,
                  lines.all == 0 ? "" : fmt::format("  lines {}/{}", lines.reached, lines.all),
                  target.findings.size()));
}

std::string replay_command(const Finding& finding) {
  const std::string other =
      finding.replay_target.empty() ? "" : " --target " + shell_word(finding.replay_target);
  const std::string file = (finding.case_file.starts_with('-') ? "./" : "") + finding.case_file;
  return "fusecheck replay " + shell_word(file) + other;
}

std::string describe_repeats(const Finding& finding) {
  if (finding.reproduced == finding.reruns) return "";
  return fmt::format("this case failed in {} of {} reruns", finding.reproduced, finding.reruns);
}

std::string render_target(const TargetRecord& target) {
  std::string text;
  for (const Finding& finding : target.findings) text += render_finding(target.name, finding);
  const char* verdict =
      std::array{"PASS", "FAILED", "INCONCLUSIVE"}[static_cast<size_t>(target.verdict)];
  text += line(fmt::format("{} {}   {} {} judged in {:.1f} s{}", verdict, target.name, target.cases,
                           target.cases == 1 ? "case" : "cases", target.seconds,
                           target.corpus_cases > 0
                               ? fmt::format(", after {} from the corpus", target.corpus_cases)
                               : ""));
  if (!target.reason.empty()) text += labelled("because", target.reason);
  for (const auto& [label, said] : describe_account(target.account)) {
    if (target.verdict != Verdict::fail && !said.empty()) text += labelled(label, said);
  }
  for (const std::string& note : target.notes) text += labelled("note", note);
  for (const std::string& waiver : target.stale_waivers)
    text += labelled("stale", "nothing needs the waiver for " + waiver);
  text += render_tally("declined", target.declined) + render_tally("discarded", target.discarded) +
          render_tally("too loose", target.loose) + render_tally("not run", target.unsupported);
  text += render_lines(target.reach);
  if (target.skipped > 0)
    text +=
        labelled("skipped", fmt::format("{} that would repeat a crash or a hang", target.skipped));
  return text + (target.findings.empty() ? "" : "\n");
}

std::string render_summary(const RunRecord& run) {
  const auto with = [&](Verdict verdict) {
    return std::ranges::count(run.targets, verdict, &TargetRecord::verdict);
  };
  return fmt::format("device {}: {} pass, {} fail, {} inconclusive\n", run.device,
                     with(Verdict::pass), with(Verdict::fail), with(Verdict::inconclusive));
}

std::string render_case_file(const CaseFile& file) {
  const Circumstances& run = file.subject.circumstances;
  std::string text = line(file.plugin.empty() ? file.target : file.plugin + "::" + file.target) +
                     labelled("signature", file.signature);
  if (file.kind) text += labelled("finding", name_of(*file.kind) + ": " + file.summary);
  return text + render_case(file.subject, true, true) +
         labelled(
             "run",
             fmt::format("calls {}, backward {}, placement {}, schedule {}, {} "
                         "multiprocessors, autotune {}{}{}{}{}",
                         name_of(run.calls), run.backward_twice ? "twice" : "once",
                         name_of(run.placement), run.schedule, run.multiprocessors, run.autotune,
                         run.tunes ? " after tuning" : "",
                         run.autocast != Autocast::off ? ", under autocast" : "",
                         run.tiled ? ", tiled along " + size_name(file.subject, *run.tiled) : "",
                         run.dry ? ", launches only" : ""));
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return text;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(std::string_view("_-./:+,@"), c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace fusecheck
