#include "cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "harness/common/names.h"
#include "reports/terminal.h"
#include "reports/words.h"

namespace fusecheck {
namespace {

constexpr const char* kClear = "\r\x1b[K";
constexpr double kMostSecondsBetweenLines = 60;

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressLine::ProgressLine(std::string target, bool logs)
    : target_(std::move(target)), logs_(logs) {
  const char* terminal = std::getenv("TERM");
  redraws_ =
      isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

ProgressLine::~ProgressLine() {
  if (redraws_) std::fputs(kClear, stderr);
}

void ProgressLine::announce(const Finding& unshrunk) const {
  const std::string line = printable(fmt::format(
      "{}  {}: {}; shrinking {}", target_, name_of(unshrunk.symptom.kind),
      summarize(unshrunk.symptom), unshrunk.case_file.empty() ? "it" : unshrunk.case_file));
  std::fputs(((redraws_ ? kClear : "") + line + "\n").c_str(), stderr);
}

bool ProgressLine::show(const TargetRecord& record) {
  if (!redraws_ && !logs_) return false;
  std::string text = redraws_ ? kClear : "";
  const bool news = findings_ < record.findings.size();
  for (; findings_ < record.findings.size(); ++findings_) {
    const Finding& finding = record.findings[findings_];
    text += printable(fmt::format("{}  {}: {}  {}", record.name, name_of(finding.symptom.kind),
                                  summarize(finding.symptom), finding.case_file)) +
            "\n";
  }
  if (redraws_) {
    text += render_progress(record).substr(0, terminal_width() - 1);
  } else if (record.seconds >= next_line_) {
    text += render_progress(record) + "\n";
    next_line_ = record.seconds + std::min(record.seconds, kMostSecondsBetweenLines);
  }
  std::fputs(text.c_str(), stderr);
  return news;
}

}  // namespace fusecheck
