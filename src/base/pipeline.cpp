#include "base/pipeline.h"

#include <algorithm>
#include <utility>

namespace tessera {
namespace {

// Where taking is slow, as from an archive, one worker stays with it and keeps this many items ready. The
// unpacker's state then stays in one core's cache, and nobody waits while it works.
constexpr std::size_t kFedAhead = 3;

}  // namespace

void Pipeline::run(const Take& take) {
  for (Stage& stage : stages_) stage.waiting.resize(items_.size());
  Lock lock(mutex_);
  if (take_item(0, take, lock) != Taken::nothing) ready_.push_back(0);
  lock.unlock();
  if (input_ended_) {
    work(0, take);
  } else {
    pool_.run([&](std::size_t worker) { work(worker, take); });
  }
  if (failure_) std::rethrow_exception(failure_);
}

Pipeline::Times Pipeline::times() const {
  using Seconds = std::chrono::duration<double>;
  const double taking = Seconds(taking_time_).count();
  Times times{taking, taking, taking};
  for (const Stage& stage : stages_) {
    const double seconds = Seconds(stage.time).count();
    times.all += seconds;
    if (!stage.ordered) continue;
    times.serial += seconds;
    times.longest_serial = std::max(times.longest_serial, seconds);
  }
  return times;
}

void Pipeline::work(std::size_t worker, const Take& take) {
  Lock lock(mutex_);
  while (!input_ended_ || under_way_ != 0) {
    const std::optional<std::size_t> slot = taking_ || input_ended_ ? std::nullopt : free_slot(worker);
    if (slot && ready_.size() < (feeder_ == worker ? kFedAhead : 1)) {
      const Taken taken = take_item(*slot, take, lock);
      feeder_ = taken == Taken::slow_item && pool_.size() > 1 ? std::optional(worker) : std::nullopt;
      if (feeder_) {
        ready_.push_back(*slot);
      } else if (taken != Taken::nothing) {
        carry(*slot, worker, lock);
      }
    } else if (!ready_.empty()) {
      const std::size_t next = ready_.front();
      ready_.pop_front();
      carry(next, worker, lock);
    } else {
      const std::uint32_t seen = changes_;
      ++idle_;
      lock.unlock();
      wait_for_change(changes_, seen);
      lock.lock();
      --idle_;
    }
  }
}

// The first of the worker's own, which is the likeliest to be in its cache.
std::optional<std::size_t> Pipeline::free_slot(std::size_t worker) const {
  const std::size_t each = items_.size() / pool_.size();
  for (std::size_t slot = worker * each; slot < (worker + 1) * each; ++slot) {
    if (!items_[slot].in_use) return slot;
  }
  return std::nullopt;
}

Pipeline::Taken Pipeline::take_item(std::size_t slot, const Take& take, Lock& lock) {
  taking_ = true;
  lock.unlock();
  Taken taken = Taken::nothing;
  std::exception_ptr failure;
  const Clock::time_point start = Clock::now();
  try {
    taken = take(slot);
  } catch (...) {
    failure = std::current_exception();
  }
  taking_time_ += Clock::now() - start;
  lock.lock();
  taking_ = false;
  if (failure) end_with(taken_, failure);
  if (taken == Taken::last_item || taken == Taken::nothing) input_ended_ = true;
  wake();
  if (taken == Taken::nothing) return taken;
  items_[slot] = {.in_use = true, .number = taken_++};
  ++under_way_;
  join_next_queue(items_[slot]);
  return taken;
}

void Pipeline::carry(std::size_t slot, std::size_t worker, Lock& lock) {
  Item& item = items_[slot];
  while (item.stage < stages_.size()) {
    Stage& stage = stages_[item.stage];
    if (stage.ordered && stage.turn != item.ticket) {
      stage.waiting[item.ticket % items_.size()] = slot;
      return;
    }
    const Next next = run_step(slot, worker, lock);
    ++item.stage;
    if (!stage.ordered) continue;
    if (const auto follower = std::exchange(stage.waiting[++stage.turn % items_.size()], std::nullopt)) {
      ready_.push_back(*follower);
      wake();
    }
    if (next == Next::drop) break;
    join_next_queue(item);
  }
  item.in_use = false;
  --under_way_;
  wake();
}

// An item that failed, or that follows the last one wanted, only keeps its place in the queues.
Pipeline::Next Pipeline::run_step(std::size_t slot, std::size_t worker, Lock& lock) {
  const Item& item = items_[slot];
  if (item.number > last_wanted_ || (item.number == last_wanted_ && failure_)) return Next::drop;
  lock.unlock();
  Next next = Next::stop;
  std::exception_ptr failure;
  const Clock::time_point start = Clock::now();
  try {
    next = stages_[item.stage].step(slot, worker);
  } catch (...) {
    failure = std::current_exception();
  }
  const Clock::duration time = Clock::now() - start;
  lock.lock();
  stages_[item.stage].time += time;
  if (next == Next::stop) end_with(item.number, failure);
  return next;
}

// Each ordered stage numbers its own queue, so that a dropped item leaves no gap to wait for.
void Pipeline::join_next_queue(Item& item) {
  for (std::size_t i = item.stage; i < stages_.size(); ++i) {
    if (!stages_[i].ordered) continue;
    item.ticket = stages_[i].tickets++;
    return;
  }
}

void Pipeline::end_with(std::uint64_t number, std::exception_ptr failure) {
  if (number > last_wanted_) return;
  last_wanted_ = number;
  failure_ = std::move(failure);
  input_ended_ = true;
  cancelled_ = true;
}

void Pipeline::wake() {
  if (idle_ == 0) return;
  ++changes_;
  changes_.notify_all();
}

}  // namespace tessera
