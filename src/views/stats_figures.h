// What `stats` found, as the cells of its tables.
#pragma once

#include <string>
#include <vector>

#include "views/stats_view.h"

namespace tessera::views {

// A figure for people, and what share it is of all tokens, bytes or documents, where that tells something.
struct Amount {
  std::string figure;
  std::string share;
};

struct StatsRow {
  std::string name;
  std::vector<Amount> amounts;
};

struct StatsTable {
  std::string corner;
  std::vector<std::string> headings;
  std::vector<StatsRow> rows;
};

std::string column_name(const TokenizerStats& of, const CorpusStats& stats);

// With a column for each tokenizer, and with a row for each group.
StatsTable table_of_tokenizers(const CorpusStats& stats);
StatsTable table_of_groups(const TokenizerStats& of, const CorpusStats& stats);

}  // namespace tessera::views
