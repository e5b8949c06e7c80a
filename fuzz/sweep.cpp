#include "fuzz/sweep.h"

#include <bit>

#include "harness/common/names.h"
#include "harness/numbers/random.h"

namespace fusecheck {
namespace {

using Purpose = SweepStep::Purpose;

// In the cost model's seconds.
constexpr double kLapSeconds = 20;
constexpr double kShareOfTime = 1.0 / 3;
constexpr double kSecondsPerAskedCase = 0.02;
constexpr double kFirstPassSeconds = 0.06;  // a bug is best met in a case that shrinks quickly
constexpr double kMostStepSeconds = 3;
// With the bounds and the shadow memory, this keeps a worker well under 2 GB.
constexpr double kMostElements = 24e6;
// With a number of cases, the sweep starts slowly and ends before the run does.
constexpr double kEndsAtShare = 0.8;

int64_t level_of(int64_t size) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(size, 1))));
}

int64_t top_level(const SweepStep& step) {
  return step.goal.empty() ? 1 : level_of(std::ranges::max(step.goal));
}

size_t largest_size(const Sizes& sizes) { return std::ranges::max_element(sizes) - sizes.begin(); }

}  // namespace

Sweep::Sweep(const Space& space, uint64_t seed, std::optional<int64_t> cases,
             std::optional<double> seconds)
    : space_(space),
      choices_(mix(seed, 1)),
      cases_(cases),
      budget_(std::min({kLapSeconds, kShareOfTime * seconds.value_or(kForever),
                        cases ? kSecondsPerAskedCase * static_cast<double>(*cases) : kForever})),
      costs_(space) {
  add(plan_sweep(space, choices_, true));
  ceilings_.assign(states_[0].step.goal.size(), kMaxSize);
}

void Sweep::add(const std::vector<SweepStep>& steps) {
  for (const SweepStep& step : steps)
    states_.push_back({.step = step, .ceiling = top_level(step), .pass = pass_});
}

// A first pass is cheap, a second shares the budget out, and a third spends what is left.
double Sweep::allowance(const State& state) const {
  double weights = 0;
  for (const State& other : states_)
    weights += other.pass <= std::max(pass_, 1) ? other.step.weight : 0;
  const double left = budget_ - spent_;
  const double share = left * state.step.weight / weights;
  if (pass_ == 0) return std::min(share, kFirstPassSeconds * std::min(state.step.weight * 4, 1.0));
  // Predictions are upper bounds, and levels lie far apart, so most steps take less than this.
  return std::min({(pass_ == 1 ? 2 : 4) * share, left, kMostStepSeconds});
}

std::optional<Planned> Sweep::propose(size_t index) {
  State& state = states_[index];
  const Purpose purpose = state.step.purpose;
  const double allowed = allowance(state);
  for (int64_t level = state.ceiling; level > state.level; level /= 2) {
    if (state.step.exact && level < top_level(state.step)) break;
    const Sizes sizes = sizes_at(space_, state.step, level);
    Cost cost = costs_.predict(sizes);
    if (purpose == Purpose::options) {
      cost = {element_count(sizes) > 4096 && level > 1 ? kForever : 0};
    } else if (purpose == Purpose::dry) {
      cost = {level == top_level(state.step) && spent_ < budget_ ? 0 : kForever};
    }
    const auto fits = [](int64_t size, int64_t ceiling) { return level_of(size) <= ceiling; };
    if (cost.seconds > std::max(allowed, 0.0) || cost.elements > kMostElements ||
        !std::ranges::equal(sizes, ceilings_, fits))
      continue;
    Case subject = case_for(space_, state.step, sizes);
    if (largest_argument(subject) > kMaxElements) continue;
    if (purpose == Purpose::tiled && !subject.circumstances.tiled) break;
    // Limits may give two levels the same sizes.
    if (state.level > 0 && sizes == sizes_at(space_, state.step, state.level)) {
      state.level = level;
      break;
    }
    state.trying = level;
    spent_ += state.reserved = cost.seconds;
    return Planned{std::move(subject), index, purpose == Purpose::gauge && pass_ == 0};
  }
  const bool goes_on = contains(std::array{Purpose::sizes, Purpose::far, Purpose::empty}, purpose);
  state.pass = goes_on && state.level < state.ceiling ? pass_ + 1 : kPasses;
  return std::nullopt;
}

void Sweep::end_pass() {
  if (++pass_ != 1) return;
  for (const auto& [size, value] : std::exchange(full_grids_, {}))
    add(plan_past_full_grid(space_, choices_, size, value));
  if (!extent_.is_complete()) add(plan_longer_sizes(space_, choices_));
}

