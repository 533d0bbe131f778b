// A baseline's logits for one set of hidden states, kept so that each further model that is compared with it
// need not compute them again. What does not fit is computed each time, which gives the same bits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/buffer.h"
#include "score/logit_source.h"

namespace tessera {

class LogitCache {
 public:
  explicit LogitCache(std::size_t max_bytes) : bytes_left_(max_bytes) {}

  // `source` must come from make_hidden_logits(), with the same head, states and targets each time.
  std::unique_ptr<LogitSource> in_front_of(std::unique_ptr<LogitSource> source);

 private:
  class Source;

  // A task is known by the row of its first token, its count of tokens, and its range of ids.
  using Key = std::array<std::uint64_t, 4>;
  struct Entry {
    std::vector<Buffer<float>> logits;
    std::vector<LogitTile> tiles;
  };

  // An entry with no tiles is the caller's to fill. Null if there is no room for it.
  Entry* entry_for(const TileTask& task);

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::size_t bytes_left_;
};

}  // namespace tessera
