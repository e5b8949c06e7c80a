// The judge turns the facts that a kernel reports into the right symptom, or into none.
#include "harness/judge/judge.h"

#include "reports/words.h"
#include "tests/unit/fakes.h"
#include "tests/unit/support.h"

namespace fusecheck {
namespace {

class Judge : public testing::Test {
 public:
  Outcome run() {
    resolve(space, subject);
    return judge({space, kernel, reference, progress}, {subject, options});
  }

  // "kind: summary" of each symptom.
  std::string said() {
    Names texts;
    for (const Symptom& symptom : run().symptoms)
      texts.push_back(name_of(symptom.kind) + ": " + summarize(symptom));
    return join(texts, "; ");
  }

  Space space = space_of("x[N]");
  Case subject = resized(space, simplest_case(space), 0, 5).value();
  JudgeOptions options;
  FakeKernel kernel;
  FakeReference reference;
  Progress progress;
};

TEST_F(Judge, PassesARightKernelAfterOneCallAndFitsTheGradient) {
  const Outcome outcome = run();
  EXPECT_EQ(outcome.status, Status::judged);
  EXPECT_TRUE(outcome.symptoms.empty());
  EXPECT_EQ(kernel.calls, 1);
  EXPECT_EQ(outcome.gradients.at(0).shape, Shape{5});
  EXPECT_EQ(outcome.compared.size(), 2);
}

TEST_F(Judge, NamesTheWorstElementAndLetsAWrongOutputHideTheGradient) {
  kernel.fault = [](FakeCall& call, const RunPlan&) {
    call.output.values[3] += 1;
    call.gradient.values[0] += 1;
  };
  EXPECT_EQ(said(), "output: output 0 is wrong");
  EXPECT_EQ(run().symptoms.at(0).worst.value().index, Shape{3});
}

TEST_F(Judge, SeesAWrongSecondBackwardOnlyWhereThereIsOne) {
  kernel.fault = [](FakeCall& call, const RunPlan&) { call.second_gradient.values[0] += 1; };
  EXPECT_EQ(said(), "");
  subject.circumstances.backward_twice = true;
  EXPECT_EQ(said(), "gradient: gradient of x is wrong on a second backward");
  space.info.skip = {"backward_twice"};
  EXPECT_EQ(said(), "");
}

TEST_F(Judge, SeesAsMuchWhenItWaitsOnlyOnce) {
  options.waits_once = true;
  EXPECT_EQ(run().compared.size(), 2);
  kernel.fault = [](FakeCall& call, const RunPlan& plan) {
    EXPECT_TRUE(plan.waits_once);
    call.output.values[3] += 1;
  };
  EXPECT_EQ(said(), "output: output 0 is wrong");
  kernel.fault = [](FakeCall& call, const RunPlan&) { call.changes = {{.name = "x"}}; };
  EXPECT_EQ(run().symptoms.at(0).kind, Kind::mutation);
  subject.circumstances.backward_twice = true;
  kernel.fault = [](FakeCall& call, const RunPlan&) { call.second_gradient.values[0] += 1; };
  EXPECT_EQ(said(), "gradient: gradient of x is wrong on a second backward");
}

TEST_F(Judge, TellsPoisonFromChance) {
  const auto reads = [&](uint8_t Poison::* which) {
    kernel.fault = [which](FakeCall& call, const RunPlan& plan) {
      call.output.values[0] = plan.poison.*which;
    };
    return run().symptoms.at(0).kind;
  };
  EXPECT_EQ(reads(&Poison::fresh), Kind::uninitialized);
  EXPECT_EQ(reads(&Poison::bands), Kind::bounds);
  EXPECT_EQ(reads(&Poison::gaps), Kind::output);
  kernel.fault = [&](FakeCall& call, const RunPlan&) {
    call.output.values[0] = 100 + kernel.calls;
  };
  EXPECT_EQ(said(), "nondeterministic: output 0 differs from call to call");
}

TEST_F(Judge, ReportsASuspectOnlyIfTheResultsDependOnIt) {
  kernel.remarked.suspects = {{.kind = emulator::Suspicion::race, .source = "a.cu:7"}};
  kernel.remarked.forward_suspects = 1;
  EXPECT_EQ(said(), "");
  kernel.fault = [](FakeCall& call, const RunPlan& plan) {
    call.output.values[0] += static_cast<double>(plan.experiment.sites.size());
  };
  EXPECT_EQ(said(), "race: forward has a data race");
  EXPECT_EQ(run().symptoms.at(0).places.at(0).line, 7);
}

TEST_F(Judge, ReadsNoExceptionsWording) {
  kernel.fault = [](FakeCall& call, const RunPlan&) {
    call.forward_step.raised = Raised{.message = "CUDA error: invalid argument"};
  };
  EXPECT_EQ(said(), "rejected: forward refuses a valid input");
  subject.arguments[0].traits = {{TraitKind::stepped, -1, 2}};
  EXPECT_EQ(run().status, Status::declined);
}

TEST_F(Judge, BlamesNeitherTheEmulatorNorPyTorchNorTheReference) {
  const auto status_with = [&](const Step& step) {
    kernel.fault = [&](FakeCall& call, const RunPlan&) { call.forward_step = step; };
    const Outcome outcome = run();
    EXPECT_TRUE(outcome.symptoms.empty());
    return std::pair(outcome.status, outcome.reason.why);
  };
  EXPECT_EQ(status_with({.fault = DeviceFault{}}),
            std::pair(Status::unsupported, Why::unsupported));
  EXPECT_EQ(status_with({.raised = Raised{}, .failed_operator = "aten::mm"}),
            std::pair(Status::discarded, Why::operator_limit));
  reference.raises = [](const Case&) { return true; };
  EXPECT_EQ(status_with({}), std::pair(Status::discarded, Why::reference_raises));
}

TEST_F(Judge, ReportsAChangedInputBesideRightResults) {
  kernel.fault = [](FakeCall& call, const RunPlan&) {
    call.changes = {{.name = "x", .index = {0}}};
  };
  EXPECT_EQ(said(), "mutation: forward overwrites x");
}

TEST_F(Judge, FindsAStreamThatIsIgnoredOnAGpuByDelayingTheInputs) {
  kernel.emulated = false;
  kernel.fault = [](FakeCall& call, const RunPlan& plan) { call.output.values[0] += plan.delayed; };
  EXPECT_EQ(said(), "stream: the kernel ignores the current stream");
}

TEST_F(Judge, JudgesAGraphsReplay) {
  space.info.graphs = true;
  subject.circumstances.calls = Calls::replayed;
  EXPECT_EQ(said(), "");
  kernel.replayed.error = "it waits";
  EXPECT_EQ(said(), "stream: forward cannot be replayed from a graph");
}

TEST_F(Judge, HoldsAMisuseAgainstTheKernelOnlyIfTheReferenceDoesBetter) {
  subject.misuse = {.argument = 0, .dim = -1};
  EXPECT_EQ(said(), "");
  reference.raises = [](const Case& given) { return given.misuse.has_value(); };
  EXPECT_EQ(said(), "unvalidated: forward takes a mis-sized x in silence");
  kernel.fault = [](FakeCall& call, const RunPlan&) { call.forward_step.raised = Raised{}; };
  EXPECT_EQ(said(), "");
}

}  // namespace
}  // namespace fusecheck
