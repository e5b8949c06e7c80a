#include "harness/emulator/checkers/host_memory.h"

#include "harness/emulator/checkers/page_guard.h"

namespace fusecheck::emulator {
namespace {

// Each is compared before all later work.
constexpr size_t kMaxUses = kMaxPageGuards;
constexpr uint64_t kMaxUseBytes = 16384;

uint64_t page_start(uint64_t address) { return address - address % kHostPageBytes; }
uint64_t page_end(uint64_t address) { return page_start(address + kHostPageBytes - 1); }

size_t digest_of(Run run) {
  return std::hash<std::string_view>{}(
      {std::bit_cast<const char*>(run.begin), run.end - run.begin});
}

std::string too_early(bool writes, const std::string& name, const std::string& work,
                      bool work_writes) {
  return (writes ? "the host writes " : "the host reads ") + name + " while " + work +
         (work_writes ? " writes" : " reads") + " it, with no wait for that stream";
}

}  // namespace

void HostMemory::add(const Work& work, const Extent& extent, const Range& range,
                     const Suspects& suspects) {
  const bool hidden = extent.writes && suspects("it reads " + range.name + " while " + work.what +
                                                " writes it, with no wait for that stream");
  for (const Run& run : extent.runs) {
    if (uses_.size() == kMaxUses) return;
    uses_.push_back({work, range.begin, std::bit_cast<std::byte*>(run.begin),
                     std::vector<std::byte>(std::min(run.end - run.begin, kMaxUseBytes)),
                     range.name, extent.writes, hidden, run});
    Use& use = uses_.back();
    if (!reporter || (!use.writes && use.bytes.size() == run.end - run.begin)) continue;
    use.guarded = pages_to_guard(run, range);
    use.digest = use.writes ? 0 : digest_of(run);
    use.report = reporter();
  }
}

// The program may give a system call the bytes beside the run, so those are guarded only if the run
// fills no page, and if they hold no earlier result.
Run HostMemory::pages_to_guard(Run used, const Range& range) const {
  const Run around{page_start(used.begin), page_end(used.end)};
  const bool is_last = range.owns_pages && used.end == range.end;
  const Run within{page_end(used.begin), is_last ? around.end : page_start(used.end)};
  if (within.begin < within.end) return within;
  if (!range.owns_pages) return {};
  const auto earlier = delivered_.find(range.begin);
  if (earlier == delivered_.end()) return around;
  const Run near{std::max(earlier->second.begin, around.begin),
                 std::min(earlier->second.end, around.end)};
  const bool is_alone =
      near.begin >= near.end || (near.begin >= used.begin && near.end <= used.end);
  return is_alone ? around : Run{};
}

void HostMemory::set_guards() {
  std::vector<GuardedPages> pages;
  for (const Use& use : uses_) {
    if (use.guarded.begin < use.guarded.end)
      pages.insert(use.writes ? pages.end() : pages.begin(), {use.guarded, !use.writes});
  }
  guard_pages(pages);
  is_guarding_ = !pages.empty();
}

void HostMemory::lift_guards() {
  if (!std::exchange(is_guarding_, false)) return;
  for (const PageTouch& touch : lift_page_guards()) {
    const auto is_touched = [&](const Use& use) {
      return use.report && touch.address >= use.whole.begin && touch.address < use.whole.end &&
             (use.writes || (touch.writes && digest_of(use.whole) != use.digest));
    };
    const auto use = std::ranges::find_if(uses_, is_touched);
    if (use == uses_.end()) continue;
    use->report(too_early(touch.writes, use->name, use->work.what, use->writes));
    std::erase_if(uses_, is_touched);
  }
}

void HostMemory::retire(const std::function<bool(const Work&)>& is_done) {
  std::erase_if(uses_, [&](const Use& use) {
    if (!is_done(use.work)) return false;
    if (use.report && use.writes) {
      Run& all = delivered_.try_emplace(use.allocation, use.whole).first->second;
      all = {std::min(all.begin, use.whole.begin), std::max(all.end, use.whole.end)};
    }
    return true;
  });
}

void HostMemory::forget(uint64_t allocation) {
  delivered_.erase(allocation);
  if (std::ranges::count(uses_, allocation, &Use::allocation) == 0) return;
  const bool was_guarding = is_guarding_;
  lift_guards();
  std::erase_if(uses_, [&](const Use& use) {
    if (use.allocation == allocation && use.hidden) std::ranges::copy(use.bytes, use.start);
    return use.allocation == allocation;
  });
  if (was_guarding) set_guards();
}

std::optional<std::string> HostMemory::enter_device() {
  lift_guards();
  for (const Use& use : uses_) {
    if (use.hidden) std::ranges::copy(use.bytes, use.start);
  }
  for (const Use& use : uses_) {
    if (std::equal(use.bytes.begin(), use.bytes.end(), use.start)) continue;
    return too_early(true, use.name, use.work.what, use.writes);
  }
  return std::nullopt;
}

void HostMemory::leave_device() {
  for (Use& use : uses_) std::copy_n(use.start, use.bytes.size(), use.bytes.begin());
  for (const Use& use : uses_) {
    if (use.hidden) std::fill_n(use.start, use.bytes.size(), std::byte{0});
  }
  if (reporter) set_guards();
}

}  // namespace fusecheck::emulator
