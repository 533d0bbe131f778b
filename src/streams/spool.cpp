#include "streams/spool.h"

#include <algorithm>

namespace tessera {

void Spool::spill() {
  const std::size_t size = memory_.size() / kBlock * kBlock;
  file_.write_at(spilled_, {memory_.data(), size});
  spilled_ += size;
  memory_.set_end(std::copy(memory_.begin() + size, memory_.end(), memory_.begin()));
}

void Spool::replay(const std::function<void(std::string_view)>& take) const {
  Buffer<char> block;
  for (std::uint64_t offset = 0; offset < spilled_; offset += kBlock) {
    block.resize(kBlock);
    file_.read_at(offset, block);
    take(PaddedText(block));
  }
  take(PaddedText(memory_));
}

void Spool::clear() {
  memory_.clear();
  spilled_ = 0;
}

}  // namespace tessera
