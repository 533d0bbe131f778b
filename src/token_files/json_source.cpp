// JSON records of ids, on lines or in one array. Nearly all of such a record is lists of numbers. They are
// read here, and the rest goes to the parser of records, with each of those lists replaced by its number:
// {"input_ids":[0],"labels":[1]}. Most records are then the same as the one before, and need no parsing.
#include <algorithm>
#include <bit>
#include <charconv>

#include "base/decimal.h"
#include "base/error.h"
#include "base/json_nesting.h"
#include "base/parse_number.h"
#include "base/utf8.h"
#include "records/documents.h"
#include "records/json/json_framing.h"
#include "token_files/row_source.h"

namespace tessera {
namespace {

const char* skip_json_space(const char* at) {
  while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
  return at;
}

// A bit for each comma among 64 bytes.
std::uint64_t commas_at(const char* block) {
  std::uint64_t commas = 0;
  for (int i = 0; i < 64; i += 8) {
    const std::uint64_t word = load_digits(block + i) ^ (',' ^ '0') * kEveryByte;
    const std::uint64_t zeros = ~(((word & 0x7F * kEveryByte) + 0x7F * kEveryByte) | word) >> 7 & kEveryByte;
    commas |= zeros * 0x0102040810204080 >> 56 << i;
  }
  return commas;
}

bool read_negative_or_odd_number(const char* at, const char* end, std::int64_t& number) {
  if (const auto value = *at == '-' ? read_short_decimal(at + 1, end - at - 1) : std::nullopt) {
    number = -std::int64_t{*value};
    return true;
  }
  const auto [stop, problem] = std::from_chars(std::min(skip_json_space(at), end), end, number);
  return problem == std::errc() && skip_json_space(stop) == end;
}

[[gnu::always_inline]] inline bool read_whole_number(const char* at, const char* end, std::int64_t& number) {
  at += *at == ' ';
  const std::optional<std::uint32_t> value = read_short_decimal(at, end - at);
  if (!value) [[unlikely]]
    return read_negative_or_odd_number(at, end, number);
  number = *value;
  return true;
}

// Appends the numbers of "1, 2, 3". Returns false if it is anything else. A comma or a bracket follows it.
bool append_whole_numbers(std::string_view text, Buffer<std::int64_t>& numbers) {
  const char* const end = text.data() + text.size();
  const char* at = text.data();
  if (skip_json_space(at) == end) return true;
  std::int64_t* out = numbers.room(text.size() / 2 + 1);
  // The commas are found first, so that no number has to wait for the length of the one before it.
  for (const char* block = at; block < end; block += 64) {
    std::uint64_t commas = commas_at(block);
    if (end - block < 64) commas &= (1ULL << (end - block)) - 1;
    for (; commas != 0; commas &= commas - 1) {
      const char* const comma = block + std::countr_zero(commas);
      if (!read_whole_number(at, comma, *out++)) return false;
      at = comma + 1;
    }
  }
  if (!read_whole_number(at, end, *out++)) return false;
  numbers.set_end(out);
  return true;
}

// A list of records, with its own brackets and commas overwritten.
class MarkedRecords final : public FilterStream {
 public:
  MarkedRecords(Stream source, JsonFraming framing)
      : FilterStream(std::move(source)), framing_(std::move(framing)) {}

 private:
  std::size_t produce(std::span<char> into) override {
    const std::size_t count = source_->read_some(into);
    with_place(name(), [&] { framing_.mark_records(into.first(count), count == 0); });
    return count;
  }

  JsonFraming framing_;
};

class JsonSource final : public RowSource {
 public:
  JsonSource(Stream stream, const ReadSetup& setup) : RowSource(std::move(stream), setup) {
    follow_framing();
    for (const auto& [name, member] : kTokenRowFields) names_.emplace_back(name);
    names_.emplace_back("ids");
    names_.insert(names_.end(), setup.options.keep.begin(), setup.options.keep.end());
  }

