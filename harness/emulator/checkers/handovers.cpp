#include "harness/emulator/checkers/handovers.h"

#include "harness/emulator/checkers/sanitizer.h"
#include "harness/emulator/instructions/lanes.h"

namespace fusecheck::emulator {
namespace {

// Beyond these, the addresses of an allocation count as one, which can only hide a race.
constexpr size_t kMaxAddresses = size_t{1} << 16U;
constexpr size_t kMaxKnownActors = 512;

// An actor with a scope in its highest bits stands for what a fence of that scope has released. A
// chain with kUnacquired has been read, and waits for an acquire of that scope.
constexpr uint32_t kScopeAt = 30;
constexpr uint32_t kUnacquired = 1U << 28U;
constexpr auto kFirstChain = static_cast<uint32_t>(Actor::first_chain);

constexpr uint32_t bits_of(Actor actor) { return static_cast<uint32_t>(actor); }
constexpr Actor marked(Actor actor, Scope scope) {
  return Actor{bits_of(actor) | (static_cast<uint32_t>(scope) + 1) << kScopeAt};
}
constexpr bool is_marked(Actor actor) { return bits_of(actor) >> kScopeAt != 0; }
constexpr Scope scope_of(Actor actor) {
  return static_cast<Scope>((bits_of(actor) >> kScopeAt) - 1);
}
constexpr Actor unmarked(Actor actor) { return Actor{bits_of(actor) << 2U >> 2U}; }
constexpr bool is_chain(Actor actor) { return unmarked(actor) >= Actor::first_chain; }
constexpr bool is_unacquired(Actor actor) {
  return is_chain(actor) && (bits_of(actor) & kUnacquired) != 0;
}
constexpr Actor chain_of(Actor actor) { return Actor{bits_of(unmarked(actor)) & ~kUnacquired}; }

template <class F>
void for_each_known(const Warp& warp, F visit) {
  for (const Clock* clock : std::array<const Clock*, 2>{&warp.record.known, &warp.block->known}) {
    for (const Clock::Entry& entry : clock->entries()) visit(entry);
  }
}

// What a write carries to the threads of a scope.
Clock message_of(const Warp& warp, bool releases, Scope scope) {
  Clock message;
  if (releases) {
    publish(warp, message);
    message.erase_if([](const Clock::Entry& entry) { return is_marked(entry.actor); });
  }
  for_each_known(warp, [&](const Clock::Entry& entry) {
    if (is_marked(entry.actor) && !is_unacquired(entry.actor) && scope_of(entry.actor) >= scope)
      message.raise({unmarked(entry.actor), entry.time, entry.fenced});
  });
  return message;
}

bool has_one_address(const Access& access) {
  return std::has_single_bit(access.lanes) ||
         (access.lowest != 0 && access.lowest == access.highest);
}

template <class F>
void for_each_address(const Access& access, F visit) {
  const Mask lanes = has_one_address(access) ? std::bit_floor(access.lanes) : access.lanes;
  // A flag may be written as part of a wider word, and read alone.
  for_each_lane(lanes, [&](uint32_t lane) {
    const uint64_t first = access.addresses[lane];
    for (uint64_t word = first & ~uint64_t{3}; word < first + access.bytes; word += 4) visit(word);
  });
}

uint64_t threads_in(Scope scope, const Block& block) {
  if (scope == Scope::grid) return 0;
  const Block& first = scope == Scope::block ? block : block.cluster->blocks[0];
  return 1 + static_cast<uint64_t>(scope) + first.first_thread;
}

}  // namespace

void acquire_fence(Warp& warp, Scope scope) {
  Clock acquired;
  for_each_known(warp, [&](const Clock::Entry& entry) {
    if (is_unacquired(entry.actor) && scope_of(entry.actor) <= scope)
      acquired.raise(chain_of(entry.actor), entry.time);
  });
  warp.record.known.join(acquired);
}

void release_fence(Warp& warp, Scope scope) {
  for (const Clock message = message_of(warp, true, scope);
       Clock::Entry entry : message.entries()) {
    entry.actor = marked(entry.actor, scope);
    warp.record.known.raise(entry);
  }
}

void hand_over_in_shared(Warp& warp, const Mode& mode, const Access& access) {
  Cluster& cluster = *warp.block->cluster;
  if (mode.polls) {
    warp.record.known.join(cluster.released);
    if (!cluster.flags.empty()) {
      for_each_address(access, [&](uint64_t word) {
        if (const auto flag = cluster.flags.find(word); flag != cluster.flags.end())
          warp.record.known.join(flag->second);
      });
    }
  }
  if (!access.writes) return;
  const bool is_flag = !mode.accumulates && (mode.atomic || has_one_address(access));
  const Clock message = message_of(warp, mode.releases || is_flag, Scope::block);
  if (message.entries().empty()) return;
  if (has_one_address(access) || !mode.accumulates) {
    for_each_address(access, [&](uint64_t word) { cluster.flags[word].join(message); });
  } else {
    cluster.released.join(message);
  }
}

uint32_t Handovers::Chain::covered(Actor actor, uint32_t time) const {
  const auto steps = history.find(actor);
  if (steps == history.end()) return 0;
  const auto later = std::ranges::upper_bound(steps->second, time, {}, &Step::time);
  return later == steps->second.begin() ? 0 : std::prev(later)->covers;
}

void Handovers::Chain::add(const Clock& message, uint32_t now) {
  for (const Clock::Entry& entry : message.entries()) {
    std::vector<Step>& steps = history[entry.actor];
    if (steps.empty() && is_chain(entry.actor)) links.push_back(entry.actor);
    if (steps.empty() || steps.back().covers < entry.time) steps.push_back({entry.time, now});
  }
}

void Handovers::clear() {
  if (!chains_.empty()) *this = {};
}

uint32_t Handovers::add_chain() {
  chains_.emplace_back();
  return static_cast<uint32_t>(chains_.size() - 1);
}

void Handovers::read(Warp& warp, const Mode& mode, const Access& access, Key whole, Scope scope) {
  const auto all = of_allocation_.find(whole);
  if (all == of_allocation_.end()) return;
  const auto learn = [&](uint32_t chain) {
    const uint32_t actor = kFirstChain + chain;
    warp.record.known.raise(
        mode.acquires ? Actor{actor} : marked(Actor{actor | kUnacquired}, scope),
        warp.block->grid->sanitizer.now);
  };
  if (all->second.scattered || (mode.accumulates && !has_one_address(access)) ||
      warp.record.known.entries().size() + warp.block->known.entries().size() > kMaxKnownActors)
    return learn(all->second.chain);
  for_each_address(access, [&](uint64_t word) {
    if (const auto own = of_address_.find({word, whole.threads}); own != of_address_.end())
      learn(own->second);
  });
}

void Handovers::write(const Warp& warp, const Mode& mode, const Access& access, Key whole,
                      Scope scope) {
  const Clock message = message_of(warp, mode.releases, scope);
  const bool is_empty = message.entries().empty();
  if (is_empty && (mode.atomic || !of_allocation_.contains(whole))) return;
  const uint32_t now = warp.block->grid->sanitizer.now;
  const auto [entry, added] = of_allocation_.try_emplace(whole);
  Whole& all = entry->second;
  if (added) all.chain = add_chain();
  chains_[all.chain].add(message, now);
  all.scattered |=
      (mode.accumulates && !has_one_address(access)) || of_address_.size() > kMaxAddresses;
  if (all.scattered) return;

  const Actor writer = warp_of(thread_of(warp));
  std::optional<uint32_t> fresh;  // for all the words that this write starts anew
  for_each_address(access, [&](uint64_t word) {
    const Key key{word, whole.threads};
    const auto known = of_address_.find(key);
    // A store replaces what the place carried, unless that is its own or a part of its message.
    const bool goes_on =
        known != of_address_.end() &&
        (mode.atomic || access.bytes < 4 || chains_[known->second].last_writer == writer ||
         message.of(Actor{kFirstChain + known->second}).time >= chains_[known->second].last_write);
    if (!goes_on && is_empty) return void(of_address_.erase(key));
    if (!goes_on && !fresh) fresh = add_chain();
    Chain& chain = chains_[goes_on ? known->second : (of_address_[key] = fresh.value_or(0))];
    if (std::exchange(chain.last_write, now) != now) chain.add(message, now);
    chain.last_writer = writer;
  });
}

void Handovers::hand_over(Warp& warp, const Mode& mode, const Access& access, uint64_t allocation) {
  // Unless the kernel names a smaller scope, a block's threads see what the grid's do.
  const Scope least = warp.block->grid->program.has_small_scopes ? Scope::block : Scope::grid;
  const auto for_each_scope = [&](auto use) {
    for (const Scope scope : {Scope::block, Scope::cluster, Scope::grid}) {
      if (scope >= least && scope <= mode.scope)
        use(Key{allocation, threads_in(scope, *warp.block)}, scope);
    }
  };
  if (mode.polls && !chains_.empty())
    for_each_scope([&](Key whole, Scope scope) { read(warp, mode, access, whole, scope); });
  if (access.writes)
    for_each_scope([&](Key whole, Scope scope) { write(warp, mode, access, whole, scope); });
}

bool Handovers::carried(const Clock& known, std::array<Actor, 2> actors, uint32_t time,
                        bool unacquired) const {
  if (chains_.empty()) return false;
  thread_local std::vector<std::pair<Actor, uint32_t>> open;
  open.clear();
  for (const Clock::Entry& entry : known.entries()) {
    if (is_chain(entry.actor) && entry.time >= time && (unacquired || !is_unacquired(entry.actor)))
      open.emplace_back(chain_of(entry.actor), entry.time);
  }
  ++searches_;
  for (size_t next = 0; next < open.size(); ++next) {
    const auto [actor, read_at] = open[next];
    const Chain& chain = chains_[bits_of(actor) - kFirstChain];
    if (chain.search == searches_ && chain.searched >= read_at) continue;
    chain.search = searches_;
    chain.searched = read_at;
    if (std::max(chain.covered(actors[0], read_at), chain.covered(actors[1], read_at)) >= time)
      return true;
    for (const Actor link : chain.links) {
      if (const uint32_t until = chain.covered(link, read_at); until >= time)
        open.emplace_back(link, until);
    }
  }
  return false;
}

}  // namespace fusecheck::emulator
