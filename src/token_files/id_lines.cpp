// The text format `ids`. A line may be longer than memory, so it is not read a line at a time.
#include <algorithm>

#include "base/decimal.h"
#include "base/error.h"
#include "streams/unpack.h"
#include "token_files/id_list.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

using Kind = IdSymbol::Kind;

// A document is a line of ids, or else each innermost list or tuple, which may go on over several lines.
class IdLines final : public TokenSource {
 public:
  IdLines(Stream stream, const IdFilter& filter, std::string bin_setting)
      : TokenSource(std::move(stream)), filter_(filter), bin_setting_(std::move(bin_setting)) {}

  bool stalls(Deadline deadline) override { return window_.empty() && stream_->stalls(deadline); }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (window_.empty() && !refill()) {
      if (lists_ != 0 || calls_ != 0)
        fail("{}: line {}: a bracket is not closed; check the file", stream_->name(), first_line_);
      return std::exchange(has_begun_, false) && !has_rows_ ? Stop::document_end : Stop::file_end;
    }
    for (const std::size_t size = ids.size() + most;;) {
      const std::size_t before = ids.size();
      const Kind kind = with_tuples_as_lists(read_ids(ids, size));
      has_ids_ |= ids.size() != before;
      if (has_ids_ && (kind == Kind::open_list || (has_rows_ && !in_innermost_)))
        fail("{}: ids stand beside lists of ids; give one or the other", place());
      has_begun_ |= has_ids_ || kind != Kind::end;
      if (kind == Kind::end) return Stop::in_document;
      if (kind == Kind::bad) fail("{}: \"{}\" is not a token id; {}", place(), next_word(), advice());
      if (!ends_document(kind)) continue;
      has_ids_ = false;
      return Stop::document_end;
    }
  }

 private:
  // Moves the window on, to text that does not end within a word. Returns false at the end.
  bool refill() {
    constexpr std::size_t kLongestWord = 4096;
    stream_->skip(std::exchange(shown_, 0));
    while (shown_ == 0) {
      // A CR at the very end waits, as an LF may follow.
      const std::string_view text = stream_->buffered();
      const std::size_t last = text.substr(0, text.find_last_not_of('\r') + 1).find_last_of(" \t\r\n,[]()");
      if (last != std::string_view::npos) {
        shown_ = last + 1;
      } else if (text.size() > kLongestWord || !stream_->fill()) {
        shown_ = stream_->buffered().size();
        break;
      }
    }
    window_ = stream_->buffered().substr(0, shown_);
    return shown_ != 0;
  }

  // Appends ids until `ids` has `size`, and returns the first symbol that is no id: `end` if it is full or
  // the window is used up.
  IdSymbol read_ids(Buffer<TokenId>& ids, std::size_t size) {
    while (true) {
      read_plain_ids(ids, size);
      if (ids.size() == size) return {Kind::end};
      const IdSymbol symbol = take_id_symbol(window_);
      if (symbol.kind != Kind::id) return symbol;
      if (!filter_.allows(symbol.id)) throw UnknownId{place(), std::to_string(symbol.id)};
      ids.push_back(static_cast<TokenId>(symbol.id));
    }
  }

  std::string place() const { return fmt::format("{}: line {}", stream_->name(), line_); }

  std::string_view next_word() const {
    return window_.substr(0, std::min<std::size_t>(20, window_.find_first_of(" \t\r\n,]")));
  }

  // The usual case: short ids, each with a space or a comma after it.
  void read_plain_ids(Buffer<TokenId>& ids, std::size_t size) {
    const char* at = window_.data();
    const char* const end = at + window_.size();
    const std::size_t most = std::min(size - ids.size(), window_.size());
    TokenId* out = ids.room(most);
    for (const TokenId* const full = out + most; out != full && at < end;) {
      const auto [id, digits] = read_short_decimal(at);
      const char after = at[digits];
      if (digits == 0 || at + digits >= end || (after != ' ' && after != ',') || id >= filter_.first_gap())
        break;
      *out++ = id;
      at += digits + 1;
    }
    ids.set_end(out);
    window_ = {at, end};
  }

  std::string advice() const {
    const std::string_view word = next_word();
    if (word == "...") return "print the whole list, as with .tolist()";
    if (std::ranges::any_of(word, [](char c) { return c < ' ' || c > '~'; }))
      return "if the file holds bare binary ids, name it .bin or give " + bin_setting_;
    return word.find_first_of("0123456789") <= 1 ? "give whole numbers"
                                                 : "give only ids, or encode the text first";
  }

  Kind with_tuples_as_lists(const IdSymbol& symbol) {
    if (symbol.kind == Kind::open_call) {
      tuples_ = tuples_ << 1 | symbol.is_tuple;
      return symbol.is_tuple ? Kind::open_list : Kind::open_call;
    }
    if (symbol.kind != Kind::close_call) return symbol.kind;
    return std::exchange(tuples_, tuples_ >> 1) % 2 == 1 ? Kind::close_list : Kind::close_call;
  }

  bool ends_document(Kind kind) {
    lists_ += (kind == Kind::open_list) - (kind == Kind::close_list);
    calls_ += (kind == Kind::open_call) - (kind == Kind::close_call);
    if (lists_ < 0 || calls_ < 0) fail("{}: a bracket closes that was not opened; check the file", place());
    if (kind == Kind::open_list) in_innermost_ = true;
    if (kind == Kind::close_list && std::exchange(in_innermost_, false)) return has_rows_ = true;
    if (kind != Kind::line_end) return false;
    ++line_;
    if (lists_ != 0 || calls_ != 0) return false;
    first_line_ = line_;
    has_begun_ = false;
    return !std::exchange(has_rows_, false);
  }

  const IdFilter& filter_;
  std::string bin_setting_;
  std::string_view window_;
  std::size_t shown_ = 0;
  std::uint64_t line_ = 1;
  std::uint64_t tuples_ = 0;  // a bit for each open parenthesis, the innermost lowest
  std::int64_t lists_ = 0;
  std::int64_t calls_ = 0;
  std::uint64_t first_line_ = 1;
  bool in_innermost_ = false;
  bool has_ids_ = false;    // of the open document
  bool has_begun_ = false;  // this and the next are of the line
  bool has_rows_ = false;
};

