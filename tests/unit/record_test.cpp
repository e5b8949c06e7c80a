// Merging the records of several runs, and reading them back.
#include "harness/findings/record.h"

#include "harness/findings/identity.h"
#include "reports/json.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

TEST(Record, MergesOneCaseThatOnlyOneRunExplained) {
  const Space space = space_of("x[D]");
  const Case subject = resized(space, simplest_case(space), 0, 9).value();
  const std::vector<Need> needs{SizeNeed{{"D"}, SizeNeed::Rule::equal, 9}};
  const Finding explained{{Kind::output}, subject, {.needs = needs}, needs, true};
  const Finding cut_short{{Kind::output}, subject};
  for (const auto& [first, second] : {std::pair(explained, cut_short), {cut_short, explained}}) {
    TargetRecord record{.findings = {first}};
    merge(record, {.findings = {second}});
    ASSERT_EQ(record.findings.size(), 1);
    EXPECT_EQ(record.findings[0].needs, explained.needs);
    EXPECT_EQ(record.findings[0].occurrences, 2);

    merge(record, {.findings = {{{Kind::output}, simplest_case(space)}}});
    EXPECT_EQ(record.findings.size(), 2);
  }
}

Finding strided(const Space& space, Kind kind, size_t argument) {
  Case subject = resized(space, simplest_case(space), 0, 2).value();
  subject.arguments[argument].traits = {{TraitKind::stepped, -1, 2}};
  resolve(space, subject);
  const std::vector<Need> needs{
      LayoutNeed{Departure::last_stride, {subject.arguments[argument].name}}};
  return {{kind}, subject, {.needs = needs}, needs, true};
}

TEST(Record, MergesShardsByCauseThroughTheirJson) {
  const Space space = space_of("x[D], w[D]");
  TargetRecord record;
  for (const Finding& finding : {strided(space, Kind::output, 0), strided(space, Kind::race, 0),
                                 strided(space, Kind::bounds, 1)}) {
    const RunRecord shard{"emulator", 0, {{.name = "test", .findings = {finding}}}};
    merge(record, parse_record(render_json(shard)).targets.at(0));
  }
  ASSERT_EQ(record.findings.size(), 2);
  EXPECT_TRUE(has_kind(record.findings[0], Kind::output) &&
              has_kind(record.findings[0], Kind::race));
  EXPECT_FALSE(has_kind(record.findings[0], Kind::bounds));
}

TEST(Record, ShowsACauseWithNoNeedsOnACaseWithNoOddLayout) {
  const Space space = space_of("x[D], w[D]");
  const Finding plain{
      {Kind::uninitialized}, resized(space, simplest_case(space), 0, 3).value(), {}, {}, true};
  Finding odd = strided(space, Kind::bounds, 0);
  odd.needs = odd.cause.needs = {};
  std::vector<Finding> findings{plain};
  add_finding(findings, odd);
  add_finding(findings, strided(space, Kind::bounds, 0));
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].symptom.kind, Kind::uninitialized);
}

TEST(Record, TakesAFarStrideThatWasNotShrunkAsAnyOtherStride) {
  const Space space = space_of("x[D], w[D]");
  const Finding general = strided(space, Kind::output, 0);
  Finding far = general;
  far.subject.arguments[0].traits = {{TraitKind::far, -1}};
  resolve(space, far.subject);
  std::get<LayoutNeed>(far.cause.needs[0]).departure = Departure::far;
  for (const Caveat caveat : {Caveat::none, Caveat::not_shrunk}) {
    far.caveat = caveat;
    std::vector<Finding> findings{far};
    add_finding(findings, general);
    EXPECT_EQ(findings.size(), caveat == Caveat::none ? 2 : 1);
  }
}

TEST(Record, PutsTheMoreOrdinaryTriggerFirst) {
  const Space space = space_of("x[D], w[D]");
  Finding far = strided(space, Kind::bounds, 0);
  far.subject.arguments[0].traits = {{TraitKind::far}};
  far.needs = {LayoutNeed{Departure::far, {"x"}}};
  TargetRecord record{
      .findings = {far, strided(space, Kind::output, 1), {{Kind::gradient}, simplest_case(space)}}};
  for (Finding& finding : record.findings)
    finding.level = level_of(space, finding.subject, finding.needs);
  decide(record);
  for (size_t i = 0; i < 3; ++i) EXPECT_EQ(record.findings[i].level, static_cast<Level>(i));
}

TEST(Record, TakesALevelFromWhatIsNeededInTheTensorsOwnSizes) {
  const Space space = space_of("x[M, 128*G], table[300000]");
  const std::vector<Need> wide{SizeNeed{{"G"}, SizeNeed::Rule::at_least, 4096}};
  Case subject = resized(space, simplest_case(space), 1, 4096).value();
  EXPECT_EQ(level_of(space, subject, wide), Level::extreme);
  EXPECT_EQ(level_of(space, subject, {}), Level::common);
  subject = resized(space, subject, 1, 2048).value();
  EXPECT_EQ(level_of(space, subject, wide), Level::common);
  subject.arguments[0].traits = {{TraitKind::far}};
  EXPECT_EQ(level_of(space, subject, {LayoutNeed{Departure::last_stride, {"x"}}}), Level::unusual);
}

}  // namespace
}  // namespace fusecheck
