// Case files: they round-trip, survive editors, and keep their meaning from release to release.
#include <regex>

#include "harness/cases/corpus.h"
#include "harness/cases/layout.h"
#include "harness/cases/values.h"
#include "harness/common/json.h"
#include "harness/numbers/random.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

Json small_file() {
  const Space space = space_of("x[N, D] where N >= 2, D >= 3");
  return parse_json(
      format_case_file({"test", "", space.info.signature, Kind::output, "", simplest_case(space)}));
}

CaseFile parse(const Json& json) { return parse_case_file(json.dump()); }

TEST(CaseFile, RoundTrips) {
  const Space space = space_of(kEverything);
  const Axes axes(space);
  for (uint64_t number = 0; number < 400; ++number) {
    const Case subject = property_case(axes, 2, number);
    const std::string text =
        format_case_file({"test", "a b.so", kEverything, Kind::bounds, "\"<x>\"", subject});
    CaseFile file = parse_case_file(text);
    adopt(space, file.subject);
    ASSERT_EQ(format_case_file(file), text);
    for_each_tensor(subject, [&](const TensorCase& tensor, bool is_gradient, size_t index) {
      if (is_gradient) return;
      ASSERT_EQ(build_elements(tensor, subject.arguments),
                build_elements(file.subject.arguments[index], file.subject.arguments));
    });
  }
}

TEST(CaseFile, ReadsAsEditorsSaveIt) {
  const std::string text = write_json(small_file(), true);
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& variant :
       {"\xef\xbb\xbf" + text, std::regex_replace(text, std::regex("\n"), "\r\n"), utf16,
        std::regex_replace(text, std::regex("float32"), "Float32"), "// a note\n" + text}) {
    EXPECT_EQ(parse_case_file(variant).subject, parse_case_file(text).subject);
  }
}

TEST(CaseFile, HoldsAnyAmountThatACampaignCanChoose) {
  for (const TraitKind kind : {TraitKind::offset, TraitKind::pitch, TraitKind::stepped}) {
    CaseFile file = parse(small_file());
    file.subject.arguments[0].traits = {{kind, -1, kMaxSize}};
    lay_out(file.subject.arguments);
    EXPECT_EQ(parse_case_file(format_case_file(file)).subject, file.subject);
  }
}

TEST(CaseFile, KeepsStridesThatAPersonWrote) {
  Json json = small_file();
  json["case"]["arguments"][0]["strides"] = {1, 1};
  const Case subject = parse(json).subject;
  const TensorCase& x = subject.arguments[0];
  EXPECT_TRUE(has_trait(x, TraitKind::custom));
  EXPECT_EQ(x.layout.strides, (Shape{1, 1}));
  const std::vector<double> values = load_numbers(build_elements(x, subject.arguments), x.dtype);
  EXPECT_EQ(values[1], values[3]);  // one address
}

TEST(CaseFile, NamesTheFieldThatIsWrong) {
  const auto with = [](const char* pointer, const Json& value) {
    Json json = small_file();
    json[Json::json_pointer(pointer)] = value;
    return error_of([&] { parse(json); });
  };
  EXPECT_HAS(with("/case/arguments/0/strides/0", 4),
             "reach element 6, which leaves its storage of 6");
  EXPECT_HAS(with("/case/arguments/0/strides/0", -1),
             "case.arguments[0].strides[0]: expected an integer from 0");
  EXPECT_HAS(with("/case/arguments/0/shape", {1 << 20, 1 << 20}), "at most 2^24 elements");
  EXPECT_HAS(with("/case/arguments/0/shares", 0), "an earlier argument");
  EXPECT_HAS(with("/case/arguments/0/requires_gard", true), "unknown field \"requires_gard\"");
  EXPECT_HAS(with("/case/dtype", "float33"), "case.dtype: expected one of float32");
  EXPECT_HAS(with("/format", 4), "reads up to format 3");
}

// The files in corpus/ are the stored ones of format 1.
TEST(CaseFile, OpensFormat2Whole) {
  const Case subject = load_case_file(STORED_CASES "/format-2.json").subject;
  EXPECT_TRUE(subject.circumstances.dry);
  const TensorCase& x = subject.arguments[0];
  EXPECT_EQ(x.traits, (std::vector<Trait>{{TraitKind::far, -1, 1}}));
  EXPECT_EQ(x.layout.strides, (Shape{1, (1 << 29) + 64}));
  const TensorCase& lengths = subject.arguments[1];
  EXPECT_EQ(load_numbers(build_elements(lengths, subject.arguments), lengths.dtype),
            std::vector<double>(3, 1));
}

uint64_t hash_of_families(Family first, Family last, Dtype first_dtype = Dtype::float32,
                          Dtype last_dtype = Dtype::boolean) {
  const std::vector<Domain> integers{{DomainKind::range, -3, 50, -100},
                                     {DomainKind::range, 0, 2},
                                     {DomainKind::distinct, 0, 90, -1},
                                     {DomainKind::offsets, 0, 40}};
  uint64_t hash = 0;
  for (auto family = static_cast<size_t>(first); family <= static_cast<size_t>(last); ++family) {
    for (auto dtype = static_cast<size_t>(first_dtype); dtype <= static_cast<size_t>(last_dtype);
         ++dtype) {
      TensorCase tensor{.dtype = static_cast<Dtype>(dtype),
                        .shape = {2, 4, 9},
                        .traits = {{TraitKind::repeated, -2, 2}},
                        .layout = {{36, 9, 1}, 0, 72},
                        .values = {static_cast<Family>(family), 7 + dtype, -2, 3}};
      for (const Domain& domain : is_floating(tensor.dtype)
                                      ? std::vector<Domain>{{}, {DomainKind::range, -1.5, 2}}
                                      : integers) {
        tensor.domain = domain;
        for (const std::byte byte : build_elements(tensor, {}))
          hash = mix(hash + static_cast<uint64_t>(byte));
      }
    }
  }
  return hash;
}

// Stored cases must rebuild the same tensors in every release. If this fails, the change needs a
// new format version: do not update the numbers.
TEST(CaseFile, ValuesNeverChange) {
  EXPECT_EQ(hash_of_families(Family::normal, Family::non_finite), 6468127794110078311U);
  EXPECT_EQ(hash_of_families(Family::zeros, Family::zeros), 11661114209122896860U);
}

}  // namespace
}  // namespace fusecheck