  bool stalls(Deadline deadline) override {
    return !has_rows_left() && stream_->buffered().find_first_not_of(kJsonSpace) == kNone &&
           stream_->stalls(deadline);
  }

 private:
  static constexpr std::size_t kNone = std::string_view::npos;

  // As `encode` writes a document of any length. From this size on it is read in parts.
  static constexpr std::string_view kOwnStart = R"({"ids":[)";
  static constexpr std::size_t kMaxHeldList = 4 << 20;

  void follow_framing() {
    static const std::string kIdNames[] = {"input_ids", "ids"};
    JsonFraming framing(kIdNames);
    const auto decide = [&](bool ends_file) {
      return with_place(stream_->name(), [&] { return framing.decide(stream_->buffered(), ends_file); });
    };
    while (decide(false) == JsonFraming::Kind::unknown && stream_->fill()) continue;
    is_list_ = decide(true) == JsonFraming::Kind::list;
    if (is_list_) stream_ = std::make_unique<MarkedRecords>(std::move(stream_), std::move(framing));
  }

  bool next_record(Cells& cells, std::span<Cell> kept) override {
    numbers_.clear();
    if (!goes_on_ && !find_next_record()) return false;
    const std::size_t size = goes_on_ ? 0 : scan_record();
    if (goes_on_) {
      read_part_of_long_record();
      cells[0].numbers = numbers_;
      return true;
    }
    if (outline_ != PaddedText(parsed_outline_)) parse_outline();
    const JsonValue& ids = values_[values_[0].type == JsonValue::Type::list ? 0 : kCells];
    if (ids.type != JsonValue::Type::list) {
      reject_record(R"(the record has no list named "ids" or "input_ids")",
                    values_[0].type == JsonValue::Type::object
                        ? R"(from pandas, save it with orient="records")"
                        : "rename that field, or encode the text first");
    }
    for (std::size_t i = 0; i < kCells; ++i) cells[i] = cell_of(i == 0 ? ids : values_[i]);
    for (std::size_t i = 0; i < kept.size(); ++i) kept[i] = cell_of(values_[kCells + 1 + i]);
    stream_->skip(size);
    return true;
  }

  std::string place() const override { return fmt::format("{}: line {}", stream_->name(), line_); }

  // Passes over what stands between records. Returns false at the end.
  bool find_next_record() {
    line_ += std::exchange(lines_of_record_, 0);
    for (bool is_separated = !is_list_; !stream_->buffered().empty() || stream_->fill(); stream_->skip(1)) {
      const char c = stream_->buffered().front();
      if (c == '{' && is_separated) return true;
      line_ += c == '\n';
      if (is_list_ && c == JsonFraming::kRecordEnd[0]) {
        is_separated = true;
      } else if (c == '\xEF' && stream_->starts_with(utf8::kByteOrderMark)) {
        stream_->skip(2);  // of a file that was joined to another with cat
      } else if (kJsonSpace.find(c) == kNone) {
        reject_broken();
      }
    }
    return false;
  }

  // Makes the outline of the record with which the stream's buffer begins, and returns the record's size.
  std::size_t scan_record() {
    outline_.clear();
    list_ends_.assign(1, 0);
    JsonScanner scanner;
    std::size_t copied = 0;
    std::size_t at = 0;
    do {
      const std::size_t mark = scanner.next(stream_->buffered(), at);
      at = mark == kNone ? stream_->buffered().size() : mark + 1;
      if (mark == kNone) read_more();
      if (mark == kNone || stream_->buffered()[mark] != '[' || scanner.level() != 2) continue;
      const std::size_t end = find_end_of_list(at);
      if (goes_on_) return 0;
      if (!append_whole_numbers(stream_->buffered().substr(at, end - at), numbers_)) continue;
      outline_.append(stream_->buffered().substr(copied, at - copied)) +=
          std::to_string(list_ends_.size() - 1);
      list_ends_.push_back(numbers_.size());
      copied = at = end;
    } while (scanner.is_inside());
    outline_ += stream_->buffered().substr(copied, at - copied);
    const std::string_view record = stream_->buffered().substr(0, at);
    for (std::size_t i = 0; (i = record.find('\n', i)) != kNone; ++i) ++lines_of_record_;
    return at;
  }