// pandas writes a header of column numbers and a column of row numbers, and both would pass for ids.
void refuse_numbered_table(ByteStream& stream) {
  const std::string extension = content_extension(stream.name());
  std::string_view text = stream.peek(1);
  std::vector<std::vector<std::int64_t>> rows;
  for (std::size_t end = 0; rows.size() < 3 && (end = text.find('\n')) != text.npos;
       text.remove_prefix(end + 1)) {
    if (!parse_id_list(text.substr(0, end), rows.emplace_back()) || rows.back().empty()) return;
  }
  bool has_header = !rows.empty();
  for (std::size_t i = 0; has_header && i < rows[0].size(); ++i) has_header = std::cmp_equal(rows[0][i], i);
  const bool has_index = rows.size() == 3 && rows[0][0] == 0 && rows[1][0] == 1 && rows[2][0] == 2;
  const bool is_table = extension == ".csv" || extension == ".tsv";
  if (stream.buffered().starts_with(",0") || (is_table && (has_header || has_index)) ||
      (has_header && stream.buffered().starts_with('\t'))) {
    fail(
        "{}: its rows or columns are numbered, and those numbers are no ids; from pandas, save it with "
        "header=False and index=False",
        stream.name());
  }
}

}  // namespace

Source read_id_lines(Stream stream, const ReadSetup& setup) {
  refuse_numbered_table(*stream);
  return std::make_unique<IdLines>(std::move(stream), setup.filter,
                                   setting(setup.options.format_setting, "bin"));
}

}  // namespace tessera
