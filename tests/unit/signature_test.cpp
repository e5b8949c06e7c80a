// The signature language and its solver.
#include "harness/signature/solver.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

TEST(Signature, ReadsEveryForm) {
  const Signature signature = parse_signature(kEverything);
  EXPECT_EQ(signature.size_names, (std::vector<std::string>{"D", "B", "G", "H", "R", "T", "E"}));
  EXPECT_EQ(signature.simplest, (Sizes{8, 1, 1, 1, 1, 0, 0}));
  const std::vector<TensorParameter>& tensors = signature.tensors;
  EXPECT_TRUE(tensors[0].has_leading);
  EXPECT_EQ(tensors[1].dtypes, (std::vector<std::optional<Dtype>>{std::nullopt, Dtype::float32}));
  EXPECT_TRUE(tensors[1].constant);
  EXPECT_EQ(tensors[2].dimensions[2].evaluate({0, 0, 0, 0, 5, 3, 0}), 13);
  EXPECT_TRUE(tensors[5].optional);
  EXPECT_EQ(tensors[7].role, Role::inout);
  EXPECT_EQ(tensors[9].range.low.number, -100.0);
  EXPECT_EQ(tensors[11].range.sentinel, -100);
  EXPECT_EQ(tensors[12].range.kind, DomainKind::distinct);
  EXPECT_EQ(tensors[13].range.kind, DomainKind::offsets);
  EXPECT_EQ(signature.scalars[1].choices, (std::vector<Scalar>{std::string("a"), Scalar()}));
  EXPECT_FALSE(signature.call_order[15].by_keyword);
  EXPECT_TRUE(signature.call_order[16].by_keyword);
}

TEST(Signature, TakesTextAsEditorsSaveIt) {
  const Signature signature =
      parse_signature("\xef\xbb\xbfx[N]: Float32,\r\n\tflag in {True, FALSE},\r\n");
  EXPECT_EQ(signature.scalars[0].choices, (std::vector<Scalar>{true, false}));
}

TEST(Signature, TakesTheUsualNamesOfDtypes) {
  const Signature signature = parse_signature(
      "a[N]: torch.float16|fp16|bf16|fp32|torch.float|float, b[N]: long|torch.int in 0..N");
  using enum Dtype;
  EXPECT_EQ(signature.tensors[0].dtypes,
            (std::vector<std::optional<Dtype>>{float16, float16, bfloat16, float32, float32, {}}));
  EXPECT_EQ(signature.tensors[1].dtypes, (std::vector<std::optional<Dtype>>{int64, int32}));
}

TEST(Signature, TakesCommentsAndTrailingCommasInSets) {
  const Signature signature = parse_signature(
      "# rows\nx[N, D],  # it's dense\r\nmode in {'a#b', 'c',} where D in {8, 16,}  # the end");
  EXPECT_EQ(signature.scalars[0].choices,
            (std::vector<Scalar>{std::string("a#b"), std::string("c")}));
  EXPECT_EQ(signature.simplest, (Sizes{1, 8}));
}

TEST(Signature, KeepsSizesThatOnlyAScalarOrARangeHas) {
  EXPECT_EQ(parse_signature("x[inf], a = inf, b = Out, c = m, width = width, d = heads, "
                            "i[inf]: int64 in 0..vocab where heads <= 8")
                .size_names,
            (std::vector<std::string>{"inf", "Out", "m", "width", "heads", "vocab"}));
}

TEST(Signature, PutsACaretUnderAnError) {
  EXPECT_HAS(error_of([] { parse_signature("x[N, D], w[D; eps = 1"); }),
             "at column 13: expected ',' or ']'\n  x[N, D], w[D; eps = 1\n              ^");
}

TEST(Signature, NamesEachMistake) {
  for (const auto& mistake : std::vector<std::pair<std::string, std::string>>{
           {"", "expected a parameter's name"},
           {"x[N], x[N]", "two parameters have this name"},
           {"x[N]: float33", "or a dtype"},
           {"x[N / 2]", "cannot be divided"},
           {"x[N, ...]", "'...' comes first"},
           {"x[N] where M > 1", "no parameter has a size of this name"},
           {"x[N] where N > 5, N < 3", "found no sizes"},
           {"x[N] in 1.0..0.5", "this range is empty"},
           {"x[N]: int8 in 0..1000", "found no sizes"},
           {"x[N]: int64 in 0.0..1.0", "needs integer bounds"},
           {"x[N] distinct in 0..N", "needs an integer dtype"},
           {"x[N], mode in {fast}", "a quoted string"},
           {"x[N], act = silu", "write 'silu' for a string"},
           {"x[N], act = SiLU", "write 'SiLU' for a string"},
           {"x[N] in 0.0..inf", "must be finite"},
           {"x[N], cap in -inf..1.0", "must be finite"},
           {"x[N], cap = -inf", "must be finite"},
           {"x[N] in 0.0..limit", "write a number"},
           {"x[N], dtype = float", "a dtype such as float32"},
           {"x[N], mode = Mode.FAST", "to pass another object"},
           {"x[99999999999999999999]", "out of range"},
           {"x[" + std::string(100, '(') + "N]", "nest at most 16"},
           {std::string(5000, 'x'), "longer than 4096"}}) {
    EXPECT_HAS(error_of([&] { parse_signature(mistake.first); }), mistake.second);
  }
}

TEST(Signature, AllowsZeroOnlyWhereItIsAskedFor) {
  const Signature signature = parse_signature("x[A, B, C] where A >= 0, B <= 4, C % 8 == 0");
  EXPECT_EQ(signature.simplest, (Sizes{1, 1, 8}));
  EXPECT_TRUE(with_size(signature, signature.simplest, 0, 0));
  EXPECT_FALSE(with_size(signature, signature.simplest, 1, 0));
  EXPECT_FALSE(with_size(signature, signature.simplest, 2, 0));
}

TEST(Solver, MovesOtherSizesToKeepTheLimits) {
  const Signature signature = parse_signature("x[K, D, G] where K <= D, D % 8 == 0, D % G == 0");
  EXPECT_EQ(with_size(signature, signature.simplest, 0, 1001), (Sizes{1001, 1008, 1}));
  EXPECT_EQ(with_size(signature, signature.simplest, 2, 7), (Sizes{1, 56, 7}));
  EXPECT_EQ(with_size_near(signature, signature.simplest, 1, 33), (Sizes{1, 32, 1}));
  EXPECT_EQ(parse_signature("x[S - K + 1], w[K] where K in {3, 5}").simplest, (Sizes{3, 3}));
}

}  // namespace
}  // namespace fusecheck
