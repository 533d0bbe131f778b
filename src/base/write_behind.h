// Lets one write go on behind the caller's back, while the caller prepares the next.
#pragma once

#include <future>
#include <utility>

namespace tessera {

// Declare it after whatever the writes use, so that its thread ends first.
class WriteBehind {
 public:
  // Waits for the write under way, and throws its error. Its data may then be changed.
  void wait() {
    if (written_.valid()) written_.get();
  }

  // Must follow wait(). Without `on_a_thread`, the write is done when this returns.
  template <class Write>
  void start(bool on_a_thread, Write write) {
    if (!on_a_thread) return write();
    // Where no thread can be started, wait() does the writing.
    written_ = std::async(std::launch::async | std::launch::deferred, std::move(write));
  }

 private:
  std::future<void> written_;
};

}  // namespace tessera
