// Equal workers, of which the calling thread is one.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tessera {

constexpr std::size_t kMaxThreads = 1024;

// The cores that affinity and the cgroup allow.
std::size_t available_cores();

class ThreadPool {
 public:
  // 0 means available_cores(). Threads start when work first needs them.
  explicit ThreadPool(std::size_t threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  std::size_t size() const { return size_; }

  // Calls work(worker) on every worker at once, and waits. Rethrows the first exception. Not reentrant.
  void run(const std::function<void(std::size_t worker)>& work);

  // Hands out the indexes below `count` in order. If some throw, the least index's exception is rethrown, so
  // an error does not depend on the thread count.
  void for_each(std::size_t count, const std::function<void(std::size_t index, std::size_t worker)>& work);

 private:
  void serve(std::size_t worker, std::uint32_t round);
  void work_and_catch(std::size_t worker);

  std::size_t size_;
  std::vector<std::thread> threads_;
  const std::function<void(std::size_t)>* work_ = nullptr;  // null tells the threads to leave
  std::atomic<std::uint32_t> round_{0};
  std::atomic<std::uint32_t> busy_{0};
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

// Waits until `value` is no longer `old`. It spins first: waking a sleeping core costs more than most waits
// last.
void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old);

}  // namespace tessera
