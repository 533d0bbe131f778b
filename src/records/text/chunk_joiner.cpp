#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "records/text/chunk.h"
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

ChunkJoiner::ChunkJoiner(const ReaderSetup& setup)
    : setup_(setup), record_fields_(setup.needed_names().begin(), setup.needed_names().end()) {
  if (setup.corpus.options().field) return;
  std::ranges::copy(std::span(setup.record_names).subspan(setup.names.size()),
                    std::back_inserter(record_fields_));
}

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

bool ChunkJoiner::join_section(Chunk& chunk, Chunk::Section& section) {
  const CorpusFile& file = setup_.corpus.files()[section.file];
  if (section.starts_file) {
    in_text_ = file.begin != 0;
    in_document_ = false;
    searched_ = 0;
    csv_ = nullptr;
    line_end_ = file.begin != 0 || file.end ? "\n" : "";
    framing_ = JsonFraming(record_fields_);
  }
  if (carry_.size() + (section.end - section.begin) > kMaxWholeBytes) {
    fail("{}: byte {}: a {} is over the limit of {} MiB; split it into smaller documents", file.name,
         section.offset - carry_.size(),
         file.layout >= Layout::json ? "record" : "stretch of text that cannot be cut", kMaxWholeBytes >> 20);
  }
  put_carry_in_front(chunk, section);
  const std::string_view text = chunk.text_of(section);
  section.starts_text = !in_text_;
  const std::size_t cut = file.layout == Layout::csv
                              ? cut_rows(text, section)
                              : cut_documents({chunk.bytes.data() + section.begin, text.size()}, section);
  in_text_ |= cut != 0;
  if (section.ends_file) return true;

  // Text that goes on without a cut changes hands instead of being copied, which keeps the time linear.
  if (cut == 0 && section.begin == 0) {
    std::swap(carry_, chunk.bytes);
  } else {
    carry_.append(text.substr(cut));
  }
  section.end = section.begin + cut;
  return cut != 0;
}

// A row can be told only from its start. One that goes on is looked at again when it has doubled, which keeps
// the time linear.
std::size_t ChunkJoiner::cut_rows(std::string_view text, Chunk::Section& section) {
  if (!section.ends_file && text.size() < 2 * searched_) return 0;
  if (!csv_)
    csv_ = CsvRecords::from_start(text, section.ends_file, setup_.corpus.files()[section.file], setup_);
  section.csv = csv_;
  searched_ = text.size();
  if (!csv_ || section.ends_file) return 0;
  const std::size_t start = in_text_ ? 0 : csv_->header_size();
  const std::size_t cut = start + csv_->end_of_rows(text.substr(start));
  searched_ -= cut;
  return cut;
}

std::size_t ChunkJoiner::cut_documents(std::span<char> bytes, Chunk::Section& section) {
  const std::string_view text(bytes.data(), bytes.size());
  const Layout layout = setup_.corpus.files()[section.file].layout;
  section.starts_document = !in_document_;
  section.delimiter = layout == Layout::json    ? prepare_records(bytes, section)
                      : layout == Layout::lines ? find_line_end(text, section)
                                                : setup_.corpus.delimiter(layout);
  const std::size_t searched = std::exchange(searched_, 0);
  if (section.ends_file || (section.delimiter.empty() && layout != Layout::whole)) return 0;

  std::size_t cut = end_of_last_delimiter(text, section.delimiter, searched);
  if (cut != 0) in_document_ = false;
  if (setup_.request.last_cut && layout != Layout::json &&
      (cut == 0 || text.size() - cut >= kMinWorthCutting)) {
    const std::size_t inside =
        cut_inside(text.substr(cut), cut == 0 ? searched : 0, section.delimiter.size());
    in_document_ |= inside != 0;
    cut += inside;
  }
  searched_ = text.size() - cut;
  return cut;
}

void ChunkJoiner::put_carry_in_front(Chunk& chunk, Chunk::Section& section) {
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

// This and the next return what ends a document, or nothing while that is not known. Only JSON lines are
// divided among shards.
std::string_view ChunkJoiner::prepare_records(std::span<char> bytes, const Chunk::Section& section) {
  using Kind = JsonFraming::Kind;
  const CorpusFile& file = setup_.corpus.files()[section.file];
  const std::string_view text(bytes.data(), bytes.size());
  const Kind kind = file.begin != 0 || file.end ? Kind::lines : with_place(file.name, [&] {
    const Kind found = framing_.decide(text, section.ends_file);
    if (found == Kind::list) framing_.mark_records(bytes.subspan(searched_), section.ends_file);
    return found;
  });
  if (kind == Kind::unknown) return "";
  return kind == Kind::lines ? find_line_end(text, section) : JsonFraming::kRecordEnd;
}

// Lines end with LF, or in a file that has none, with CR.
std::string_view ChunkJoiner::find_line_end(std::string_view text, const Chunk::Section& section) {
  constexpr std::size_t kMaxLookAhead = 1 << 20;
  if (line_end_.empty()) {
    const bool has_lf = text.substr(0, kMaxLookAhead + 1).find('\n') != text.npos;
    if (!has_lf && !section.ends_file && text.size() <= kMaxLookAhead) return "";
    line_end_ = has_lf || text.substr(0, kMaxLookAhead).find('\r') == text.npos ? "\n" : "\r";
  }
  if (const std::size_t lf = line_end_ == "\r" ? text.find('\n', searched_) : text.npos; lf != text.npos) {
    fail(
        "{}: byte {}: this line ends with LF, and those before it with CR; say which counts, with {} or "
        "$'\\n'",
        setup_.corpus.files()[section.file].name, section.offset + lf, setting("separator", "$'\\r'"));
  }
  return line_end_;
}

// A cut in the document that is open at the end of a chunk, or 0. The tokenizer is shown only what is sure to
// belong to the document: no start of a delimiter, no CR before an LF, nothing that stripping may remove.
std::size_t ChunkJoiner::cut_inside(std::string_view document, std::size_t searched,
                                    std::size_t unsure) const {
  const InputOptions& options = setup_.corpus.options();
  if (document.size() <= unsure) return 0;
  std::size_t start = searched - std::min(searched, kCutContext + unsure);
  while (start != 0 && start < searched && utf8::is_continuation(document[start])) ++start;
  start = std::min(start, document.size() - unsure);

  std::string_view window =
      without_last_wide_character(document.substr(start, document.size() - unsure - start));
  if (options.strip) window = strip_right(in_document_ ? window : strip_left(window));
  if (window.empty()) return 0;
  std::size_t cut = setup_.request.last_cut(window);
  if (options.invalid_utf8 == InvalidUtf8::replace) {
    // The tokenizer will see other bytes than these wherever they are invalid.
    const auto is_clean = [&](std::size_t at) {
      return at < window.size() && utf8::decode_before(window, at).valid() &&
             utf8::decode(window, at).valid();
    };
    while (cut != 0 && !is_clean(cut)) cut = setup_.request.last_cut(window.substr(0, cut - 1));
  }
  return cut == 0 ? 0 : window.data() - document.data() + cut;
}

}  // namespace tessera