std::optional<Planned> Sweep::next(int64_t judged) {
  if (pass_ == kPasses) {
    if (others_ < spent_before_ + std::max(spent_, budget_)) return std::nullopt;
    if (lap_ == 0) {
      Account account;
      describe(account);
      std::tie(planned_, reached_) = std::pair(account.planned_steps, account.full_steps);
    }
    ++lap_;
    spent_before_ += std::exchange(spent_, 0);
    pass_ = 0;
    states_.clear();
    add(plan_sweep(space_, choices_, false));
  }
  const double progress =
      cases_ ? static_cast<double>(judged) / static_cast<double>(*cases_) / kEndsAtShare : 0;
  const bool is_ahead =
      progress < 1 && spent_before_ + spent_ > std::max(others_, budget_ * progress * progress);
  for (; pass_ < kPasses; end_pass()) {
    // All else builds on what the opening steps cost.
    const bool opening = std::ranges::any_of(states_, [](const State& state) {
      return state.step.purpose == Purpose::options && state.pass == 0;
    });
    bool waits = false;
    for (size_t index = 0; index < states_.size(); ++index) {
      const State& state = states_[index];
      if (state.pass != pass_) continue;
      if (state.trying > 0 || (state.step.purpose != Purpose::options && (opening || is_ahead))) {
        waits = true;
      } else if (std::optional<Planned> planned = propose(index)) {
        return planned;
      }
    }
    if (waits) break;
  }
  return std::nullopt;
}

void Sweep::advance(State& state, const Attempt& attempt) {
  const Outcome& outcome = attempt.outcome;
  const Case& subject = attempt.subject;
  const int64_t level = state.trying;
  if (!subject.circumstances.dry && !subject.circumstances.tiled && outcome.effort.runs > 0 &&
      outcome.status != Status::declined)
    costs_.observe(subject, outcome);
  if (state.step.purpose == Purpose::empty) {
    state.level = level;  // even a refusal says nothing about the long size
  } else if (outcome.status == Status::stopped || outcome.status == Status::declined) {
    // No other step should lose its time to the same size.
    if (!subject.sizes.empty() && level > kTwoTiles && !subject.circumstances.dry) {
      int64_t& ceiling = ceilings_[largest_size(subject.sizes)];
      ceiling = std::min(ceiling, level / (outcome.status == Status::stopped ? 4 : 2));
    }
    state.ceiling = level > kTwoTiles ? level / 2 : 0;
  } else if (outcome.status == Status::judged || subject.circumstances.tiled ||
             (outcome.status == Status::probed && !outcome.reason)) {
    state.level = level;
    if (!outcome.symptoms.empty()) state.ceiling = level;
  } else if (!std::exchange(state.retried, true) && !subject.circumstances.dry) {
    state.step.plain = true;
    ++state.step.seed;
  } else {
    state.ceiling = level / 4;
  }
  if (state.level >= state.ceiling || (state.level > 0 && state.step.purpose == Purpose::options))
    state.pass = kPasses;
}

// A grid that stays the same while a size doubles has a cap, past which each block has more to do.
void Sweep::watch_grids(const Attempt& attempt) {
  const Sizes& sizes = attempt.subject.sizes;
  if (sizes.empty() || attempt.outcome.status != Status::judged) return;
  const size_t size = largest_size(sizes);
  for (const KernelLaunch& launch : attempt.outcome.trace.launches) {
    const uint64_t blocks = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
    auto& [most, from] = grids_[{launch.name, size}];
    if (blocks > most) {
      std::tie(most, from) = std::pair(blocks, sizes[size]);
    } else if (blocks == most && !launch.name.empty() && blocks >= 32 &&
               std::max(from, sizes[size]) >= 2 * std::min(from, sizes[size])) {
      full_grids_.try_emplace(size, std::min(from, sizes[size]));
    }
  }
}

void Sweep::observe(const Planned& planned, const Attempt* attempt) {
  const double seconds = attempt != nullptr ? seconds_spent(attempt->subject, attempt->outcome) : 0;
  if (attempt != nullptr) {
    extent_.add(attempt->outcome.trace);
    for (const uint64_t variant : attempt->outcome.trace.compiled)
      others_ += compiled_.insert(variant).second && !planned.step ? kCompileSeconds : 0;
  }
  if (!planned.step) {
    others_ += seconds;
    return;
  }
  State& state = states_[*planned.step];
  spent_ += seconds - state.reserved;
  if (attempt != nullptr) {
    if (attempt->outcome.status == Status::stopped) spent_ += kMostStepSeconds;
    advance(state, *attempt);
    watch_grids(*attempt);
  } else {
    state.pass = kPasses;
  }
  state.trying = 0;
}

void Sweep::describe(Account& account) const {
  std::tie(account.planned_steps, account.full_steps) = std::pair(planned_, reached_);
  for (const State& state : states_) {
    if (lap_ > 0 || state.step.purpose != Purpose::sizes) continue;
    ++account.planned_steps;
    account.full_steps += state.level >= top_level(state.step) ? 1 : 0;
  }
}

}  // namespace fusecheck
