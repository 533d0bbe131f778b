#include "records/format_reader.h"

namespace tessera {

void reject_invalid_utf8(std::string_view field) {
  reject_record(fmt::format("\"{}\" holds bytes that are not UTF-8", field),
                "convert the file to UTF-8, or give " + setting("invalid_utf8", "replace"));
}

void BatchBuilder::add_fields(std::span<const JsonValue> values) {
  const auto value = [&](std::size_t i) { return values.empty() ? JsonValue() : values[i]; };
  const std::size_t first_kept = names_.size() - options().keep.size();
  has_seen_kept.resize(options().keep.size());
  kept_.clear();
  for (std::size_t i = first_kept; i < names_.size(); ++i) {
    if (i != first_kept) kept_.push_back(',');
    JsonValue::append_string(kept_, names_[i]);
    kept_.push_back(':');
    value(i).append_to(kept_);
    if (value(i).type != JsonValue::Type::absent) has_seen_kept[i - first_kept] = true;
  }
  if (!kept_.empty()) batch.kept.push_back(copy(PaddedText(kept_)));
  for (std::size_t i = 0; i < names_.size(); ++i) batch.values.push_back(value(i));
}

PaddedText BatchBuilder::repair(std::string_view text, std::string_view where) {
  if (options().invalid_utf8 == InvalidUtf8::error) {
    fail("{}: {}: invalid UTF-8; convert the file with iconv, or use {} or replace", file().name, where,
         setting("invalid_utf8", "keep"));
  }
  if (options().invalid_utf8 == InvalidUtf8::replace) {
    Buffer<char> valid;
    return copy(append_valid_utf8(valid, text));
  }
  warn(fmt::format("UTF-8 of file {}", place.file),
       fmt::format("{}: invalid UTF-8 is tokenized as it is; see {}", where, setting("invalid_utf8")));
  return PaddedText::assume(text);
}

void BatchBuilder::warn(std::string_view kind, std::string_view message) {
  if (options().binary || (!problems.empty() && problems.back().warning_kind == kind)) return;
  problems.push_back(
      {batch.texts.size(), place, fmt::format("{}: {}", file().name, message), std::string(kind)});
}

void BatchBuilder::reject(const BadRecord& error) {
  problems.push_back({batch.texts.size(), place, error.what()});
  if (options().bad_records == BadRecords::error) throw error;
}

void BatchBuilder::refuse(const std::string& message) {
  problems.push_back({batch.texts.size(), place, message, "", true});
  throw Error(message);
}

// Earlier texts point into the storage, so it is never moved. The last block is kept for the next batch.
char* BatchBuilder::room(std::size_t size) {
  if (const std::size_t held = storage_.back().size(); size >= held - used_) {
    storage_.emplace_back(std::max(size + 1, 2 * held));
    used_ = 0;
  }
  return storage_.back().data() + used_;
}

PaddedText BatchBuilder::keep(const char* end) {
  const std::string_view text(storage_.back().data() + used_, end);
  used_ += text.size();
  return PaddedText::assume(text);
}

void BatchBuilder::clear() {
  batch.texts.clear();
  batch.places.clear();
  batch.values.clear();
  batch.kept.clear();
  batch.conversations.clear();
  batch.continues = batch.is_open = false;
  problems.clear();
  failure = nullptr;
  storage_.erase(storage_.begin(), storage_.end() - 1);
  used_ = 0;
}

void ReaderSetup::check_missing_column(std::size_t i, std::string_view file,
                                       std::string_view listed_columns) const {
  const bool is_kept = i >= needed_names().size();
  if (!is_kept && (i != 0 || !(request.needs_text || corpus.options().field))) return;
  if (!is_kept && names[i] == "text" && listed_columns.find("\"input_ids\"") != std::string_view::npos) {
    fail(
        "{}: no column \"text\" (the table has {}); it holds token ids, so give it to `dump` or `eval` with "
        "{}, or name the text's column with {}",
        file, listed_columns, setting("ids"), setting("field"));
  }
  // More than one option keeps a column.
  fail("{}: no column \"{}\" (the table has {}); {}", file, names[i], listed_columns,
       is_kept ? "check its name" : "name the text's column with " + setting("field"));
}

}  // namespace tessera
