#include "views/columns.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/utf8.h"
#include "token_files/id_list.h"
#include "views/rows.h"

namespace tessera::views {
namespace {

constexpr std::int64_t kIgnoredLabel = -100;
constexpr std::size_t kMaxQuotedBytes = 40;

bool holds_records(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    if (line == "[" || line.starts_with("[{")) {
      fail("the file is one JSON array; make it a record a line with `jq -c '.[]'`");
    }
    if (!line.empty() && !line.starts_with('#')) return line.starts_with('{');
  }
  return false;
}

}  // namespace

void decode_columns(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
                    const WriteText& write) {
  CellRewriter rewriter(file, options, vocabulary, write);
  const std::string_view text = utf8::without_byte_order_mark(file);
  if (holds_records(text)) {
    rewrite_records(text, options.columns, rewriter);
  } else if (!trimmed(text, " \t\r\n").empty()) {
    rewrite_delimited(text, options.columns, rewriter);
  }
  rewriter.finish();
}

std::string_view CellRewriter::decode(std::string_view list, std::string_view column) {
  const auto place = [&] { return fmt::format("{}, column {}", place_of(list), column); };
  numbers_.clear();
  if (!parse_id_list(list, numbers_)) {
    fail("{}: \"{}{}\" is not a list of ids; {}", place(), list.substr(0, kMaxQuotedBytes),
         list.size() > kMaxQuotedBytes ? "…" : "",
         list.find("...") != list.npos ? "print the list in full, with .tolist()" : "check --columns");
  }
  ids_.clear();
  for (const std::int64_t id : numbers_) {
    if (id == kIgnoredLabel || id == options_.pad_id) continue;
    if (!vocabulary_.contains(id)) fail_unknown_id(id, place(), vocabulary_);
    ids_.push_back(static_cast<TokenId>(id));
  }
  text_.clear();
  vocabulary_.decode(ids_, text_, true, options_.skip_special);
  return PaddedText(text_);
}

void CellRewriter::replace(std::string_view cell, std::string_view replacement) {
  const auto start = static_cast<std::size_t>(cell.data() - file_.data());
  write_(file_.substr(copied_, start - copied_));
  write_(replacement);
  copied_ = start + cell.size();
}

std::string CellRewriter::place_of(std::string_view part) const {
  std::size_t row = 0;
  for (std::string_view rest = file_; !rest.empty() && rest.data() <= part.data(); take_line(rest)) ++row;
  return fmt::format("row {}", row);
}

std::optional<std::size_t> column_position(std::string_view column) {
  const std::size_t number = parse_number<std::size_t>(column).value_or(0);
  return number == 0 ? std::nullopt : std::optional(number - 1);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(),
                              std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::string_view trimmed(std::string_view text, std::string_view blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace tessera::views
