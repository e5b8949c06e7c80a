// How much of a target a run has tried: its layouts and source lines, and how that grew.
#pragma once

#include <map>

#include "harness/cases/case.h"
#include "harness/findings/trace.h"

namespace fusecheck {

// Cases in which one tensor had one layout.
struct LayoutCount {
  int64_t passed = 0;
  int64_t failed = 0;  // for whatever reason
  int64_t declined = 0;
};

struct TensorLayouts {
  std::string tensor;
  std::map<std::string, LayoutCount> counts;  // by trait, or "dense"
};

using LinesReached = std::map<uint32_t, bool>;
using FileLines = std::map<std::string, LinesReached>;

struct Moment {
  double seconds = 0;
  int64_t cases = 0;
  int64_t features = 0;
  int64_t lines = 0;  // reached
};

struct Reach {
  std::vector<TensorLayouts> layouts;
  std::map<std::string, FileLines> kernels;
  std::map<std::string, std::string> sources;  // each file's text at the time
  // Of a campaign.
  std::vector<Moment> timeline;
  int64_t kept_cases = 0;
};

struct LineCount {
  int64_t reached = 0;
  int64_t all = 0;
};

LineCount count_lines(const FileLines& files);
// The lines of all the kernels that were launched.
FileLines launched_lines(const Reach& reach);

// The layouts that a tensor counts under.
std::vector<std::string> layout_names(const TensorCase& tensor);
std::map<std::string, LayoutCount>& layouts_of(Reach& reach, const std::string& tensor);
// Also reads each new file, if it is there and has at most 1 MiB.
void add_lines(Reach& reach, const std::vector<KernelLines>& lines);
// Keeps a few hundred moments, evenly spread.
void add_moment(Reach& reach, const Moment& moment);
void merge(Reach& reach, const Reach& other);

}  // namespace fusecheck
