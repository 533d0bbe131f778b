// Keeps two runs from committing files of the same name at once.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tessera {

// A lock is a hidden file beside the output, which exists only while it is held. The kernel releases it when
// its process dies, so one that SIGKILL left behind stops nobody.
class NameLocks {
 public:
  // Related names share a lock: train.bin, train.idx and train_000001.bin.
  static std::string lock_of(const std::string& path);

  NameLocks() = default;
  NameLocks(const NameLocks&) = delete;
  NameLocks& operator=(const NameLocks&) = delete;
  ~NameLocks();

  // False if another run holds one of them. It never waits, so two runs cannot wait for each other.
  bool try_to_take(const std::set<std::string>& locks);

 private:
  std::vector<std::pair<std::string, int>> held_;  // with their descriptors
};

}  // namespace tessera
