#include "model/batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tessera {

std::size_t Batch::shared(std::span<const std::uint32_t> ids) const {
  if (sequences_.empty()) return 0;
  const std::vector<std::uint32_t>& previous = sequences_.back().rows;
  const std::size_t most = std::min(ids.size(), previous.size());
  std::size_t count = 0;
  while (count < most && ids[count] == ids_[previous[count]]) ++count;
  return count;
}

void Batch::add(std::span<const std::uint32_t> ids, std::size_t wanted) {
  std::vector<std::uint32_t> positions(wanted);
  std::iota(positions.begin(), positions.end(), ids.size() - wanted);
  add(ids, positions);
}

void Batch::add(std::span<const std::uint32_t> ids, std::span<const std::uint32_t> positions) {
  const std::size_t common = shared(ids);
  Sequence sequence{.own_rows = {rows(), ids.size() - common}};
  if (common != 0) sequence.rows = sequences_.back().rows;
  sequence.rows.resize(ids.size());
  for (std::size_t position = common; position < ids.size(); ++position) {
    sequence.rows[position] = static_cast<std::uint32_t>(rows());
    ids_.push_back(ids[position]);
    positions_.push_back(static_cast<std::uint32_t>(position));
  }
  for (const std::uint32_t position : positions) outputs_.push_back(sequence.rows[position]);
  sequences_.push_back(std::move(sequence));
}

}  // namespace tessera
