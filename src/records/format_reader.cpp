#include "records/format_reader.h"

namespace tessera {

PaddedText BatchBuilder::repair(std::string_view text, std::string_view where) {
  const InputOptions& options = corpus_.options();
  const std::string& name = corpus_.files()[place.file].name;
  if (options.invalid_utf8 == InvalidUtf8::error) {
    fail("{}: {}: invalid UTF-8; convert the file with iconv, or use {} or replace", name, where,
         setting("invalid_utf8", "keep"));
  }
  if (options.invalid_utf8 == InvalidUtf8::replace) {
    Buffer<char> valid;
    return copy(append_valid_utf8(valid, text));
  }
  if (!options.binary &&
      (problems.empty() || problems.back().is_bad_record || problems.back().place.file != place.file)) {
    problems.push_back({batch.texts.size(), place,
                        fmt::format("{}: {}: invalid UTF-8 is tokenized as it is; see {}", name, where,
                                    setting("invalid_utf8"))});
  }
  return PaddedText::assume(text);
}

void BatchBuilder::reject(const BadRecord& error) {
  problems.push_back({batch.texts.size(), place, error.what(), true});
  if (corpus_.options().bad_records == BadRecords::error) throw error;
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
  batch.continues = batch.is_open = false;
  problems.clear();
  failure = nullptr;
  storage_.erase(storage_.begin(), storage_.end() - 1);
  used_ = 0;
}

}  // namespace tessera
