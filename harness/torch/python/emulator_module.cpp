// The engine as Python sees it, with what the stand-ins for torch.cuda and Triton's driver need.
#include <ATen/ATen.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/csrc/Generator.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/utils/device_lazy_init.h>

#include "harness/common/names.h"
#include "harness/emulator/machine.h"
#include "harness/emulator/module.h"
#include "harness/torch/device.h"
#include "harness/torch/emulated/emulated_torch.h"
#include "harness/torch/python/bindings.h"

namespace fusecheck::emulator {
namespace {

namespace py = pybind11;

// One kernel of a PTX text, which is read when it is first launched.
class Kernel {
 public:
  Kernel(std::string ptx, std::string name, std::string ptxas)
      : ptx_(std::move(ptx)), name_(std::move(name)), ptxas_(std::move(ptxas)) {}

  // Each argument is its bits or its bytes. Parameters beyond them are zero.
  void launch(std::array<uint32_t, 3> grid, uint32_t threads, uint64_t shared_bytes,
              const std::vector<std::variant<uint64_t, std::string>>& arguments, uintptr_t stream,
              uint32_t cluster, bool cooperative, bool dependent) {
    const std::scoped_lock lock(machine().mutex);
    try {
      if (!module_) {
        module_ = std::make_unique<Module>(ptx_, machine().memory);
        module_->ptxas = ptxas_;
      }
      const Program& program = module_->kernel(name_);
      std::vector<std::byte> bytes(program.parameters.end());
      std::vector<void*> pointers;
      for (const Range& parameter : program.parameters.ranges()) {
        if (const size_t i = pointers.size(); i < arguments.size()) {
          const auto* bits = std::get_if<uint64_t>(&arguments[i]);
          const auto given = bits != nullptr
                                 ? std::as_bytes(std::span(bits, 1))
                                 : std::as_bytes(std::span(std::get<std::string>(arguments[i])));
          if (given.size() < parameter.end - parameter.begin)
            unsupported("a Triton argument that is a struct");
          std::copy_n(given.begin(), parameter.end - parameter.begin, &bytes[parameter.begin]);
        }
        pointers.push_back(&bytes[parameter.begin]);
      }
      machine().launch(
          program,
          {.grid = {grid[0], grid[1], grid[2]},
           .block = {threads},
           .dynamic_shared_bytes = shared_bytes,
           .dynamic_shared_limit = properties_of(machine().profile.gpu).max_shared_bytes(),
           .arguments = pointers.data(),
           .stream = stream,
           .cluster = cluster > 1 ? std::optional(Dim3{cluster}) : std::nullopt,
           .large_clusters = true,
           .cooperative = cooperative,
           .overlaps = dependent ? Launch::Overlaps::other_work : Launch::Overlaps::nothing});
    } catch (const Fault& fault) {
      machine().report(fault);
    }
  }

