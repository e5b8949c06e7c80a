// The emulator's faults, on PTX small enough to read. tests/device covers its instructions.
#include "harness/emulator/checkers/coverage.h"
#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/fatbin.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/launch.h"
#include "harness/emulator/module.h"
#include "tests/unit/support.h"

namespace fusecheck::emulator {
namespace {

// %rd0 is the buffer, %r0 the thread's index, and %rd1 that thread's word of the buffer.
std::string kernel_with(const std::string& body) {
  return R"(.version 8.0
.target sm_90a
.address_size 64
.visible .entry test(.param .u64 buffer) {
  .reg .pred %p<2>; .reg .b32 %r<4>; .reg .b64 %rd<4>;
  .shared .align 4 .b8 first[16];
  .shared .align 4 .b8 second[16];
  ld.param.u64 %rd0, [buffer];
  mov.u32 %r0, %tid.x;
  mad.wide.u32 %rd1, %r0, 4, %rd0;
  .loc 1 12 3
)" + body +
         "\n  ret;\n}\n.file 1 \"kernel.cu\"\n";
}

struct Result {
  alignas(16) std::array<uint32_t, 64> words{};
  std::string fault = "none";
  FaultKind kind = FaultKind::trap;
};

Result run_text(const std::string& text, uint32_t threads, uint64_t schedule = 0) {
  Result result;
  AddressMap memory;
  Sanitizer sanitizer;
  Coverage coverage;
  auto address = reinterpret_cast<uint64_t>(result.words.data());
  memory.add({address, address + sizeof(result.words), "the buffer"});
  const std::array<void*, 1> arguments{&address};
  try {
    Module module(text, memory);
    const Program& program = module.kernel("test");
    run_grid(program, {.block = {threads}, .arguments = arguments.data()}, memory,
             {.schedule_seed = schedule, .instruction_budget = 10'000}, sanitizer, coverage);
  } catch (const Fault& fault) {
    result.fault = fault.what() + (" at " + fault.source);
    result.kind = fault.kind;
  }
  return result;
}

Result run(const std::string& body, uint32_t threads = 1) {
  return run_text(kernel_with(body), threads);
}

TEST(Emulator, ChecksBoundsToTheByte) {
  EXPECT_EQ(run("st.global.u32 [%rd1], %r0;", 64).words[63], 63U);
  const Result result = run("st.global.u32 [%rd1], %r0;", 65);
  EXPECT_EQ(result.kind, FaultKind::bounds);
  EXPECT_EQ(result.fault,
            "thread (64, 0, 0) of block (0, 0, 0) writes 4 bytes at byte 256 of the buffer, which "
            "has 256 bytes at kernel.cu:12");
  EXPECT_HAS(run("ld.global.u8 %r1, [%rd0+-1];").fault, "reads 1 bytes at byte -1 of the buffer");
  EXPECT_HAS(run("ld.shared.u32 %r1, [first+16];").fault, "at byte 16 of shared variable first");
}

TEST(Emulator, ChecksAVectorsAlignment) {
  EXPECT_EQ(run("ld.global.v2.u32 {%r1, %r2}, [%rd0+8];").fault, "none");
  EXPECT_EQ(run("ld.global.v2.u32 {%r1, %r2}, [%rd0+4];").kind, FaultKind::misaligned);
}

TEST(Emulator, CountsInstructionsForAHang) {
  EXPECT_EQ(run("again: bra again;").kind, FaultKind::hang);
}

TEST(Emulator, SeesADeadlock) {
  EXPECT_EQ(run("setp.lt.u32 %p0, %r0, 32; @%p0 bar.sync 0; @!%p0 bar.sync 1;", 64).kind,
            FaultKind::sync);
}

TEST(Emulator, NamesAnUnsupportedInstructionOnlyIfItRuns) {
  const std::string body = "setp.eq.u32 %p0, %r0, 1; @%p0 add.novel.u32 %r1, %r0, 1;";
  EXPECT_EQ(run(body, 1).fault, "none");
  EXPECT_HAS(run(body, 2).fault, "the PTX instruction add.novel.u32");
}

TEST(Emulator, PairsShufflesAtDifferentInstructions) {
  const Result result = run(R"(
    setp.lt.u32 %p0, %r0, 16;
    @%p0 bra low;
    shfl.sync.bfly.b32 %r1, %r0, 16, 31, -1;
    bra done;
  low:
    shfl.sync.bfly.b32 %r1, 7, 16, 31, -1;
  done:
    st.global.u32 [%rd1], %r1;)",
                            32);
  EXPECT_EQ(result.words[3], 19U);
  EXPECT_EQ(result.words[19], 7U);
}

TEST(Emulator, KeepsAWaitingLanesRegistersWhileOthersRun) {
  const Result result = run(R"(
    .reg .pred other;
    setp.ne.u32 %p0, %r0, 0;
    @%p0 bra rest;
  first_lane:
    mov.u32 %r1, 0;
    bar.warp.sync 3;
    st.global.u32 [%rd1], %r1;
    ret;
  rest:
    setp.ne.u32 other, %r0, 0;
    bar.warp.sync 3;
    @other st.global.u32 [%rd1], 9;)",
                            2);
  EXPECT_EQ(result.words[0], 0U);
  EXPECT_EQ(result.words[1], 9U);
}

TEST(Emulator, JumpsThroughATable) {
  const Result result = run(R"(
  table: .branchtargets one, two;
    mov.u32 %r1, 5;
    brx.idx %r0, table;
  one: add.u32 %r1, %r1, 10;
  two: st.global.u32 [%rd1], %r1;)",
                            2);
  EXPECT_EQ(result.words[0], 15U);
  EXPECT_EQ(result.words[1], 5U);
}

TEST(Emulator, LetsTheSeedDecideARace) {
  const std::string text = kernel_with("st.global.u32 [%rd0], %r0;");
  bool differs = false;
  for (uint64_t seed = 1; seed < 10; ++seed) {
    EXPECT_EQ(run_text(text, 128, seed).words[0], run_text(text, 128, seed).words[0]);
    differs = differs || run_text(text, 128, seed).words[0] != run_text(text, 128, 0).words[0];
  }
  EXPECT_TRUE(differs);
}

TEST(Emulator, RefusesCodeForAnotherGpu) {
  std::string text = kernel_with("");
  EXPECT_HAS(run_text(text.replace(text.find("90a"), 3, "100"), 1).fault,
             "code for sm_100 on the h100");
}

TEST(Emulator, NeedsAnMBarrierToBeInitializedFirst) {
  const std::string init =
      ".shared .align 8 .b64 full; setp.eq.u32 %p0, %r0, 0; @%p0 mbarrier.init.shared.b64 [full], "
      "64;";
  const std::string arrive = "mbarrier.arrive.shared.b64 _, [full];";
  EXPECT_EQ(run(init + "bar.sync 0;" + arrive, 64).fault, "none");
  EXPECT_HAS(run(init + arrive, 64).fault, "initializes it, with nothing to order them");
  EXPECT_HAS(run(".shared .align 8 .b64 full;" + arrive).fault,
             "an mbarrier that is not initialized");
}

TEST(Emulator, LetsOtherLanesRunWhileOneWaits) {
  const Result result = run(R"(
    .shared .align 8 .b64 full;
    setp.eq.u32 %p0, %r0, 0;
    @%p0 mbarrier.init.shared.b64 [full], 31;
    bar.warp.sync -1;
    @!%p0 bra others;
  again:
    mbarrier.try_wait.parity.shared.b64 %p1, [full], 0;
    @!%p1 bra again;
    bra joined;
  others:
    mbarrier.arrive.shared.b64 _, [full];
  joined:
    movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;
    st.global.u32 [%rd1], %r1;)",
                            32);
  EXPECT_EQ(result.fault, "none");
  EXPECT_EQ(result.words[0], 4U << 16U);
}

