// What a search has judged, how finely, and what it has left out. A pass means no more than this.
#pragma once

#include <map>

#include "harness/cases/space.h"
#include "harness/findings/need.h"
#include "harness/findings/outcome.h"

namespace fusecheck {

// Whether each loop has turned twice, and each grid axis that a kernel reads has passed 1.
struct KernelExtent {
  std::map<std::string, bool> loops;  // by source line
  std::map<std::string, bool> axes;   // by "axis y of KERNEL"

  void add(const Trace& trace);
  bool is_complete() const;
};

// Something that a user would assume was tested: a dtype, a scalar's value, an optional argument
// or a gradient.
struct Facet {
  std::string name;
  int64_t tried = 0;  // cases
  int64_t judged = 0;
  Reason reason;        // why one was not judged
  bool absent = false;  // a gradient that neither side has
};

using NamedSizes = std::vector<std::pair<std::string, int64_t>>;

// A level of an axis, and the others that it was never judged with.
struct Gap {
  std::string level;
  int64_t count = 0;                  // of pairs; zero for a level that is only tried alone
  std::vector<std::string> partners;  // the first few
};

// What the sweep has covered. A size that is tried alone counts as a pair.
struct PairCount {
  int64_t planned = 0;
  int64_t reached = 0;
  std::vector<Gap> gaps;  // the widest first
};

// Among what is left out.
constexpr const char* kOtherDevice = "another device than the current one";

struct Account {
  bool kept = false;  // a replay has none
  // The leading dimensions count as one size, "...".
  NamedSizes largest;
  NamedSizes together;  // of one case
  NamedSizes launched;  // the largest in dry runs
  std::vector<Facet> facets;
  // Sorts of case, such as those with far strides. Here `judged` counts all that were not
  // discarded.
  std::vector<Facet> sorts;
  std::vector<std::string> results;
  // By dtype and result, the smallest steady error that would have shown.
  std::map<std::string, std::map<std::string, double>> sees;
  bool knows_kernels = false;
  std::vector<std::string> kernels;
  KernelExtent extent;
  OtherGpus other_gpus;
  bool shadow_full = false;
  PairCount pairs;
  std::vector<std::string> left_out;  // by the target's options and the run's
  bool ended_as_asked = false;        // after its number of cases, which may be too few for all
};

Account open_account(const Space& space);
// `declined` names what had to be taken out of the case first.
void add_case(Account& account, const Space& space, const Case& subject, const Outcome& outcome,
              const std::vector<Need>& declined);
void merge(Account& account, const Account& other);

// Why the account allows no pass. It has no reason if it does.
Doubt shortfall(const Account& account);
// Whether so many cases of a sort were discarded that a pass says little about it.
bool is_discarded_wholesale(const Facet& sort);
// The largest of a dtype's figures in `sees`.
double coarsest(const std::map<std::string, double>& sees);

}  // namespace fusecheck
