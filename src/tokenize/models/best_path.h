// The Unigram model: of all the ways to write a text as tokens, the one whose scores have the greatest sum.
#pragma once

#include <limits>
#include <vector>

#include "tokenize/models/models.h"
#include "tokenize/models/trie.h"

namespace tessera {

struct UnigramTables {
  UnigramTables(ModelSpec spec, double lowest_score);

  Trie trie;
  std::vector<double> scores;  // and last, minus infinity for a node that is no token
  TokenId unknown;
  double unknown_score;  // of one character
  bool has_fallback;
  FallbackTokens fallback;
};

// Ties are common ("0" "00" or "00" "0"), so the order and the precision of the additions are the
// reference's. Hugging Face's tokenizers keeps its sums as double, and sentencepiece as float.
template <class Sum>
class BestPath {
 public:
  explicit BestPath(const UnigramTables& tables) : tables_(tables) {}

  // Returns the sum at the end, given the one at the start.
  Sum solve(std::string_view text, Buffer<TokenId>& ids, Buffer<TextSpan>* spans, Sum sum = 0) {
    margin_ = kInfinity;
    after_unknown_ = false;
    for (std::uint32_t start = 0, end = 0; start < text.size(); start = end) {
      end = start + fill_lattice(text.substr(start), sum);
      sum = places_[end - start].sum;
      append_path(text, start, end, ids, spans);
    }
    return sum;
  }

  // By how much the last path beat its closest rival, at any place on it. An unknown character makes it 0.
  double margin() const { return margin_; }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  // The best path that ends at a byte of the text.
  struct Place {
    Sum sum;
    double rival;
    TokenId last;
    std::uint32_t last_size;
  };

  // Returns how much text it took. Every path passes a place that no token spans, so a long text can stop at
  // one, and its lattice stays small.
  [[gnu::flatten]] std::uint32_t fill_lattice(std::string_view text, Sum sum) {
    constexpr std::uint32_t kEnough = 4 * kMaxModelTokenBytes;
    const auto no_token = static_cast<TokenId>(tables_.scores.size() - 1);
    places_.clear();
    places_.push_back({sum, -kInfinity, 0, 0});
    std::uint32_t start = 0;
    for (std::uint32_t reach = 0; start < text.size() && (start < kEnough || start < reach);) {
      add_places(std::min(text.size(), start + kMaxModelTokenBytes));
      const Sum so_far = places_[start].sum;
      const std::uint32_t first_size = utf8::decode(text, start).size;
      bool is_known = false;
      Trie::Node node = Trie::kRoot;
      for (std::uint32_t end = start; end < text.size();) {
        const utf8::Char next = utf8::decode(text, end);
        if ((node = tables_.trie.child(node, next.code)) == Trie::kNoNode) break;
        end += next.size;
        const TokenId id = std::min(tables_.trie.token(node), no_token);
        offer(places_[end], so_far + tables_.scores[id], id, end - start);
        is_known |= end - start == first_size && id != no_token;
        reach = std::max(reach, end);
      }
      if (!is_known)
        offer(places_[start + first_size], so_far + static_cast<Sum>(tables_.unknown_score), Trie::kNoToken,
              first_size);
      start += first_size;
    }
    return start;
  }

  void add_places(std::size_t last) {
    while (places_.size() <= last)
      places_.push_back({-std::numeric_limits<Sum>::infinity(), -kInfinity, 0, 0});
  }

  // Which path is better cannot be predicted, so this has no branch.
  static void offer(Place& place, double sum, TokenId id, std::uint32_t size) {
    const double best = place.sum;
    const std::uint32_t wins = -static_cast<std::uint32_t>(sum > best);
    place.rival = std::max(place.rival, std::min(sum, best));
    place.sum = static_cast<Sum>(std::max(sum, best));
    place.last ^= (place.last ^ id) & wins;
    place.last_size ^= (place.last_size ^ size) & wins;
  }

  void append_path(std::string_view text, std::uint32_t start, std::uint32_t end, Buffer<TokenId>& ids,
                   Buffer<TextSpan>* spans) {
    const auto append = [&](TokenId id, std::uint32_t size) {
      ids.push_back(id);
      if (spans != nullptr) spans->push_back({start, start + size});
      start += size;
    };
    path_.clear();
    for (std::uint32_t at = end - start; at != 0; at -= places_[at].last_size) path_.push_back(at);
    for (std::size_t i = path_.size(); i-- > 0;) {
      const auto& [sum, rival, id, size] = places_[path_[i]];
      const bool is_unknown = id == Trie::kNoToken || id == tables_.unknown;
      margin_ = std::min(margin_, is_unknown ? 0 : sum - rival);
      if (!is_unknown) {
        append(id, size);
      } else if (tables_.has_fallback && id == Trie::kNoToken) {
        for (const unsigned char byte : text.substr(start, size))
          append(tables_.fallback[byte].value_or(tables_.unknown), 1);
      } else if (after_unknown_ && !tables_.has_fallback) {
        start += size;
        if (spans != nullptr) spans->end()[-1].end = start;
      } else {
        append(tables_.unknown, size);
      }
      after_unknown_ = is_unknown;
    }
  }

  const UnigramTables& tables_;
  Buffer<Place> places_;
  Buffer<std::uint32_t> path_;
  double margin_ = 0;
  bool after_unknown_ = false;
};

}  // namespace tessera
