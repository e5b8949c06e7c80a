#include "harness/emulator/mutants.h"

#include "harness/emulator/checkers/coverage.h"
#include "harness/emulator/linker.h"
#include "harness/emulator/module.h"
#include "harness/emulator/ptx/equivalence.h"

namespace fusecheck::emulator {
namespace {

constexpr size_t kMaxListed = 8192;  // a trace must fit in one message

// A site's id is its kernel's, plus its position among the kernel's sites.
constexpr uint64_t kMaxSites = 1 << 20;
uint64_t first_id(const Program& program) { return program.variant * kMaxSites + 1; }

// What the compiler has added has no line, and takes that of the statement before it.
std::string nearest_source(const Program& program, uint32_t statement) {
  std::string source;
  for (size_t at = statement + 1; source.empty() && at-- > 0;)
    source = describe_location(program, program.code[program.statements[at]].location);
  return source;
}

// These faults change nothing unless their instruction meets an extreme, which coverage can watch
// for in a statement that is one instruction.
bool needs_extreme(const Program& program, const ptx::FaultSite& site) {
  return (site.plant == Plant::bound || site.plant == Plant::offset) &&
         site.statement + 1 < program.statements.size() &&
         program.statements[site.statement + 1] == program.statements[site.statement] + 1;
}

bool matters(const Program& program, const ptx::FaultSite& site, const Coverage& coverage) {
  const uint32_t pc = program.statements[site.statement];
  if (needs_extreme(program, site)) return coverage.saw_extreme(pc);
  if (site.plant != Plant::predicate || program.code[pc].guard == 0) return coverage.reached(pc);
  return program.code[pc].flow == Flow::jump ? coverage.ran(pc) : coverage.skipped(pc);
}

}  // namespace

const std::vector<ptx::FaultSite>& Mutants::sites_of(const Program& program) {
  const auto [known, added] = sites_.try_emplace(program.variant);
  if (added)
    known->second =
        ptx::find_fault_sites(ptx::parse_body(program.module->syntax(), *program.function));
  return known->second;
}

const Program* Mutants::mutant_of(const Program& program) {
  const uint64_t position = chosen.value_or(0) - first_id(program);
  if (chosen.value_or(0) == 0 || position >= kMaxSites || position >= sites_of(program).size())
    return nullptr;
  if (built_ == *chosen && mutant_.module == program.module) return &mutant_;
  const ptx::FaultSite& site = sites_of(program)[position];
  planted_ = {program.name, nearest_source(program, site.statement)};
  mutant_ = link(*program.module, *program.function, [&](ptx::Body& body) {
    planted_.equivalent = ptx::why_equivalent(body, site);
    planted_.instruction = ptx::plant_fault(body, site);
  });
  built_ = *chosen;
  return &mutant_;
}

void Mutants::begin_launch(const Program& program, Coverage& coverage) {
  if (chosen != 0U) return;
  for (const ptx::FaultSite& site : sites_of(program)) {
    if (needs_extreme(program, site)) coverage.watch_extreme(program.statements[site.statement]);
  }
}

void Mutants::note_launch(const Program& program, const Coverage& coverage) {
  if (chosen != 0U) return;
  uint64_t id = first_id(program);
  for (const ptx::FaultSite& site : sites_of(program)) {
    MutantSite& listed = listed_[id];
    listed = {id++, site.plant,
              listed.reached || coverage.reached(program.statements[site.statement]),
              listed.matters || matters(program, site, coverage)};
  }
}

void Mutants::take(Trace& trace) {
  for (const auto& [id, site] : std::exchange(listed_, {})) {
    if (trace.sites.size() < kMaxListed) trace.sites.push_back(site);
  }
  if (chosen == built_) trace.planted = planted_;
}

}  // namespace fusecheck::emulator
