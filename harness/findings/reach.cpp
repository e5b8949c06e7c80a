#include "harness/findings/reach.h"

#include "harness/common/error.h"
#include "harness/common/files.h"
#include "harness/common/names.h"

namespace fusecheck {
namespace {

constexpr size_t kMaxSourceBytes = size_t{1} << 20U;
constexpr size_t kMaxMoments = 256;

void unite(FileLines& files, const FileLines& others) {
  for (const auto& [file, lines] : others) {
    for (const auto& [line, reached] : lines) files[file][line] |= reached;
  }
}

std::string source_text(const std::string& file) {
  try {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) ? read_file(file, kMaxSourceBytes) : "";
  } catch (const InputError&) {
    return "";
  }
}

}  // namespace

LineCount count_lines(const FileLines& files) {
  LineCount count;
  for (const auto& [file, lines] : files) {
    count.all += std::ssize(lines);
    count.reached += std::ranges::count(lines, true, &LinesReached::value_type::second);
  }
  return count;
}

FileLines launched_lines(const Reach& reach) {
  FileLines all;
  for (const auto& [kernel, files] : reach.kernels) {
    if (count_lines(files).reached > 0) unite(all, files);
  }
  return all;
}

std::vector<std::string> layout_names(const TensorCase& tensor) {
  std::vector<std::string> names;
  for (const Trait& trait : tensor.traits) {
    if (!contains(names, name_of(trait.kind))) names.push_back(name_of(trait.kind));
  }
  if (names.empty()) names.emplace_back("dense");
  return names;
}

std::map<std::string, LayoutCount>& layouts_of(Reach& reach, const std::string& tensor) {
  const auto known = std::ranges::find(reach.layouts, tensor, &TensorLayouts::tensor);
  return (known != reach.layouts.end() ? *known : reach.layouts.emplace_back(TensorLayouts{tensor}))
      .counts;
}

void add_lines(Reach& reach, const std::vector<KernelLines>& lines) {
  for (const KernelLines& some : lines) {
    const std::string file = std::filesystem::path(some.file).lexically_normal();
    LinesReached& known = reach.kernels[some.kernel][file];
    for (const uint32_t line : some.lines) known[line] |= some.reached;
    if (!reach.sources.contains(file)) reach.sources[file] = source_text(file);
  }
}

void add_moment(Reach& reach, const Moment& moment) {
  std::vector<Moment>& timeline = reach.timeline;
  // The last one is always the latest, and stays only if it is far enough from the one before.
  if (timeline.size() >= 2 &&
      timeline.back().seconds - timeline.end()[-2].seconds < moment.seconds / kMaxMoments)
    timeline.pop_back();
  timeline.push_back(moment);
  if (timeline.size() <= 2 * kMaxMoments) return;
  for (size_t i = 0; i <= kMaxMoments; ++i) timeline[i] = timeline[2 * i];
  timeline.resize(kMaxMoments + 1);
}

void merge(Reach& reach, const Reach& other) {
  for (const auto& [tensor, counts] : other.layouts) {
    std::map<std::string, LayoutCount>& sums = layouts_of(reach, tensor);
    for (const auto& [layout, count] : counts) {
      LayoutCount& sum = sums[layout];
      sum = {sum.passed + count.passed, sum.failed + count.failed, sum.declined + count.declined};
    }
  }
  for (const auto& [kernel, files] : other.kernels) unite(reach.kernels[kernel], files);
  reach.sources.insert(other.sources.begin(), other.sources.end());
  // Campaigns that exchange their cases all climb the same curve.
  if (!other.timeline.empty() &&
      (reach.timeline.empty() || other.timeline.back().features > reach.timeline.back().features))
    reach.timeline = other.timeline;
  reach.kept_cases = std::max(reach.kept_cases, other.kept_cases);
}

}  // namespace fusecheck
