#include "records/text/chunk_joiner.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "records/text/clean_text.h"
#include "records/text/delimiter.h"

namespace tessera {
namespace {

// How much text that held no cut is shown to the tokenizer again, as the context of what follows it.
constexpr std::size_t kCutContext = 4096;

// A document's start that is shorter than this is passed on whole.
constexpr std::size_t kMinWorthCutting = 1024;

// The last character may be incomplete, and then may yet turn out to be whitespace.
std::string_view without_last_wide_character(std::string_view text) {
  std::size_t end = text.size();
  while (end > 0 && text.size() - end < 3 && utf8::is_continuation(text[end - 1])) --end;
  if (end > 0 && static_cast<unsigned char>(text[end - 1]) >= 0xC0) return text.substr(0, end - 1);
  return text;
}

}  // namespace

bool ChunkJoiner::join(Chunk& chunk) {
  for (std::size_t i = 0; i < chunk.sections.size(); ++i) {
    try {
      if (!join_section(chunk, chunk.sections[i])) return false;
    } catch (const Error&) {
      chunk.failure = std::current_exception();
      chunk.sections.resize(i);
      carry_.clear();
      searched_ = 0;
    }
  }
  return true;
}

bool ChunkJoiner::join_section(Chunk& chunk, Section& section) {
  const CorpusFile& file = corpus_.files()[section.file];
  if (section.starts_file) {
    in_document_ = false;
    is_array_ = file.begin == 0 ? std::nullopt : std::optional(false);
    array_ = {};
  }
  if (carry_.size() + (section.end - section.begin) > kMaxUncutBytes) {
    fail("{}: byte {}: a {} is over the limit of {} MiB; split it into smaller documents", file.name,
         section.offset - carry_.size(),
         file.layout == Layout::records ? "record" : "stretch of text that cannot be cut",
         kMaxUncutBytes >> 20);
  }
  put_carry_in_front(chunk, section);
  const std::string_view text = chunk.text_of(section);
  section.starts_document = !in_document_;
  section.delimiter = file.layout == Layout::records
                          ? prepare_records({chunk.bytes.data() + section.begin, text.size()}, section)
                          : corpus_.delimiter(file.layout);
  const std::size_t searched = std::exchange(searched_, 0);
  if (section.ends_file) return true;

  std::size_t cut = end_of_last_delimiter(text, section.delimiter, searched);
  if (cut != 0) in_document_ = false;
  if (tokenizer_ != nullptr && file.layout != Layout::records &&
      (cut == 0 || text.size() - cut >= kMinWorthCutting)) {
    const std::size_t inside = cut_inside(text.substr(cut), cut == 0 ? searched : 0, section);
    in_document_ |= inside != 0;
    cut += inside;
  }
  if (file.layout != Layout::records || is_array_) searched_ = text.size() - cut;

  // Text that goes on without a cut changes hands instead of being copied, which keeps the time linear.
  if (cut == 0 && section.begin == 0) {
    std::swap(carry_, chunk.bytes);
  } else {
    carry_.append(text.substr(cut));
  }
  section.end = section.begin + cut;
  return cut != 0;
}

void ChunkJoiner::put_carry_in_front(Chunk& chunk, Section& section) {
  section.offset -= carry_.size();
  if (carry_.size() <= section.begin) {
    section.begin -= carry_.size();
    std::copy(carry_.begin(), carry_.end(), chunk.bytes.data() + section.begin);
  } else {
    carry_.append(chunk.text_of(section));
    std::swap(carry_, chunk.bytes);
    section.begin = 0;
    section.end = chunk.bytes.size();
  }
  carry_.clear();
}

// Returns what ends a record, or nothing while that is not known.
std::string_view ChunkJoiner::prepare_records(std::span<char> text, const Section& section) {
  if (!is_array_) is_array_ = starts_json_array({text.data(), text.size()});
  if (!is_array_.value_or(false)) return is_array_ || section.ends_file ? "\n" : "";
  array_.mark(text, searched_);
  if (section.ends_file && !array_.is_closed()) {
    fail("{}: the JSON array is not closed; fetch or make the file again",
         corpus_.files()[section.file].name);
  }
  return JsonArrayMarker::kRecordEnd;
}

// A cut in the document that is open at the end of a chunk, or 0. The tokenizer is shown only what is sure to
// belong to the document: no start of a delimiter, no CR before an LF, nothing that --strip may remove.
std::size_t ChunkJoiner::cut_inside(std::string_view document, std::size_t searched,
                                    const Section& section) const {
  const InputOptions& options = corpus_.options();
  const std::size_t unsure = section.delimiter.size();
  if (document.size() <= unsure) return 0;
  std::size_t start = searched - std::min(searched, kCutContext + unsure);
  while (start != 0 && start < searched && utf8::is_continuation(document[start])) ++start;
  start = std::min(start, document.size() - unsure);

  std::string_view window =
      without_last_wide_character(document.substr(start, document.size() - unsure - start));
  if (options.strip) window = strip_right(in_document_ ? window : strip_left(window));
  if (window.empty()) return 0;
  std::size_t cut = tokenizer_->last_cut(window);
  if (options.invalid_utf8 == InvalidUtf8::replace) {
    // The tokenizer will see other bytes than these wherever they are invalid.
    const auto is_clean = [&](std::size_t at) {
      return at < window.size() && utf8::decode_before(window, at).valid() &&
             utf8::decode(window, at).valid();
    };
    while (cut != 0 && !is_clean(cut)) cut = tokenizer_->last_cut(window.substr(0, cut - 1));
  }
  return cut == 0 ? 0 : window.data() - document.data() + cut;
}

}  // namespace tessera
