// Ending on a signal without leaving hidden files, and without tearing a commit.
#pragma once

#include <string>

namespace tessera {

// For a program's main(). From now on, every signal that would end the process and can be caught first
// discards the unfinished outputs. One that is ignored, as under nohup, or handled already stays so.
void clean_up_on_signals();

// Has discard_unfinished_outputs() remove this file.
void discard_on_signal(const std::string& path);

// Safe in a signal handler.
void discard_unfinished_outputs() noexcept;

// While one lives, those signals wait, whichever thread receives them.
class DeferSignals {
 public:
  DeferSignals();
  DeferSignals(const DeferSignals&) = delete;
  DeferSignals& operator=(const DeferSignals&) = delete;
  ~DeferSignals();
};

}  // namespace tessera
