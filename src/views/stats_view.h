// What `stats` found, as a table, as JSON or as a page.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tessera::views {

// The tokens around the first place where a document's tokens are unlike the first tokenizer's.
struct Difference {
  std::uint64_t doc;
  std::uint64_t index;
  std::size_t equal_tokens;         // with which both lists begin
  std::vector<std::string> theirs;  // the first tokenizer's
  std::vector<std::string> ours;
  std::optional<std::pair<std::uint32_t, std::uint32_t>> ids;  // theirs and ours, if the text is the same
};

// Of some documents.
struct Tally {
  std::uint64_t tokens = 0;
  std::uint64_t untrained_tokens = 0;
  std::uint64_t unknown_tokens = 0;
  std::uint64_t documents = 0;
  std::uint64_t bytes = 0;
  std::uint64_t lost_bytes = 0;  // by which the decoded documents are shorter, without their unknown tokens
  bool is_lossy = false;         // some document does not decode to its text
  std::map<std::uint64_t, std::uint64_t> lengths;  // how many documents have each
};

struct TokenizerStats {
  std::string name;
  Tally all;
  std::vector<Tally> groups;
  bool has_labels = false;
  std::uint64_t distinct_tokens = 0;
  std::uint64_t differing_documents = 0;
  std::vector<Difference> differences;  // the first few
};

struct CorpusStats {
  std::string title;
  std::optional<std::uint64_t> over;  // the length that documents are counted against
  std::string group_field;
  std::vector<std::string> group_values;  // as JSON
  std::vector<TokenizerStats> tokenizers;
};

std::string stats_json(const CorpusStats& stats);
std::string stats_table(const CorpusStats& stats, bool color);
std::string stats_page(const CorpusStats& stats);

}  // namespace tessera::views
