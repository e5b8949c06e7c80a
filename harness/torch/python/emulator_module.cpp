// The engine as Python sees it, with what the stand-ins for torch.cuda and Triton's driver need.
#include "harness/emulator/machine.h"
#include "harness/emulator/module.h"
#include "harness/torch/emulated/emulated_torch.h"
#include "harness/torch/python/bindings.h"

namespace fusecheck::emulator {
namespace {

namespace py = pybind11;

// One kernel of a PTX text, which is read when it is first launched.
class Kernel {
 public:
  Kernel(std::string ptx, std::string name) : ptx_(std::move(ptx)), name_(std::move(name)) {}

  // Each argument is its bits. Parameters beyond them are zero.
  void launch(std::array<uint32_t, 3> grid, uint32_t threads, uint64_t shared_bytes,
              std::vector<uint64_t> arguments, uintptr_t stream) {
    const std::scoped_lock lock(machine().mutex);
    try {
      if (!module_) module_ = std::make_unique<Module>(ptx_, machine().memory);
      const Program& program = module_->kernel(name_);
      const auto& parameters = program.parameters.ranges();
      arguments.resize(parameters.size());
      std::vector<void*> pointers;
      for (const Range& parameter : parameters) {
        if (parameter.end - parameter.begin > sizeof(uint64_t))
          unsupported("a Triton argument that is a struct");
        pointers.push_back(&arguments[pointers.size()]);
      }
      machine().launch(program, {{grid[0], grid[1], grid[2]},
                                 {threads},
                                 shared_bytes,
                                 kMaxSharedBytes,
                                 pointers.data(),
                                 stream});
    } catch (const Fault& fault) {
      machine().report(fault);
    }
  }

 private:
  std::string ptx_;
  std::string name_;
  std::unique_ptr<Module> module_;
};

void bind_machine(py::module_& module) {
  py::class_<Kernel>(module, "Kernel", py::module_local())
      .def(py::init<std::string, std::string>())
      .def("launch", &Kernel::launch);
  module.attr("MAX_SHARED_BYTES") = kMaxSharedBytes;
  module.def("unsupported",
             [](const std::string& what) { machine().report({FaultKind::unsupported, what}); });
  module.def("take_fault", []() -> std::optional<std::string> {
    const std::optional<Fault> fault = machine().take_fault();
    return fault ? std::optional(fault->what()) : std::nullopt;
  });
  module.def("multiprocessors", [] { return machine().profile.multiprocessors; });
  module.def("stream", [] { return std::bit_cast<uintptr_t>(emulated_stream()); });
  module.def("set_stream",
             [](uintptr_t stream) { emulated_stream() = std::bit_cast<void*>(stream); });
}

}  // namespace
}  // namespace fusecheck::emulator

PYBIND11_MODULE(_emulator, module) {
  fusecheck::bind_worker(module);
  fusecheck::bind_signatures(module);
  fusecheck::emulator::bind_machine(module);
}
