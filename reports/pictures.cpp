#include "reports/pictures.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "harness/cases/layout.h"
#include "reports/markup.h"

namespace fusecheck {
namespace {

constexpr int kCell = 34;
constexpr size_t kCellsInRow = 16;
constexpr size_t kMaxPlaces = 40;
constexpr int64_t kMaxDrawnGap = 3;

std::string svg(double width, double height, const std::string& label, const std::string& body) {
  return fmt::format(
      R"(<svg role="img" aria-label="{2}" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}">{3}</svg>)",
      width, height, escaped(label), body);
}

struct Cell {
  const char* style;
  std::string text;
  std::string hint;
};

void add_gap(int64_t length, std::vector<Cell>& cells) {
  if (length > kMaxDrawnGap) {
    cells.push_back({"gap", length < 1000 ? fmt::format("+{}", length) : "…",
                     fmt::format("{} unused elements", length)});
  } else if (length > 0) {
    cells.insert(cells.end(), length, {"gap", "", "unused"});
  }
}

// The first places that the view uses.
std::vector<Cell> cells_of(const TensorCase& tensor) {
  struct Use {
    Shape index;  // of the first element here
    int64_t number = 0;
    int64_t elements = 0;
  };
  std::map<int64_t, Use> uses;
  int64_t number = 0;
  for_each_element(tensor.shape, tensor.layout, [&](const Shape& index, int64_t position) {
    ++uses.try_emplace(position, Use{index, number++}).first->second.elements;
    if (uses.size() > kMaxPlaces) uses.erase(std::prev(uses.end()));
  });
  std::vector<Cell> cells;
  int64_t next = 0;
  for (const auto& [position, use] : uses) {
    add_gap(position - std::exchange(next, position + 1), cells);
    const std::string hint = fmt::format("[{}] at {}", fmt::join(use.index, ", "), position);
    cells.push_back(use.elements > 1 ? Cell{"shared", fmt::format("×{}", use.elements), hint}
                                     : Cell{"used", std::to_string(use.number), hint});
  }
  if (next < end_of_view(tensor.shape, tensor.layout)) {
    cells.push_back({"used", "…", "more elements"});
  } else {
    add_gap(tensor.layout.storage - next, cells);
  }
  return cells;
}

}  // namespace

std::string draw_strides(const TensorCase& tensor) {
  const std::vector<Cell> cells = cells_of(tensor);
  std::string body;
  for (size_t i = 0; i < cells.size(); ++i) {
    body += fmt::format(
        R"svg(<g transform="translate({},{})"><title>{}</title><rect class="{}" width="32" height="22" rx="3"/><text x="16" y="15" text-anchor="middle">{}</text></g>)svg",
        i % kCellsInRow * kCell, i / kCellsInRow * 24, cells[i].hint, cells[i].style,
        cells[i].text);
  }
  const size_t rows = (cells.size() + kCellsInRow - 1) / kCellsInRow;
  return svg(static_cast<double>(std::min(cells.size(), kCellsInRow) * kCell),
             static_cast<double>(rows * 24), "the storage of " + tensor.name, body);
}

std::string draw_errors(const ErrorMap& map) {
  const int64_t rows = (std::ssize(map.cells) + map.columns - 1) / map.columns;
  const int64_t side =
      std::clamp<int64_t>(std::min(448 / map.columns, 192 / std::max<int64_t>(rows, 1)), 6, 28);
  std::string body;
  for (int64_t i = 0; i < std::ssize(map.cells); ++i) {
    body += fmt::format(R"(<rect class="e{}" x="{}" y="{}" width="{}" height="{}"/>)", map.cells[i],
                        i % map.columns * side, i / map.columns * side, side - 1, side - 1);
  }
  return svg(static_cast<double>(map.columns * side), static_cast<double>(rows * side),
             "the wrong elements of " + map.name, body);
}

std::string draw_timeline(const std::vector<Moment>& timeline, int64_t Moment::* value,
                          const char* title) {
  const int64_t most = std::ranges::max(timeline, {}, value).*value;
  if (most == 0) return "";
  const double seconds = std::max(timeline.back().seconds, 1e-3);
  std::string points = "50,130";
  for (const Moment& moment : timeline)
    points +=
        fmt::format(" {:.1f},{:.1f}", 50 + 260 * moment.seconds / seconds,
                    130 - 105 * static_cast<double>(moment.*value) / static_cast<double>(most));
  return svg(
      320, 150, fmt::format("{} over time", title),
      fmt::format(
          R"(<text x="50" y="12">{}</text><path class="axis" d="M50 20V130H312"/><polyline points="{}"/>
<text x="45" y="29" text-anchor="end">{}</text><text x="45" y="133" text-anchor="end">0</text><text x="312" y="145" text-anchor="end">{:.0f} s</text>)",
          title, points, most, seconds));
}

}  // namespace fusecheck
