#include "model/batch.h"

#include <algorithm>
#include <utility>

namespace tessera {

std::vector<std::uint32_t> Batch::find(std::span<const std::uint32_t> ids) const {
  std::vector<std::uint32_t> path;
  for (std::uint32_t row = kRoot; const std::uint32_t next : ids) {
    if (row != kRoot && row + 1 < rows() && parent(row + 1) == row && id(row + 1) == next) {
      ++row;
    } else if (const auto fork = forks_.find({row, next, ids.size() > short_context_});
               fork != forks_.end()) {
      row = fork->second;
    } else {
      break;
    }
    path.push_back(row);
  }
  return path;
}

bool Batch::has_room(std::span<const std::uint32_t> ids, std::size_t budget) const {
  const std::size_t shared = find(ids).size();
  const std::size_t added = ids.size() - shared;
  return rows() + added <= budget + (shared > added ? ids.size() : 0);
}

void Batch::add(std::span<const std::uint32_t> ids, std::span<const std::uint32_t> positions) {
  std::vector<std::uint32_t> path = find(ids);
  const std::size_t shared = path.size();
  for (auto position = static_cast<std::uint32_t>(shared); position < ids.size(); ++position) {
    const Node node{ids[position], position, path.empty() ? kRoot : path.back(), ids.size() > short_context_};
    path.push_back(static_cast<std::uint32_t>(rows()));
    nodes_.push_back(node);
    if (position == shared) forks_[{node.parent, node.id, node.is_long}] = path.back();
  }
  for (const std::uint32_t position : positions) {
    outputs_.push_back(path[position]);
    nodes_[path[position]].is_output = true;
  }
  longest_ = std::max(longest_, ids.size());
  if (shared < ids.size()) branches_.push_back({std::move(path), ids.size() - shared});
}

}  // namespace tessera
