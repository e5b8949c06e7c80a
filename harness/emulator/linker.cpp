#include "harness/emulator/linker.h"

#include "harness/emulator/checkers/accumulators.h"
#include "harness/emulator/decoder.h"
#include "harness/emulator/fault.h"
#include "harness/emulator/shared_layout.h"
#include "harness/emulator/tcgen05/uses_of_loads.h"

namespace fusecheck::emulator {
namespace {

using ptx::Operand;

// The distance between variables, within which an overrun is seen.
constexpr uint64_t kLocalGap = 64;
constexpr uint64_t kMaxLocalBytes = uint64_t{512} * 1024;
constexpr uint64_t kMaxParameterBytes = 32764;
constexpr int kMaxCallDepth = 100;

// `call (results), name, (arguments)`, with the lists joined as a callee's variables are.
struct Call {
  std::string_view name;
  std::vector<const Operand*> variables;
};

Call read_call(const ptx::Statement& statement) {
  Call call;
  if (!statement.opcode.starts_with("call")) return call;
  for (const Operand& operand : statement.operands) {
    if (operand.kind == Operand::Kind::symbol && call.name.empty()) call.name = operand.name;
    for (const Operand& item : operand.items) call.variables.push_back(&item);
  }
  return call;
}

// A short loop around a wait, whose turns say nothing about a case's sizes.
bool is_spin_wait(const Program& program, uint32_t first, uint32_t jump) {
  constexpr uint32_t longest = 12;
  return jump - first < longest &&
         std::any_of(
             &program.code[first], &program.code[jump],
             [](const Instruction& step) { return step.flow == Flow::give_way; });
}

}  // namespace

Linker::Linker(Module& module, Program& program, EditBody edit)
    : module_(module),
      program_(program),
      registers_(program),
      edit_(std::move(edit)),
      has_wgmma_(module.syntax().suffix == "a" &&
                 module.syntax().text.find("wgmma.mma") != std::string_view::npos) {}

const Frame* Linker::callee(std::string_view name) const {
  const auto frame = frames_.find(name);
  return frame != frames_.end() && frame->second.linked ? &frame->second : nullptr;
}

Address Linker::place(const ptx::Variable& variable, bool in_kernel_signature) {
  if (in_kernel_signature) {
    return {Space::param,
            program_.parameters.append("a parameter", variable.bytes, variable.alignment, 0)};
  }
  if (variable.space != Space::shared) {
    return {Space::local, program_.local.append("a thread's local memory", variable.bytes,
                                                variable.alignment, kLocalGap)};
  }
  shared_variables_.push_back(variable);
  program_.shared_addresses.push_back(
      {registers_.allocate(Type::u32), registers_.allocate(Type::u64)});
  return {Space::shared, 0, program_.shared_addresses.back()};
}

SharedAddress Linker::reserved_shared() {
  const auto [known, added] = shared_.try_emplace(kReservedShared);
  if (added) known->second = place({.name = kReservedShared, .space = Space::shared}, false);
  return known->second.base;
}

Address Linker::module_variable(std::string_view name) {
  const auto declared = module_.syntax().variables.find(name);
  if (declared == module_.syntax().variables.end() || declared->second.space != Space::shared) {
    return {Space::global, module_.variable(name).begin};
  }
  const auto [known, added] = shared_.try_emplace(name);
  if (added) known->second = place(declared->second, false);
  return known->second;
}

// A caller's argument variables are the callee's parameters themselves, so a call copies nothing.
void Linker::place_variables(Frame& frame) {
  std::map<uint32_t, Address> passed;
  for (const ptx::Statement& statement : frame.body.statements) {
    const Call call = read_call(statement);
    const auto function = module_.syntax().functions.find(call.name);
    if (function == module_.syntax().functions.end() || function->second.body == 0) continue;
    const Frame& target = link_function(function->second);
    if (!target.linked) continue;
    for (size_t i = 0; i < std::min(call.variables.size(), target.variables.size()); ++i) {
      if (call.variables[i]->kind != Operand::Kind::variable) unsupported("a register argument");
      passed[call.variables[i]->index] = target.variables[i];
    }
  }
  const size_t kernel_parameters =
      frame.function->is_kernel ? frame.function->parameters.size() : 0;
  for (uint32_t i = 0; i < frame.body.variables.size(); ++i) {
    frame.variables.push_back(
        passed.contains(i) ? passed[i] : place(frame.body.variables[i], i < kernel_parameters));
  }
}

void Linker::decode(Frame& frame) {
  const int first_location = static_cast<int>(program_.locations.size());
  const auto moved = [&](int location) { return location < 0 ? -1 : location + first_location; };
  for (const ptx::Location& location : frame.body.locations) {
    const auto file = module_.syntax().files.find(location.file);
    program_.locations.push_back(
        {std::string(file == module_.syntax().files.end() ? "?" : file->second), location.line,
         moved(location.inlined_at)});
  }
  for (const auto& [index, at] : find_early_reads(frame.body)) {
    const Type type = frame.body.registers[index];
    const uint32_t words = std::max(size_of(type) / 4, 1U) * kWarpSize;
    program_.early_reads.push_back({frame.registers[index], type == Type::pred ? 1 : words,
                                    moved(frame.body.statements[at].location)});
  }
  std::vector<uint32_t> starts;
  const UsesOfLoads uses_of_loads(frame.body);
  for (const ptx::Statement& statement : frame.body.statements) {
    starts.push_back(static_cast<uint32_t>(program_.code.size()));
    uses_of_loads.emit_before(statement, moved(statement.location), program_);
    Decoder(*this, frame, statement, moved(statement.location)).decode();
  }
  for (const uint32_t jump : frame.jumps) {
    Instruction& instruction = program_.code[jump];
    instruction.target = starts[instruction.target];
    instruction.mode.polls = is_spin_wait(program_, instruction.target, jump);
  }
  frame.entry = starts[0];
  program_.statements = std::move(starts);  // the kernel comes last
}

// Callees come first in the program, so that the lanes inside a call run before those after it.
const Frame& Linker::link_function(const ptx::Function& function) {
  const auto [place, added] = frames_.try_emplace(function.name);
  Frame& frame = place->second;
  if (!added) return frame;
  if (++depth_ > kMaxCallDepth) unsupported("calls nested more than 100 deep");
  frame.function = &function;
  frame.body = ptx::parse_body(module_.syntax(), function);
  if (edit_ && function.is_kernel) edit_(frame.body);
  frame.registers = registers_.assign(frame.body);
  frame.return_pc = registers_.allocate(Type::u32);
  place_variables(frame);
  decode(frame);
  frame.linked = true;
  --depth_;
  return frame;
}

void Linker::finish() {
  lay_out_shared(program_, shared_variables_);
  mark_uses_of_accumulators(program_);
  program_.orders_blocks = program_.prints || program_.cancels_clusters;
  for (const Instruction& instruction : program_.code) {
    const Mode& mode = instruction.mode;
    program_.orders_blocks |= mode.strong && window_of(mode.space) != kSharedWindow;
  }
  if (program_.local.end() > kMaxLocalBytes) unsupported("over 512 KiB of local memory");
  if (program_.parameters.end() > kMaxParameterBytes) unsupported("over 32 KiB of parameters");
}

Program link(Module& module, const ptx::Function& kernel, const EditBody& edit) {
  Program program;
  program.name = demangle(kernel.name);
  program.title = demangle(kernel.name, true);
  program.module = &module;
  program.variant = module.hash() ^ std::hash<std::string_view>{}(kernel.name);
  program.max_threads = kernel.max_threads;
  program.function = &kernel;
  Linker linker(module, program, edit);
  program.entry = linker.link_function(kernel).entry;
  linker.finish();
  return program;
}

}  // namespace fusecheck::emulator
