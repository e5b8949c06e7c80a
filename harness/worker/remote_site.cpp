// The judge's end. Nothing that comes from the other is taken on trust.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "harness/common/error.h"
#include "harness/worker/remote.h"
#include "harness/worker/remote_wire.h"

namespace fusecheck {
namespace {

constexpr int kRelayMilliseconds = 10;
constexpr int kLastWordMilliseconds = 1000;

[[noreturn]] void end_as_it_has(const Link& link, Progress& progress) {
  int status = SIGABRT;  // if it has only broken the connection
  if (pollfd life{link.life, POLLIN, 0}; poll(&life, 1, kLastWordMilliseconds) > 0) {
    if (read(link.life, &status, sizeof(status)) != sizeof(status)) status = SIGABRT;
  }
  progress.fault.keep(link.page->fault.kept());
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

class Peer {
 public:
  Peer(Link link, Progress& progress) : link_(link), progress_(progress) {}

  template <class Result = bool, class... Values>
  Result ask(Order order, const Values&... values) {
    std::optional<std::string> frame;
    if (send_frame(link_.socket, pack(std::tie(order, values...))))
      frame = receive_frame(link_.socket, [&] { wait_for_link(link_, progress_); });
    std::optional<std::pair<Receipt, std::optional<Result>>> reply;
    try {
      reply = unpack<std::pair<Receipt, std::optional<Result>>>(std::move(frame));
    } catch (const std::exception&) {
      reply.reset();
    }
    require(reply.has_value());
    auto& [receipt, result] = *reply;
    usable = receipt.usable;
    if (receipt.thrown == Receipt::Thrown::bad_alloc) throw std::bad_alloc();
    if (receipt.thrown == Receipt::Thrown::input_error) throw InputError(receipt.message);
    if (receipt.thrown == Receipt::Thrown::unsupported) throw Unsupported(receipt.message);
    require(result.has_value());
    return std::move(*result);
  }

  // A reply that makes no sense counts as a crash.
  void require(bool condition) {
    if (!condition) end_as_it_has(link_, progress_);
  }

  bool usable = true;

 private:
  Link link_;
  Progress& progress_;
};

class RemoteCall : public KernelCall {
 public:
  RemoteCall(Peer& peer, uint64_t number, const Case& subject)
      : peer_(peer), number_(number), subject_(subject) {}
  RemoteCall(const RemoteCall&) = delete;
  RemoteCall& operator=(const RemoteCall&) = delete;
  ~RemoteCall() override {
    try {
      peer_.ask(Order::end, number_);
    } catch (const std::exception&) {
      peer_.require(false);
    }
  }

  Step forward(bool waits) override { return ask<Step>(Order::forward, waits); }
  Step backward(bool waits) override { return ask<Step>(Order::backward, waits); }

  std::vector<OutputInfo> describe_outputs() const override {
    return described_ = ask<std::vector<OutputInfo>>(Order::describe_outputs);
  }

  void read_outputs(Results& results) const override {
    Results outputs = arrays(Order::read_outputs);
    peer_.require(std::ranges::equal(outputs, described_, [](auto& array, auto& output) {
      return !array.is_gradient && !array.missing &&
             (!output.defined || array.shape == output.shape);
    }));
    std::ranges::move(outputs, std::back_inserter(results));
  }

  void read_gradients(Results& results) override {
    std::vector<TensorCase> trained = subject_.arguments;
    std::erase_if(trained, [](const TensorCase& tensor) {
      return !tensor.present || !tensor.requires_grad ||
             (has_trait(tensor, TraitKind::aliased) && tensor.layout.shares);
    });
    Results gradients = arrays(Order::read_gradients);
    peer_.require(std::ranges::equal(gradients, trained, {}, &Array::shape, &TensorCase::shape));
    std::ranges::move(gradients, std::back_inserter(results));
  }

  Results held_results() const override { return arrays(Order::held_results); }

  std::vector<Change> changed_arguments() override {
    return changes(Order::changed_arguments, subject_.arguments.size());
  }
  std::vector<Change> changed_gradients() override {
    return changes(Order::changed_gradients, subject_.gradients.size());
  }
  uint64_t digest() const override { return ask<uint64_t>(Order::digest); }
  int64_t largest_allocation() override { return ask<int64_t>(Order::largest_allocation); }

 private:
  template <class Result, class... Values>
  Result ask(Order order, const Values&... values) const {
    return peer_.ask<Result>(order, number_, values...);
  }

  Results arrays(Order order) const {
    auto results = ask<Results>(order);
    for (const Array& array : results) {
      const int64_t count = std::min(std::ssize(array.values), kMaxElements + 1);
      peer_.require((count == element_count(array.shape) || array.shape.empty()) &&
                    static_cast<size_t>(array.dtype) < names_of(Dtype{}).size());
    }
    return results;
  }

  std::vector<Change> changes(Order order, size_t tensors) const {
    auto all = ask<std::vector<Change>>(order);
    for (const Change& change : all) peer_.require(change.tensor < tensors);
    return all;
  }

  Peer& peer_;
  uint64_t number_;
  const Case& subject_;
  mutable std::vector<OutputInfo> described_;
};

class RemoteSite : public Site, public Kernel {
 public:
  RemoteSite(Link link, Progress& progress, bool is_emulated)
      : peer_(link, progress), is_emulated_(is_emulated) {}

  void start(bool follows_another) override { peer_.ask(Order::start, follows_another); }
  void watch_launches() override { peer_.ask(Order::watch_launches); }

  void begin_case(const std::string& target, Tracing tracing,
                  std::optional<uint64_t> mutant) override {
    peer_.ask(Order::begin_case, target, tracing, mutant);
  }

  Kernel& kernel(const std::string& /*target*/) override { return *this; }

  std::string definitions(const std::string& target) override {
    return peer_.ask<std::string>(Order::definitions, target);
  }

  bool prove_adapters() override { return peer_.ask(Order::prove_adapters); }

  void add_measurements(Outcome& outcome) override {
    measure();
    outcome.peak_memory = measured_->peak_memory;
    outcome.emulated = measured_->emulated;
    outcome.trace = std::move(measured_->trace);
    measured_.reset();
  }

  bool can_go_on() override { return peer_.ask(Order::can_go_on); }

  std::unique_ptr<KernelCall> begin(const Inputs& inputs, const RunPlan& plan,
                                    uint64_t instruction_budget) override {
    const auto sent = [](const Inputs& given) {
      return SentInputs{given.subject, given.arguments, given.gradients};
    };
    SentPlan whole{.rest = plan};
    if (plan.expected != nullptr) whole.expected = *plan.expected;
    if (plan.earlier != nullptr) whole.earlier = sent(*plan.earlier);
    peer_.ask(Order::begin, ++calls_, sent(inputs), whole, instruction_budget);
    return std::make_unique<RemoteCall>(peer_, calls_, inputs.subject);
  }

  Replay replay(const Inputs& /*inputs*/, const Inputs& /*larger*/, const RunPlan& /*plan*/,
                uint64_t /*instruction_budget*/) override {
    throw Unsupported("a graph's replay of an answer");
  }

  Remarks remarks() const override { return peer_.ask<Remarks>(Order::remarks); }

  // A launch with no name is PyTorch's or a library's.
  std::optional<Names> take_launches() override {
    const Trace trace = measure();
    std::set<std::string> names;
    for (const KernelLaunch& launch : trace.launches) {
      if (!launch.name.empty() && !launch.backward) names.insert(launch.name);
    }
    return trace.watched ? std::optional(Names(names.begin(), names.end())) : std::nullopt;
  }

  bool usable() const override { return peer_.usable; }
  bool is_emulated() const override { return is_emulated_; }
  bool is_isolated() const override { return true; }

 private:
  // The first trace is the case's. A worker reports each line once, so those of the later ones
  // stay.
  Trace measure() {
    auto more = peer_.ask<Outcome>(Order::measurements);
    if (!measured_) return measured_.emplace(std::move(more)).trace;
    measured_->emulated.instructions += more.emulated.instructions;
    measured_->emulated.seconds += more.emulated.seconds;
    std::ranges::copy(more.trace.lines, std::back_inserter(measured_->trace.lines));
    return std::move(more.trace);
  }

  mutable Peer peer_;
  bool is_emulated_;
  uint64_t calls_ = 0;
  std::optional<Outcome> measured_;
};

}  // namespace

void wait_for_link(const Link& link, Progress& progress) {
  const int compiling = progress.compiling;
  std::array<pollfd, 2> watched{{{link.socket, POLLIN, 0}, {link.life, POLLIN, 0}}};
  // A compile counts as progress, so that no silence is left over when it ends.
  for (uint64_t heartbeat = link.page->heartbeat;
       poll(watched.data(), watched.size(), kRelayMilliseconds) <= 0;) {
    const bool is_compiling = link.page->compiling > 0;
    const uint64_t now = link.page->heartbeat;
    if (std::exchange(heartbeat, now) != now || is_compiling) ++progress.heartbeat;
    progress.compiling = compiling + (is_compiling ? 1 : 0);
    progress.delegate = link.page->pid.load();
    progress.fault.keep(link.page->fault.kept());
  }
  ++progress.heartbeat;
  progress.delegate = 0;
  progress.compiling = compiling;
  if ((watched[0].revents & POLLIN) == 0 || (watched[0].revents & POLLHUP) != 0)
    end_as_it_has(link, progress);
}

std::unique_ptr<Site> make_remote_site(Link link, Progress& progress, bool is_emulated) {
  return std::make_unique<RemoteSite>(link, progress, is_emulated);
}

}  // namespace fusecheck
