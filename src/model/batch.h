// Sequences as a trie, with a row for each different prefix and no padding. So the choices of a question, or
// questions after the same few-shot prompt, compute their context once. A row comes after its parent.
//
//   sequences   a b c    x y    a b d e
//   their rows  0 1 2    3 4    0 1 5 6
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

namespace tessera {

class Batch {
 public:
  static constexpr std::uint32_t kRoot = UINT32_MAX;  // the parent of a first token

  // The rows that one sequence added, which lie together.
  struct Branch {
    std::vector<std::uint32_t> path;  // the row of each of the sequence's tokens
    std::size_t count;                // the last so many are the branch
  };

  // Sequences that are longer than `short_context` share nothing with the others.
  explicit Batch(std::size_t short_context) : short_context_(short_context) {}

  // Adds a sequence, and asks for the hidden states at `positions`.
  void add(std::span<const std::uint32_t> ids, std::span<const std::uint32_t> positions);

  // Whether a sequence may join a batch of `budget` rows. One that is mostly here already would have to be
  // computed again in the next, so it may go past the budget by its own length.
  bool has_room(std::span<const std::uint32_t> ids, std::size_t budget) const;

  std::span<const Branch> branches() const { return branches_; }
  std::size_t longest() const { return longest_; }

  std::size_t rows() const { return nodes_.size(); }
  std::uint32_t id(std::size_t row) const { return nodes_[row].id; }
  std::uint32_t position(std::size_t row) const { return nodes_[row].position; }
  std::uint32_t parent(std::size_t row) const { return nodes_[row].parent; }
  bool is_long(std::size_t row) const { return nodes_[row].is_long; }
  bool is_output(std::size_t row) const { return nodes_[row].is_output; }

  // The rows asked for, in that order. A shared row may come more than once.
  std::span<const std::uint32_t> outputs() const { return outputs_; }

 private:
  struct Node {
    std::uint32_t id;
    std::uint32_t position;
    std::uint32_t parent;
    bool is_long;
    bool is_output = false;
  };

  // The rows of the longest prefix that is here.
  std::vector<std::uint32_t> find(std::span<const std::uint32_t> ids) const;

  std::size_t short_context_;
  std::vector<Node> nodes_;
  std::vector<Branch> branches_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, bool>, std::uint32_t>
      forks_;  // by parent, id and is_long
  std::vector<std::uint32_t> outputs_;
  std::size_t longest_ = 0;
};

}  // namespace tessera
