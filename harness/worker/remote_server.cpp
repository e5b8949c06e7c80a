// The answer's end.
#include <cstdio>

#include "harness/common/error.h"
#include "harness/worker/remote.h"
#include "harness/worker/remote_wire.h"

namespace fusecheck {
namespace {

Inputs received(SentInputs sent) {
  Inputs inputs{Case()};
  inputs.subject = std::move(sent.subject);
  inputs.arguments = std::move(sent.arguments);
  inputs.gradients = std::move(sent.gradients);
  return inputs;
}

class SiteServer {
 public:
  explicit SiteServer(Site& site) : site_(site) {}

  std::string answer(std::string frame) {
    std::istringstream bytes(std::move(frame));
    cereal::BinaryInputArchive given(bytes);
    given_ = &given;
    const auto failure = [&](Receipt::Thrown thrown, const char* message) {
      return pack(std::pair(Receipt{thrown, message, is_usable()}, std::optional<bool>()));
    };
    try {
      return obey(next<Order>());
    } catch (const std::bad_alloc& error) {
      return failure(Receipt::Thrown::bad_alloc, error.what());
    } catch (const InputError& error) {
      return failure(Receipt::Thrown::input_error, error.what());
    } catch (const Unsupported& error) {
      return failure(Receipt::Thrown::unsupported, error.what());
    }
  }

 private:
  // A call refers to its inputs.
  struct Held {
    Inputs inputs;
    std::unique_ptr<KernelCall> call;
    std::optional<std::vector<OutputInfo>> expected;
  };

  template <class T>
  T next() {
    T value{};
    (*given_)(value);
    return value;
  }

  bool is_usable() const { return kernel_ == nullptr || kernel_->usable(); }

  template <class Result = bool>
  std::string done(Result result = true) const {
    return pack(std::pair(Receipt{.usable = is_usable()}, std::optional(std::move(result))));
  }

  std::string obey(Order order) {
    switch (order) {
      case Order::start: site_.start(next<bool>()); return done();
      case Order::watch_launches: site_.watch_launches(); return done();
      case Order::begin_case: begin_case(); return done();
      case Order::definitions: return done(site_.definitions(next<std::string>()));
      case Order::prove_adapters: return done(site_.prove_adapters());
      case Order::measurements: {
        Outcome measured;
        site_.add_measurements(measured);
        return done(std::move(measured));
      }
      case Order::can_go_on: return done(site_.can_go_on());
      case Order::begin: begin(); return done();
      case Order::remarks: return done(kernel_->remarks());
      case Order::end: calls_.erase(next<uint64_t>()); return done();
      default: return obey(order, *calls_.at(next<uint64_t>())->call);
    }
  }

  std::string obey(Order order, KernelCall& call) {
    Results results;
    switch (order) {
      case Order::forward: return done(call.forward(next<bool>()));
      case Order::backward: return done(call.backward(next<bool>()));
      case Order::describe_outputs: return done(call.describe_outputs());
      case Order::read_outputs: call.read_outputs(results); return done(std::move(results));
      case Order::read_gradients: call.read_gradients(results); return done(std::move(results));
      case Order::held_results: return done(call.held_results());
      case Order::changed_arguments: return done(call.changed_arguments());
      case Order::changed_gradients: return done(call.changed_gradients());
      case Order::digest: return done(call.digest());
      default: return done(call.largest_allocation());
    }
  }

  void begin_case() {
    const auto [target, tracing, mutant] =
        next<std::tuple<std::string, Tracing, std::optional<uint64_t>>>();
    kernel_ = &site_.kernel(target);
    site_.begin_case(target, tracing, mutant);
  }

  void begin() {
    auto [number, inputs, plan, budget] =
        next<std::tuple<uint64_t, SentInputs, SentPlan, uint64_t>>();
    auto held = std::make_unique<Held>(
        Held{received(std::move(inputs)), nullptr, std::move(plan.expected)});
    std::optional<Inputs> earlier;
    if (held->expected) plan.rest.expected = &*held->expected;
    if (plan.earlier) plan.rest.earlier = &earlier.emplace(received(std::move(*plan.earlier)));
    held->call = kernel_->begin(held->inputs, plan.rest, budget);
    calls_[number] = std::move(held);
  }

  Site& site_;
  Kernel* kernel_ = nullptr;  // of this case
  cereal::BinaryInputArchive* given_ = nullptr;
  std::map<uint64_t, std::unique_ptr<Held>> calls_;
};

}  // namespace

void serve_site(Site& site, int socket) {
  SiteServer server(site);
  while (std::optional<std::string> frame = receive_frame(socket)) {
    const std::string reply = server.answer(std::move(*frame));
    std::fflush(stdout);
    if (!send_frame(socket, reply)) return;
  }
}

}  // namespace fusecheck
