// An ordered pipeline of equal workers. A worker takes an item and carries it through every stage, so its
// data stays in one core's cache. Where it is not yet the item's turn, the worker leaves it there and takes
// another.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "base/threads.h"

namespace tessera {

// How many items should be under way at once.
inline std::size_t pipeline_slots(const ThreadPool& pool) { return pool.size() == 1 ? 1 : 8 * pool.size(); }

class Pipeline {
 public:
  // A `slow_item` was work to take, as when it comes out of an archive.
  enum class Taken : std::uint8_t { item, slow_item, last_item, nothing };

  // `drop` spares an item the later stages; only an ordered stage may say it. `stop` makes the item the last.
  enum class Next : std::uint8_t { go_on, drop, stop };

  using Take = std::function<Taken(std::size_t slot)>;
  using Step = std::function<Next(std::size_t slot, std::size_t worker)>;

  // An item lives in one of `slots` places, which the caller provides. They are shared out among the workers.
  Pipeline(ThreadPool& pool, std::size_t slots) : pool_(pool), items_(slots) {}

  void add_parallel(Step step) { stages_.push_back({std::move(step), false}); }
  void add_ordered(Step step) { stages_.push_back({std::move(step), true}); }

  // Calls `take`, one at a time, until the input ends. An input of one item starts no thread. If steps throw,
  // the items before the first that failed are finished, and its exception is rethrown.
  void run(const Take& take);

  // Set once no more items are wanted, so that `take` need not wait for a pipe.
  const std::atomic<bool>& cancelled() const { return cancelled_; }

  // In seconds, summed over the workers. Taking and the ordered stages are serial: each runs on one thread at
  // a time, though beside the others. So no number of threads can finish sooner than `longest_serial`.
  struct Times {
    double all, serial, longest_serial;
  };
  Times times() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Clock = std::chrono::steady_clock;

  struct Item {
    bool in_use = false;
    std::uint64_t number = 0;  // in the input
    std::uint64_t ticket = 0;  // in the queue of the next ordered stage
    std::size_t stage = 0;
  };

  struct Stage {
    Step step;
    bool ordered;
    std::uint64_t tickets = 0;
    std::uint64_t turn = 0;
    std::vector<std::optional<std::size_t>> waiting;  // slots, by ticket
    Clock::duration time{};
  };

  void work(std::size_t worker, const Take& take);
  std::optional<std::size_t> free_slot(std::size_t worker) const;
  Taken take_item(std::size_t slot, const Take& take, Lock& lock);
  void carry(std::size_t slot, std::size_t worker, Lock& lock);
  Next run_step(std::size_t slot, std::size_t worker, Lock& lock);
  void join_next_queue(Item& item);
  void end_with(std::uint64_t number, std::exception_ptr failure);
  void wake();

  ThreadPool& pool_;
  std::vector<Item> items_;
  std::vector<Stage> stages_;

  std::mutex mutex_;
  std::deque<std::size_t> ready_;  // slots whose turn has come
  std::uint64_t taken_ = 0;
  std::size_t under_way_ = 0;
  bool taking_ = false;
  Clock::duration taking_time_{};
  std::optional<std::size_t> feeder_;  // the worker that took the last item, if that was slow
  bool input_ended_ = false;
  std::uint64_t last_wanted_ = UINT64_MAX;
  std::exception_ptr failure_;

  std::size_t idle_ = 0;
  std::atomic<std::uint32_t> changes_{0};
  std::atomic<bool> cancelled_{false};
};

}  // namespace tessera
