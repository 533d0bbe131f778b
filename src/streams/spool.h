// Bytes that are written now and needed later. Past a megabyte they wait in a nameless file in $TMPDIR.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/buffer.h"
#include "base/temporary_file.h"

namespace tessera {

class Spool {
 public:
  void append(std::string_view bytes) {
    memory_.append(bytes);
    if (memory_.size() >= kBlock) spill();
  }

  // Gives all bytes in order, in parts of which all but the last are a multiple of 8 long.
  void replay(const std::function<void(std::string_view)>& take) const;
  void clear();

 private:
  static constexpr std::size_t kBlock = 1 << 20;

  void spill();

  Buffer<char> memory_;
  TemporaryFile file_;
  std::uint64_t spilled_ = 0;
};

}  // namespace tessera
