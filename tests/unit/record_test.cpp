// Merging the records of several runs.
#include "harness/findings/record.h"

#include "tests/unit/support.h"

namespace fusecheck {
namespace {

TEST(Record, MergesOneCaseThatOnlyOneRunExplained) {
  const Space space = space_of("x[D]");
  const Case subject = resized(space, simplest_case(space), 0, 9).value();
  const Finding explained{{Kind::output}, subject, {"D = 9"}, "", true};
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

}  // namespace
}  // namespace fusecheck
