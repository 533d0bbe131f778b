// Makes someone else's debug file readable: cells of ids become text, and every other byte is copied.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/unknown_ids.h"

namespace tessera {

struct ColumnOptions {
  std::vector<std::string> columns;  // names, or numbers from 1
  std::optional<std::int64_t> pad_id;
  bool skip_special = false;
  UnknownIds unknown_ids = UnknownIds::error;
};

// `file` is a whole TSV, CSV or JSONL file; the content tells which.
void rewrite_columns(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
                     const std::function<void(std::string_view)>& write);

}  // namespace tessera
