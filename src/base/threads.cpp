#include "base/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <system_error>
#include <utility>

#include "base/cgroup.h"
#include "base/error.h"

namespace tessera {
namespace {

// Linux may leave a new thread on its parent's core for tens of milliseconds, which is all of a short run.
// This moves it to the `worker`th allowed core after ours, and then lets it go anywhere again.
void move_apart(std::thread& thread, std::size_t worker) {
  cpu_set_t allowed;
  int core = sched_getcpu();
  if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (std::size_t steps = worker % CPU_COUNT(&allowed); steps != 0; steps -= CPU_ISSET(core, &allowed)) {
    core = (core + 1) % CPU_SETSIZE;
  }
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  pthread_setaffinity_np(thread.native_handle(), sizeof one, &one);
  pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
}

}  // namespace

std::size_t available_cores() {
  cpu_set_t allowed;
  const double affinity = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : std::thread::hardware_concurrency();
  const auto cores = static_cast<std::size_t>(std::ceil(std::min(affinity, granted_cores())));
  return std::clamp<std::size_t>(cores, 1, kMaxThreads);
}

void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value.load(std::memory_order_acquire) == old) {
    if (std::chrono::steady_clock::now() > give_up) value.wait(old, std::memory_order_acquire);
  }
}

ThreadPool::ThreadPool(std::size_t threads) : size_(threads == 0 ? available_cores() : threads) {
  if (size_ > kMaxThreads)
    fail_usage("{} threads are over the limit of {}; lower {}", size_, kMaxThreads, setting("threads"));
}

ThreadPool::~ThreadPool() {
  work_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(const std::function<void(std::size_t)>& work) {
  try {
    while (threads_.size() + 1 < size_) {
      threads_.emplace_back(&ThreadPool::serve, this, threads_.size() + 1, round_.load());
      move_apart(threads_.back(), threads_.size());
    }
  } catch (const std::system_error& error) {
    fail("cannot start {} threads: {}; lower {}", size_, error.what(), setting("threads"));
  }
  work_ = &work;
  busy_ = threads_.size();
  ++round_;
  round_.notify_all();
  work_and_catch(0);
  while (const std::uint32_t busy = busy_) wait_for_change(busy_, busy);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work) {
  if (count <= 1) {
    if (count == 1) work(0, 0);
    return;
  }
  std::atomic<std::size_t> next{0};
  std::size_t failed_index = count;
  run([&](std::size_t worker) {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index, worker);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failure_mutex_);
        if (index > failed_index) return;
        failed_index = index;
        failure_ = std::current_exception();
      }
    }
  });
}

void ThreadPool::serve(std::size_t worker, std::uint32_t round) {
  for (;; ++round) {
    wait_for_change(round_, round);
    if (work_ == nullptr) return;
    work_and_catch(worker);
    if (--busy_ == 0) busy_.notify_all();
  }
}

void ThreadPool::work_and_catch(std::size_t worker) {
  try {
    (*work_)(worker);
  } catch (...) {
    const std::lock_guard lock(failure_mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
}

}  // namespace tessera
