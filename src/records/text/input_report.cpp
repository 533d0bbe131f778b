#include "records/text/input_report.h"

#include <algorithm>

#include "base/error.h"
#include "base/global_log.h"
#include "streams/byte_stream.h"

namespace tessera {
namespace {

std::uint64_t newlines_before(const CorpusFile& file) {
  if (file.begin == 0) return 0;
  std::uint64_t count = 0;
  FileStream stream(std::make_shared<InputFile>(file.path), {}, 0, file.begin);
  for (; stream.fill(); stream.skip(stream.buffered().size())) {
    const std::string_view text = stream.buffered();
    count += std::count(text.begin(), text.end(), '\n');
  }
  return count;
}

}  // namespace

void InputReport::start_section(const Section& section) {
  // A file's first sections may have been passed on whole, so `starts_file` cannot be relied on here.
  if (section.file == file_) return;
  file_ = section.file;
  lines_ = 0;
  lines_before_shard_.reset();
  warned_of_utf8_ = false;
}

// A shard reads the text before its own only when it has to name a line.
std::string InputReport::place(std::uint64_t line) {
  if (!lines_before_shard_) lines_before_shard_ = newlines_before(file());
  return fmt::format("{}: line {}", file().name, *lines_before_shard_ + lines_ + line + 1);
}

void InputReport::invalid_utf8(std::uint64_t offset) {
  const InputOptions& options = corpus_.options();
  if (options.invalid_utf8 == InvalidUtf8::error) {
    fail("{}: byte {}: invalid UTF-8; convert the file with iconv, or use --invalid-utf8 keep or replace",
         file().name, offset);
  }
  if (options.invalid_utf8 == InvalidUtf8::replace || options.binary || warned_of_utf8_) return;
  warned_of_utf8_ = true;
  log::warn("{}: byte {}: invalid UTF-8 is tokenized as it is; see --invalid-utf8", file().name, offset);
}

void InputReport::bad_records(std::uint64_t count, std::uint64_t first_line, std::string_view first_message) {
  if (corpus_.options().bad_records == BadRecords::error) fail("{}: {}", place(first_line), first_message);
  if (skipped_ == 0) {
    first_skipped_ =
        fmt::format("{}: {}", place(first_line), first_message.substr(0, first_message.rfind("; ")));
  }
  skipped_ += count;
}

void InputReport::finish() const {
  if (skipped_ == 0) return;
  log::warn("skipped {} bad record{}; the first is {}", skipped_, skipped_ == 1 ? "" : "s", first_skipped_);
}

}  // namespace tessera
