#include "eval/request.h"

#include <numeric>
#include <utility>

namespace tessera::eval {

Sequence Sequence::scoring_last(std::vector<TokenId> ids, std::size_t count) {
  std::vector<std::uint32_t> scored(count);
  std::iota(scored.begin(), scored.end(), static_cast<std::uint32_t>(ids.size() - count));
  return {std::move(ids), std::move(scored)};
}

std::vector<TokenId> Sequence::targets() const {
  std::vector<TokenId> targets;
  targets.reserve(scored.size());
  for (const std::uint32_t position : scored) targets.push_back(ids[position]);
  return targets;
}

std::vector<std::uint32_t> Sequence::predicting() const {
  std::vector<std::uint32_t> positions = scored;
  for (std::uint32_t& position : positions) --position;
  return positions;
}

}  // namespace tessera::eval
