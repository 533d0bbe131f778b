#include <functional>
#include <queue>
#include <vector>

#include "tokenize/bpe/merger.h"

namespace tessera {

void merge_with_heap(const MergeTable& table, std::string_view piece, Buffer<TokenId>& ids) {
  Buffer<TokenId> symbols;
  for (const char byte : piece) {
    if (table.token_of(byte) != MergeTable::kNoToken) symbols.push_back(table.token_of(byte));
  }
  merge_with_heap(table, symbols, ids);
}

void merge_with_heap(const MergeTable& table, std::span<const TokenId> symbols, Buffer<TokenId>& ids) {
  // A linked list between two ends that merge with nothing.
  struct Node {
    TokenId id;
    Priority with_next;
    std::uint32_t previous, next;
  };
  Buffer<Node> nodes;
  nodes.room(symbols.size() + 2);
  const auto append = [&](TokenId id) {
    const auto at = static_cast<std::uint32_t>(nodes.size());
    nodes.push_back({id, MergeTable::kNever, at - 1, at + 1});
  };
  append(MergeTable::kNoToken);
  for (const TokenId id : symbols) append(id);
  append(MergeTable::kNoToken);
  const auto last = static_cast<std::uint32_t>(nodes.size() - 1);

  // Priority, then position. An entry that a merge has outdated stays, and is passed over when it comes up.
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> candidates;
  const auto consider = [&](std::uint32_t at) {
    Node& node = nodes[at];
    node.with_next = table.priority(node.id, nodes[node.next].id);
    if (node.with_next != MergeTable::kNever) candidates.push(std::uint64_t{node.with_next} << 32 | at);
  };
  for (std::uint32_t at = 1; at < last; ++at) consider(at);

  while (!candidates.empty()) {
    const auto priority = static_cast<Priority>(candidates.top() >> 32);
    const auto at = static_cast<std::uint32_t>(candidates.top());
    candidates.pop();
    Node& left = nodes[at];
    if (left.with_next != priority) continue;
    Node& right = nodes[left.next];
    left.id = table.result(priority, left.id, right.id);
    left.next = right.next;
    nodes[right.next].previous = at;
    right.with_next = MergeTable::kNever;
    consider(left.previous);
    consider(at);
  }
  for (std::uint32_t at = nodes[0].next; at != last; at = nodes[at].next) ids.push_back(nodes[at].id);
}

}  // namespace tessera
