#include "chat/json_values.h"

#include <simdjson.h>

#include <algorithm>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/parse_number.h"

namespace tessera::chat {

using jinja::Entry;
using jinja::Value;

class JsonReader::Walker {
 public:
  std::string_view problem;

  std::optional<Value> read(std::string_view json, jinja::Arena& arena) {
    arena_ = &arena;
    items_.clear();
    entries_.clear();
    // Inside a list, a string or a number is read as any other value.
    text_.assign("[").append(json).append("]");
    text_.reserve(text_.size() + simdjson::SIMDJSON_PADDING);
    try {
      simdjson::ondemand::document document = parser_.iterate(text_.data(), text_.size(), text_.capacity());
      const Value all = list(document.get_array(), 0);
      if (all.size() != 1 || document.current_location().error() == simdjson::SUCCESS)
        refuse(simdjson::TAPE_ERROR);
      return all.items()[0];
    } catch (const simdjson::simdjson_error& error) {
      problem = error.error() == simdjson::UTF8_ERROR     ? "is not UTF-8"
                : error.error() == simdjson::STRING_ERROR ? "has a lone surrogate or a malformed escape"
                : error.error() == simdjson::DEPTH_ERROR  ? "nests past the limit of 128 levels"
                                                          : "is not valid JSON";
      return std::nullopt;
    }
  }

 private:
  static constexpr int kMaxDepth = 128;

  [[noreturn]] static void refuse(simdjson::error_code code) { throw simdjson::simdjson_error(code); }

  Value value(simdjson::ondemand::value json, int depth) {
    if (depth > kMaxDepth) refuse(simdjson::DEPTH_ERROR);
    const std::string_view token = json.raw_json_token();
    if (token.starts_with('"')) return Value::string(arena_->copy(std::string_view(json.get_string())));
    if (token.starts_with('{')) return dict(json.get_object(), depth);
    if (token.starts_with('[')) return list(json.get_array(), depth);
    return scalar(token.substr(0, token.find_last_not_of(" \t\r\n") + 1));
  }

  // simdjson has no NaN, and no integers of more than 64 bits.
  Value scalar(std::string_view token) {
    if (token == "null") return Value::none();
    if (token == "true" || token == "false") return Value::boolean(token == "true");
    if (token == "NaN") return Value::real(std::numeric_limits<double>::quiet_NaN());
    const std::string_view digits = token.substr(token.starts_with('-'));
    const std::size_t whole = std::min(digits.find_first_not_of("0123456789"), digits.size());
    if (digits != "Infinity" && (whole == 0 || (whole > 1 && digits[0] == '0') || digits.ends_with('.')))
      refuse(simdjson::NUMBER_ERROR);
    if (const auto integer = parse_number<std::int64_t>(token)) return Value::integer(*integer);
    if (whole == digits.size()) return Value::big_integer(arena_->copy(token));
    const auto real = parse_number<double>(token);
    if (!real) refuse(simdjson::NUMBER_ERROR);
    return Value::real(*real);
  }

  Value list(simdjson::ondemand::array json, int depth) {
    const std::size_t first = items_.size();
    for (auto item : json) items_.push_back(value(item.value(), depth + 1));
    const Value result = Value::list(arena_->copy<Value>(std::span(items_).subspan(first)));
    items_.resize(first);
    return result;
  }

  Value dict(simdjson::ondemand::object json, int depth) {
    const std::size_t first = entries_.size();
    for (auto member : json) {
      const Value key = Value::string(arena_->copy(std::string_view(member.unescaped_key())));
      entries_.push_back({key, value(member.value().value(), depth + 1)});
    }
    const Value result =
        Value::dict(arena_->copy<Entry>(without_repeats(std::span(entries_).subspan(first))));
    entries_.resize(first);
    return result;
  }

  // A key keeps its first place, and takes its last value.
  static std::span<Entry> without_repeats(std::span<Entry> entries) {
    std::unordered_map<std::string_view, std::size_t> places;
    std::size_t count = 0;
    for (const Entry entry : entries) {
      const std::string_view key = entry.key.text();
      std::size_t place = 0;
      if (entries.size() > 32) {
        place = places.try_emplace(key, count).first->second;
      } else {
        while (place < count && entries[place].key.text() != key) ++place;
      }
      entries[place] = entry;
      count += place == count;
    }
    return entries.first(count);
  }

  simdjson::ondemand::parser parser_;
  std::string text_;
  jinja::Arena* arena_ = nullptr;
  std::vector<Value> items_;  // of the lists and dicts that are open
  std::vector<Entry> entries_;
};

JsonReader::JsonReader() : walker_(std::make_unique<Walker>()) {}
JsonReader::~JsonReader() = default;

std::optional<Value> JsonReader::read(std::string_view json, jinja::Arena& arena) {
  return walker_->read(json, arena);
}

std::string_view JsonReader::problem() const { return walker_->problem; }

}  // namespace tessera::chat