  std::size_t find_end_of_list(std::size_t start) {
    for (std::size_t searched = start;; read_more()) {
      if (const std::size_t end = stream_->buffered().find(']', searched); end != kNone) return end;
      searched = stream_->buffered().size();
      goes_on_ =
          start == kOwnStart.size() && searched > kMaxHeldList && stream_->buffered().starts_with(kOwnStart);
      if (!goes_on_) continue;
      stream_->skip(start);
      return kNone;
    }
  }

  void read_more() {
    if (stream_->buffered().size() > kMaxWholeBytes) {
      reject_record(fmt::format("the record is broken, or over the limit of {} MiB", kMaxWholeBytes >> 20),
                    "fix it, or split it");
    }
    if (!stream_->fill()) reject_broken();
  }

  void parse_outline() {
    parsed_outline_.clear();
    parsed_outline_.append(outline_);
    values_ = parser_.find(parsed_outline_, names_);
  }

  Cell cell_of(const JsonValue& value) const {
    if (value.type == JsonValue::Type::absent) return {};
    if (value.type != JsonValue::Type::list) return {.json = value.token};
    const std::size_t list =
        parse_number<std::size_t>(value.token.substr(1, value.token.size() - 2)).value_or(kNone);
    // Only the record's own fields were replaced, and not "a.b".
    if (list >= list_ends_.size() - 1 || is_inner(value)) return {.json = value.token};
    return {std::span(numbers_).subspan(list_ends_[list], list_ends_[list + 1] - list_ends_[list])};
  }

  bool is_inner(const JsonValue& value) const { return names_[&value - values_.data()].find('.') != kNone; }

  void read_part_of_long_record() {
    constexpr std::size_t kPart = 64 << 10;
    const std::string_view text = stream_->peek(kPart).substr(0, kPart);
    const std::size_t end = text.find(']');
    goes_on_ = end == kNone;
    const std::size_t size = goes_on_ ? text.rfind(',') : end;
    if (size == kNone || !append_whole_numbers(text.substr(0, size), numbers_) || numbers_.empty())
      reject_broken();
    stream_->skip(size + 1);
    if (goes_on_) return;

    // Fields that could change the meaning of the ids would come too late.
    constexpr std::string_view kOffsets = R"(,"offsets":)";
    if (stream_->starts_with(kOffsets)) {
      stream_->skip(kOffsets.size());
      for (bool is_done = false; !is_done && !stream_->peek(1).empty();) {
        const std::string_view rest = stream_->buffered();
        is_done = rest.find('}') != kNone;
        stream_->skip(std::min(rest.find('}'), rest.size()));
      }
    }
    if (stream_->starts_with(",")) {
      reject_record(
          fmt::format(R"(a list "ids" of over {} MiB has other fields after it)", kMaxHeldList >> 20),
          R"(name it "input_ids")");
    }
    if (!stream_->starts_with("}")) reject_broken();
    stream_->skip(1);
  }

  [[noreturn]] static void reject_broken() {
    reject_record("broken JSON", R"(each line must be a record such as {"ids":[1,2,3]})");
  }

  std::vector<std::string> names_ = {"input_ids"};  // as in Cells, then "ids", then the kept fields
  JsonRecordParser parser_;
  std::string outline_;
  Buffer<char> parsed_outline_;
  std::span<const JsonValue> values_;  // of that
  Buffer<std::int64_t> numbers_;
  std::vector<std::size_t> list_ends_;  // in `numbers_`, after a first 0

  bool is_list_ = false;
  std::uint64_t line_ = 1;
  std::uint64_t lines_of_record_ = 0;
};

}  // namespace

Source read_id_records(Stream stream, const ReadSetup& setup) {
  return std::make_unique<JsonSource>(std::move(stream), setup);
}

}  // namespace tessera
