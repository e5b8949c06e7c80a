// The fuzz targets. PARSER in the environment names one. Any input may be refused with the parser's
// own error, and with nothing else.
#include <cstdlib>
#include <map>

#include "harness/cases/corpus.h"
#include "harness/cases/layout.h"
#include "harness/cases/space.h"
#include "harness/cases/values.h"
#include "harness/common/error.h"
#include "harness/emulator/fatbin.h"
#include "harness/emulator/machine.h"
#include "harness/emulator/module.h"
#include "harness/findings/baseline.h"
#include "reports/json.h"

namespace fusecheck {
namespace {

// Each kernel that decodes also runs, with every parameter pointing into one buffer.
void run_ptx(std::string_view text) {
  emulator::Machine machine;
  std::vector<uint64_t> buffer(512, 0x3c003c00);
  machine.add_memory(buffer.data(), buffer.size() * sizeof(uint64_t), "the buffer");
  machine.profile.instruction_budget = 3000;
  emulator::Module module(std::string(text), machine.memory);
  std::vector<void*> parameter(4096, buffer.data());
  for (const auto& [name, function] : module.syntax().functions) {
    if (!function.is_kernel) continue;
    const emulator::Program& program = module.kernel(std::string(name));
    const std::vector<void*> arguments(program.parameters.ranges().size(), parameter.data());
    machine.sanitizer.begin_run();
    machine.launch(program,
                   {.block = {64}, .dynamic_shared_bytes = 256, .arguments = arguments.data()});
    machine.take_fault();
  }
}

// A case that is accepted must also build, and read back as it was.
void read_case_file(std::string_view text) {
  CaseFile file = parse_case_file(text);
  if (parse_case_file(format_case_file(file)).subject.sizes != file.subject.sizes) std::abort();
  if (largest_argument(file.subject) > 4096) return;
  for (const TensorCase& tensor : file.subject.arguments) {
    if (tensor.exists()) build_elements(tensor, file.subject.arguments);
  }
  adopt(Space({file.target, file.signature, {file.subject.dtype}}), file.subject);
}

const std::map<std::string, void (*)(std::string_view)> kParsers{
    {"ptx", run_ptx},
    {"fatbin",
     [](std::string_view text) {
       emulator::extract_ptx(std::as_bytes(std::span(text)), Gpu::h100);
     }},
    {"signature",
     [](std::string_view text) {
       simplest_case(Space({"", std::string(text), {Dtype::float32}}));
     }},
    {"case", read_case_file},
    {"baseline", [](std::string_view text) { parse_baseline(text); }},
    {"record", [](std::string_view text) { parse_record(text); }},
};

}  // namespace
}  // namespace fusecheck

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto parse = fusecheck::kParsers.at(std::getenv("PARSER"));
  try {
    parse({data, size});
  } catch (const fusecheck::InputError&) {
    return 0;
  } catch (const fusecheck::emulator::Fault&) {
    return 0;
  }
  return 0;
}