TEST(Emulator, WaitsForRegistersThatNobodyGivesUp) {
  const auto asking_for = [](const std::string& registers) {
    return run(
        "setp.lt.u32 %p0, %r0, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 40; bar.sync 0;"
        "@!%p0 setmaxnreg.inc.sync.aligned.u32 " +
            registers + "; bar.sync 0;",
        384);
  };
  EXPECT_EQ(asking_for("232").fault, "none");
  EXPECT_EQ(asking_for("240").kind, FaultKind::sync);
}

TEST(Emulator, ElectsTheLowestMember) {
  const Result result = run(R"(
    setp.ge.u32 %p0, %r0, 3;
    @!%p0 ret;
    elect.sync %r1|%p1, 0xfffffff8;
    @%p1 add.u32 %r1, %r1, 100;
    st.global.u32 [%rd1], %r1;)",
                            32);
  EXPECT_EQ(result.words[3], 103U);
  EXPECT_EQ(result.words[4], 3U);
}

TEST(Emulator, AddsVectorsAtomically) {
  const Result result = run("red.global.add.v2.f32 [%rd0], {1.0, 0.5};", 64);
  EXPECT_EQ(std::bit_cast<float>(result.words[0]), 64);
  EXPECT_EQ(std::bit_cast<float>(result.words[1]), 32);
}

TEST(Emulator, ClampsByMagnitudeWithTheSignsProduct) {
  const Result result = run("min.xorsign.abs.f32 %r1, -7.0, 2.0; st.global.b32 [%rd0], %r1;");
  EXPECT_EQ(std::bit_cast<float>(result.words[0]), -2);
}

TEST(Emulator, NamesAKernelWhoseSymbolIsTooLongToDemangle) {
  EXPECT_EQ(demangle("_ZN7library6kernelI" + std::string(5000, 'i') + "EEvv"), "kernel");
}

TEST(Emulator, ReportsCutTextAndDamagedBinaries) {
  const std::string text =
      kernel_with("{ .reg .b16 t; cvt.u16.u32 t, %r0; st.global.u16 [%rd1], t; }");
  for (size_t length = 0; length < text.rfind('}'); ++length) {
    ASSERT_EQ(run_text(text.substr(0, length), 1).kind, FaultKind::unsupported) << length;
  }
  EXPECT_THROW(extract_ptx(std::as_bytes(std::span(text)), Gpu::h100), Fault);
}

}  // namespace
}  // namespace fusecheck::emulator