 private:
  std::string ptx_;
  std::string name_;
  std::string ptxas_;
  std::unique_ptr<Module> module_;
};

void bind_gpus(py::module_& module) {
  py::class_<GpuProperties>(module, "Gpu", py::module_local())
      .def_readonly("product", &GpuProperties::product)
      .def_readonly("architecture", &GpuProperties::architecture)
      .def_readonly("threads_per_multiprocessor", &GpuProperties::threads_per_multiprocessor)
      .def_readonly("l2_mib", &GpuProperties::l2_mib)
      .def_readonly("clock_khz", &GpuProperties::clock_khz)
      .def_readonly("memory_clock_khz", &GpuProperties::memory_clock_khz)
      .def_readonly("bus_bits", &GpuProperties::bus_bits)
      .def_property_readonly("max_shared_bytes", &GpuProperties::max_shared_bytes)
      .def_property_readonly("memory_bytes", &GpuProperties::memory_bytes);
  module.def("gpu", [] { return properties_of(machine().profile.gpu); });
  module.def("set_gpu", [](const std::string& name) {
    const std::optional<Gpu> gpu = from_name<Gpu>(name);
    if (gpu) machine().profile.gpu = *gpu;
    return gpu.has_value();
  });
  module.def("note_gpu_query", [] { machine().coverage.note_other_gpus({.queries = true}); });
  module.def("note_code_for", [](int architecture) {
    machine().coverage.note_other_gpus({.newest_code = architecture});
  });
}

void bind_machine(py::module_& module) {
  py::class_<Kernel>(module, "Kernel", py::module_local())
      .def(py::init<std::string, std::string, std::string>(), py::arg("ptx"), py::arg("name"),
           py::arg("ptxas") = "")
      .def("launch", &Kernel::launch, py::arg("grid"), py::arg("threads"), py::arg("shared_bytes"),
           py::arg("arguments"), py::arg("stream"), py::arg("cluster") = 1,
           py::arg("cooperative") = false, py::arg("dependent") = false);
  module.def("set_real_memory", [](const std::vector<std::pair<uint64_t, uint64_t>>& segments) {
    machine().real_memory = {};
    for (const auto& [start, bytes] : segments) machine().real_memory.add({start, start + bytes});
  });
  module.def("is_capturing",
             [] { return machine().is_recording(std::bit_cast<uintptr_t>(current_stream())); });
  module.def("sync_debug_level", [] { return sync_debug_level(); });
  module.def("set_sync_debug_level", [](int level) { sync_debug_level() = level; });
  module.def("default_generator", [] {
    return py::reinterpret_steal<py::object>(THPGenerator_Wrap(emulated_generator()));
  });
  module.def("unsupported",
             [](const std::string& what) { machine().report({FaultKind::unsupported, what}); });
  module.def("take_fault", []() -> std::optional<std::string> {
    const std::optional<Fault> fault = machine().take_fault();
    return fault ? std::optional(fault->what()) : std::nullopt;
  });
  module.def("memory_usage", [] {
    const auto [now, peak] = linked_device().allocator.usage();
    return std::pair(now, peak);
  });
  module.def("reset_peak_memory", [] { linked_device().allocator.reset_peak(); });
  module.def("multiprocessors", [] { return machine().multiprocessors(); });
  module.def("devices", [] { return machine().devices; });
  module.def("ordinal", [] { return emulator::current_ordinal(); });
  module.def("exchange_ordinal", [](c10::DeviceIndex ordinal) {
    return int{
        c10::impl::getDeviceGuardImpl(c10::kCUDA)->exchangeDevice({c10::kCUDA, ordinal}).index()};
  });
  module.def(
      "stream", [](int device) { return std::bit_cast<uintptr_t>(current_stream(device)); },
      py::arg("device") = -1);
  module.def("set_stream", [](uintptr_t stream, int device) {
    current_stream(device) = std::bit_cast<void*>(stream);
  });
}

// Autograd starts a thread for each GPU at its first backward, and then refuses to run after a
// fork.
void start_autograd_without_threads() {
  const py::gil_scoped_release released;
  const c10::impl::DeviceGuardImplInterface* guard = c10::impl::hasDeviceGuardImpl(c10::kCUDA)
                                                         ? c10::impl::getDeviceGuardImpl(c10::kCUDA)
                                                         : nullptr;
  const c10::impl::DeviceGuardImplRegistrar hidden(c10::kCUDA, nullptr);
  torch::autograd::backward({at::ones({}).requires_grad_().neg()});
  const c10::impl::DeviceGuardImplRegistrar back(c10::kCUDA, guard);
}

void bind_audit(py::module_& module) {
  module.def("start_autograd_without_threads", start_autograd_without_threads);
  module.def("emulate_copy_routine", emulate_copy_routine);
  module.def("take_launches", [] {
    const std::scoped_lock lock(machine().mutex);
    return std::pair(std::exchange(machine().audit->launched, {}),
                     std::exchange(machine().audit->faults, 0) > 0);
  });
  // In a fork that goes on as a worker.
  module.def("leave_audit", [] {
    machine().sanitizer.snapshot = nullptr;
    machine().sanitizer.forgives = false;
    machine().streams.on_problem = nullptr;
    machine().streams.host_memory.reporter = nullptr;
    machine().audit.reset();
    machine().streams.synchronize_device();
  });
  // Makes the emulator this process's GPU, with no worker.
  module.def("attach", [] {
    Device& device = linked_device();
    set_current_device(device);
    device.executor.prepare();
    machine().backlog.forbid();  // operators read device memory directly
    device.allocator.allow_large();
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  });
  module.def("detach", [] {
    linked_device().executor.finish();
    c10::AutogradState::get_tls_state().set_multithreading_enabled(true);
  });
  // The next CUDA tensor that Python makes then calls torch.cuda._lazy_init again.
  module.def("forget_initialization",
             [] { torch::utils::set_requires_device_init(c10::kCUDA, true); });
  module.def("name_operation", [](std::string name, bool backward) {
    const std::scoped_lock lock(machine().mutex);
    machine().audit->operation = std::move(name);
    machine().audit->backward = backward;
  });
}

}  // namespace
}  // namespace fusecheck::emulator

PYBIND11_MODULE(_emulator, module) {
  fusecheck::bind_worker(module);
  fusecheck::bind_signatures(module);
  fusecheck::emulator::bind_gpus(module);
  fusecheck::emulator::bind_machine(module);
  fusecheck::emulator::bind_audit(module);
}
