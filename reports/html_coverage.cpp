#include "reports/html_coverage.h"

#include <fmt/format.h>

#include <sstream>

#include "harness/common/names.h"
#include "reports/markup.h"
#include "reports/pictures.h"
#include "reports/places.h"

namespace fusecheck {
namespace {

constexpr uint32_t kContext = 3;  // lines

// A failing case has many layouts, and only those that outlast shrinking are to blame.
bool is_blamed(const TargetRecord& target, const std::string& name, const std::string& layout) {
  return std::ranges::any_of(target.findings, [&](const Finding& finding) {
    bool has_it = false;
    bool all_dense = true;
    for_each_tensor(finding.subject, [&](const TensorCase& tensor, bool, size_t) {
      has_it = has_it || (tensor.name == name && contains(layout_names(tensor), layout));
      all_dense = all_dense && tensor.traits.empty();
    });
    return !finding.warning && has_it && (layout != "dense" || all_dense);
  });
}

std::string render_cell(const TargetRecord& target, const TensorLayouts& row,
                        const std::string& layout) {
  const LayoutCount count = row.counts.contains(layout) ? row.counts.at(layout) : LayoutCount{};
  std::pair<const char*, std::string> cell{"untried", "·"};
  if (count.failed > 0) cell = {"hidden", "hidden"};
  if (count.passed > 0) cell = {"passed", std::to_string(count.passed)};
  if (count.declined > 0) cell = {"declined", "declined"};
  if (is_blamed(target, row.tensor, layout)) cell = {"failed", "failed"};
  return fmt::format(R"(<td class="{}" title="{} passed, {} failed, {} declined">{}</td>)",
                     cell.first, count.passed, count.failed, count.declined, cell.second);
}

std::string render_matrix(const TargetRecord& target) {
  if (target.reach.layouts.empty()) return "";
  std::vector<std::string> layouts{"dense"};
  for (const std::string name : names_of(TraitKind{})) {
    if (name != name_of(TraitKind::custom)) layouts.push_back(name);
  }
  std::string html =
      R"(<h3>Layouts</h3><div class="wide"><table class="matrix"><tr><th></th><th>)" +
      join(layouts, "</th><th>") + "</th></tr>";
  for (const TensorLayouts& row : target.reach.layouts) {
    html += "\n<tr><th>" + escaped(row.tensor) + "</th>";
    for (const std::string& layout : layouts) html += render_cell(target, row, layout);
    html += "</tr>";
  }
  return html +
         R"(</table></div><p><small><span class="passed">passed, in so many cases</span> <span class="failed">failed</span>
<span class="declined">declined</span> <span class="hidden">hidden by another failure</span> <span class="untried">never tried</span></small></p>)";
}

std::string render_source(const std::string& text, const LinesReached& lines) {
  std::vector<std::string> texts{""};
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    texts.push_back(line.substr(0, line.find('\r')));
  std::string html;
  uint64_t next = 1;
  for (const auto& [counted, ignored] : lines) {
    const uint64_t context = counted < texts.size() ? kContext : 0;
    if (counted > next + context && !html.empty()) html += "<span>    ⋮</span>";
    for (next = std::max(next + context, uint64_t{counted}) - context; next <= counted + context;
         ++next) {
      const auto line = lines.find(next);
      if (line == lines.end() && next >= texts.size()) continue;
      const bool reached = line != lines.end() && line->second;
      const bool missed = line != lines.end() && !reached;
      html += fmt::format(R"(<span class="{}{}">{:5} {} {}</span>)", reached ? "reached" : "",
                          missed ? "missed" : "", next, missed ? "✗" : " ",
                          next < texts.size() ? escaped(texts[next]) : "");
    }
  }
  return "<pre>" + html + "</pre>";
}

std::string render_kernels(const Reach& reach) {
  std::string html = "<h3>Source lines</h3>";
  if (reach.kernels.empty())
    return html +
           "<p><small>None were recorded. That takes the emulator, line information, and "
           "<code>fuzz</code> or <code>check --html</code>.</small></p>";
  for (const auto& [kernel, files] : reach.kernels) {
    const auto [reached, all] = count_lines(files);
    html += fmt::format(
        "\n<details{}><summary><code>{}</code> {}</summary>",
        reached > 0 && reached < all ? " open" : "", escaped(kernel),
        reached == 0 ? "was never launched"
                     : fmt::format("{} of {} lines, {}%", reached, all, 100 * reached / all));
    for (const auto& [file, lines] : files) {
      html += "<p><small>" + escaped(shown_path(file)) + "</small></p>" +
              render_source(reach.sources.contains(file) ? reach.sources.at(file) : "", lines);
    }
    html += "</details>";
  }
  return html;
}

}  // namespace

std::string render_coverage(const TargetRecord& target) {
  std::string html = render_matrix(target);
  if (const std::vector<Moment>& timeline = target.reach.timeline; !timeline.empty()) {
    html += "<h3>Coverage over time</h3>" + draw_timeline(timeline, &Moment::features, "features") +
            draw_timeline(timeline, &Moment::lines, "source lines") +
            draw_timeline(timeline, &Moment::cases, "judged cases");
  }
  return html + render_kernels(target.reach);
}

}  // namespace fusecheck
