// The text formats, `ids` and `jsonl`. A line may be longer than memory, so neither reads a line at a time.
#include <algorithm>
#include <cmath>

#include "base/decimal.h"
#include "base/error.h"
#include "base/json_nesting.h"
#include "base/parse_number.h"
#include "token_files/id_list.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

using Kind = IdSymbol::Kind;

class TextSource : public TokenSource {
 public:
  TextSource(Stream stream, const IdFilter& filter) : TokenSource(std::move(stream)), filter_(filter) {}

  bool stalls(Deadline deadline) override { return window_.empty() && stream_->stalls(deadline); }

 protected:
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

  [[noreturn]] void fail_not_an_id(std::string_view advice) const {
    fail("{}: \"{}\" is not a token id; {}", place(), next_word(), advice);
  }

  std::string_view window_;
  std::uint64_t line_ = 1;

 private:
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

  const IdFilter& filter_;
  std::size_t shown_ = 0;
};

// A document is a line of ids, or else each innermost list or tuple, which may go on over several lines.
class IdLines : public TextSource {
 public:
  IdLines(Stream stream, const IdFilter& filter, std::string bin_setting)
      : TextSource(std::move(stream), filter), bin_setting_(std::move(bin_setting)) {}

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
      if (kind == Kind::bad) fail_not_an_id(advice());
      if (!ends_document(kind)) continue;
      has_ids_ = false;
      return Stop::document_end;
    }
  }

 private:
  std::string advice() const {
    const std::string_view word = next_word();
    if (word.starts_with('{'))
      return "if the file is one JSON array, make it a record a line with `jq -c '.[]'`";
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

  std::string bin_setting_;
  std::uint64_t tuples_ = 0;  // a bit for each open parenthesis, the innermost lowest
  std::int64_t lists_ = 0;
  std::int64_t calls_ = 0;
  std::uint64_t first_line_ = 1;
  bool in_innermost_ = false;
  bool has_ids_ = false;    // of the open document
  bool has_begun_ = false;  // this and the next are of the line
  bool has_rows_ = false;
};

// A document is the list under "ids", or under Hugging Face's "input_ids". Other fields are passed over.
// Only `labels` may be wanted too. As they can follow the ids, "input_ids" then wait for the record's end.
class IdRecords : public TextSource {
 public:
  IdRecords(Stream stream, const IdFilter& filter, bool with_labels)
      : TextSource(std::move(stream), filter), with_labels_(with_labels) {}

  bool stalls(Deadline deadline) override { return !is_releasing_ && TextSource::stalls(deadline); }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (is_releasing_) return release(ids, most);
    if (window_.empty() && !refill()) {
      if (scanner_.is_inside()) fail_broken();
      return Stop::file_end;
    }
    if (list_ == List::ids) {
      Buffer<TokenId>& into = is_holding_ ? held_ : ids;
      const Kind kind = read_ids(into, into.size() + most).kind;
      if (kind == Kind::end) return Stop::in_document;
      if (kind == Kind::bad) fail_not_an_id("give whole numbers");
      if (kind != Kind::close_list) fail_broken();
      scanner_.next("]", 0);
      list_ = List::other;
    }
    while (!window_.empty() && list_ != List::ids) {
      const char mark = take_mark();
      if (mark == '\0') continue;
      if (list_ == List::labels) take_label(mark);
      if (mark == '[' && scanner_.level() == 2) begin_list();
      if (mark != ':') name_.clear();
      if (scanner_.is_inside()) continue;
      if (mark != '}') fail_broken();
      return end_record();
    }
    return Stop::in_document;
  }

 private:
  enum class List : std::uint8_t { ids, labels, other };

  void begin_list() {
    const bool is_input = name_ == R"("input_ids")";
    if (with_labels_ && name_ == R"("labels")") list_ = List::labels;
    if (has_ids_ || (!is_input && name_ != R"("ids")")) return;
    list_ = List::ids;
    has_ids_ = true;
    is_holding_ = with_labels_ && is_input;
    set_trained({}, 0);
  }

  // A list of anything but numbers is not a mask.
  void take_label(char mark) {
    const double label = parse_number<double>(name_).value_or(NAN);
    std::isfinite(label) ? flags_.push_back(label != -100) : flags_.clear();
    if (mark != ',' || flags_.empty()) list_ = List::other;
  }

  Stop end_record() {
    if (!std::exchange(has_ids_, false)) {
      fail(
          R"({}: the record has no list named "ids" or "input_ids"; rename that field, or encode the text first)",
          place());
    }
    set_trained(std::exchange(flags_, {}), held_.size());
    is_releasing_ = !held_.empty();
    return is_releasing_ ? Stop::in_document : Stop::document_end;
  }

  Stop release(Buffer<TokenId>& ids, std::size_t most) {
    const std::size_t count = std::min(most, held_.size() - released_);
    ids.append({held_.data() + released_, count});
    if ((released_ += count) != held_.size()) return Stop::in_document;
    held_.clear();
    released_ = 0;
    is_releasing_ = false;
    return Stop::document_end;
  }

  // Moves past the next bracket, brace, comma or colon and returns it, or 0 if the window has none.
  char take_mark() {
    const bool in_record = scanner_.is_inside();
    const std::size_t at = std::min(scanner_.next(window_, 0), window_.size());
    for (const char c : window_.substr(0, at)) {
      const bool is_space = c == ' ' || c == '\n' || c == '\r' || c == '\t';
      if (in_record ? c == '\n' : !is_space) fail_broken();
      line_ += c == '\n';
      if (!is_space && name_.size() < 16) name_ += c;
    }
    const char mark = at < window_.size() ? window_[at] : '\0';
    if (!in_record && mark != '\0' && mark != '{') fail_broken();
    window_.remove_prefix(at + (mark != '\0'));
    return mark;
  }

  [[noreturn]] void fail_broken() const {
    fail("{}: broken JSON; each line must be a record such as {{\"ids\":[1,2,3]}}", place());
  }

  JsonScanner scanner_;
  std::string name_;  // the text since the last mark: a field's name in its quotes, or a label
  List list_ = List::other;
  bool has_ids_ = false;

  bool with_labels_;
  bool is_holding_ = false;
  bool is_releasing_ = false;
  Buffer<TokenId> held_;
  std::size_t released_ = 0;
  std::vector<std::uint8_t> flags_;
};

}  // namespace

std::unique_ptr<TokenSource> read_id_lines(Stream stream, const IdFilter& filter,
                                           const std::string& bin_setting) {
  return std::make_unique<IdLines>(std::move(stream), filter, bin_setting);
}

std::unique_ptr<TokenSource> read_id_records(Stream stream, const IdFilter& filter, bool with_labels) {
  return std::make_unique<IdRecords>(std::move(stream), filter, with_labels);
}

}  // namespace tessera
