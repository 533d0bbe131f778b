#include "records/json/json_record.h"

#include <simdjson.h>

#include <algorithm>

#include "base/json_nesting.h"
#include "base/json_writer.h"
#include "records/json/json_string.h"
#include "records/text/clean_text.h"

namespace tessera {
namespace {

namespace ondemand = simdjson::ondemand;
using Type = JsonValue::Type;

constexpr int kMaxDepth = 500;
static_assert(kMaxDepth < simdjson::DEFAULT_MAX_DEPTH, "On-Demand trusts its caller to stop in time");
static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

void check(simdjson::error_code error) {
  if (error == simdjson::SUCCESS) [[likely]]
    return;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::UNCLOSED_STRING) reject_record("broken JSON: a string is not closed");
  if (error == simdjson::UNESCAPED_CHARS)
    reject_record("broken JSON: a string holds a raw control character");
  reject_record("broken JSON: a brace, bracket, comma, colon or quote is missing or out of place");
}

template <class T>
T checked(simdjson::simdjson_result<T>&& result) {
  T value;
  check(std::move(result).get(value));
  return value;
}

bool is_number(std::string_view token) {
  const auto take = [&](std::string_view any_of) {
    const bool found = !token.empty() && any_of.find(token.front()) != std::string_view::npos;
    token.remove_prefix(found);
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t size = token.size();
    while (!token.empty() && token.front() >= '0' && token.front() <= '9') token.remove_prefix(1);
    return token.size() != size;
  };
  take("-");
  if (token == "NaN" || token == "Infinity") return true;
  if (!take_digits() || (take(".") && !take_digits())) return false;
  return take("eE") ? (take("+-"), take_digits() && token.empty()) : token.empty();
}

std::string_view without_space(std::string_view token) {
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  while (!token.empty() && static_cast<unsigned char>(token.front()) <= ' ') token.remove_prefix(1);
  return token;
}

// Past the end of a list of whole numbers at the start of `text`, or 0 if something else is there.
std::size_t integer_list_size(std::string_view text) {
  const auto is_digit = [&](std::size_t at) {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
  };
  for (std::size_t at = 1; at < text.size(); ++at) {
    at += text[at] == ' ';
    at += at < text.size() && text[at] == '-';
    if (!is_digit(at)) return 0;
    while (is_digit(at)) ++at;
    if (at == text.size() || text[at] != ',') return text.substr(at).starts_with(']') ? at + 1 : 0;
  }
  return 0;
}

// Whether these fields, as listed_names() gives them, are those of a whole table as pandas saves it by
// default, or by index, or split.
bool are_fields_of_a_frame(std::string_view listed) {
  return listed.substr(0, listed.find(',')).ends_with(".0\"") || listed.starts_with("\"0.") ||
         listed == R"("columns", "index", "data")";
}

char* unescape_content(std::string_view content, char* out) {
  static const UnescapeKernel kernel = unescape_json_kernel(cpu_level());
  return kernel(PaddedText::assume(content), out);
}

std::string_view name_of(Type type) {
  constexpr std::string_view kNames[] = {"absent",   "null",   "a boolean", "a number",
                                         "a string", "a list", "an object"};
  return kNames[static_cast<int>(type)];
}

}  // namespace

void reject_record(std::string_view cause, std::string_view remedy) {
  throw BadRecord(fmt::format("{}; {}", cause, remedy));
}

JsonValue JsonValue::of(std::string_view token) {
  if (token.starts_with('"')) return {Type::string, token};
  if (token.starts_with('{')) return {Type::object, token};
  if (token.starts_with('[')) return {Type::list, token};
  if (token == "null") return {Type::null, token};
  if (token == "true" || token == "false") return {Type::boolean, token};
  if (!is_number(token)) reject_record(fmt::format("broken JSON: {} is not a value", token.substr(0, 40)));
  return {Type::number, token};
}

void JsonValue::require(Type wanted, std::string_view field, std::string_view remedy) const {
  if (type == wanted) [[likely]]
    return;
  constexpr std::string_view kSaveRecords =
      "if pandas wrote the file, save it with to_json(orient=\"records\")";
  if (type != Type::absent) {
    const std::string cause = fmt::format("\"{}\" holds {}, not {}", field, name_of(type), name_of(wanted));
    if (type != Type::object) reject_record(cause);
    reject_record(cause, fmt::format("{}; otherwise name a field inside it with {}", kSaveRecords,
                                     setting("field", std::string(field) + ".NAME")));
  }
  // Listed only now, since a field may be absent from every record without harm.
  const std::string listed =
      token.starts_with('{') ? JsonRecordParser().list_fields(PaddedText::assume(token)) : std::string(token);
  if (are_fields_of_a_frame(listed)) remedy = kSaveRecords;
  std::string advice =
      remedy.empty() ? "name the text's field with " + setting("field") : std::string(remedy);
  if (field == "text" && listed.find("\"input_ids\"") != std::string::npos)
    advice = fmt::format("it holds token ids, so give it to `dump` or `eval` with {}, or {}", setting("ids"),
                         advice);
  reject_record(fmt::format("no field \"{}\" (the record has {})", field, listed), advice);
}

char* JsonValue::unescape(char* out) const {
  char* end = unescape_content(token.substr(1, token.size() - 2), out);
  if (end == nullptr) reject_record("broken JSON: a string has a malformed escape");
  return end;
}

void JsonValue::append_string(Buffer<char>& out, std::string_view text) {
  Buffer<char> valid;
  append_json_string(out, is_utf8(text) ? text : append_valid_utf8(valid, text));
}

void JsonValue::append_to(Buffer<char>& out) const {
  if (type == Type::list || type == Type::object) {
    out.push_back(token.front());
    const std::vector<std::string_view> parts = split_json(token);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (i != 0) out.push_back(type == Type::object && i % 2 == 1 ? ':' : ',');
      of(parts[i]).append_to(out);
    }
    out.push_back(token.back());
  } else if (type == Type::string &&
             std::ranges::any_of(token, [](unsigned char c) { return c == '\\' || c > '~'; })) {
    Buffer<char> text(token.size());
    append_string(out, {text.data(), unescape(text.data())});
  } else {
    const bool is_null = type == Type::absent || token.ends_with("NaN") || token.ends_with("Infinity");
    out.append(is_null ? "null" : token);
  }
}

std::vector<std::string_view> split_json(std::string_view json, std::size_t max) {
  std::vector<std::string_view> parts;
  JsonScanner scanner;
  std::size_t start = scanner.next(json, 0) + 1;
  for (std::size_t at = start; parts.size() < max && (at = scanner.next(json, at)) != json.npos; ++at) {
    if (scanner.level() != 1) continue;
    const std::string_view part = without_space(json.substr(start, at - start));
    if (!part.empty() || scanner.is_inside()) parts.push_back(part);
    start = at + 1;
    if (!scanner.is_inside()) break;
  }
  if (parts.size() < max && (scanner.is_inside() || start != json.size())) parts.clear();
  return parts;
}

std::string listed_names(std::span<const std::string> names) {
  constexpr std::size_t kMaxListed = 20;
  std::string list = names.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(names.size(), kMaxListed); ++i)
    list += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", names[i].substr(0, 60));
  return names.size() > kMaxListed ? fmt::format("{} and {} more", list, names.size() - kMaxListed) : list;
}

// simdjson's On-Demand interface checks only what is visited, so this visits everything. It reads scalars and
// strings itself, as simdjson refuses NaN and lone surrogates.
class alignas(128) JsonRecordParser::Walker {
 public:
  // Calls found(path, value) for each field that is in no list. A record that is known to be sound is much
  // quicker without `checks_lists`, but then a list's token is only its bracket.
  template <class Found>
  void walk(PaddedText record, bool checks_lists, Found found) {
    checks_lists_ = checks_lists;
    if (record.size() < 4 && without_space(record) == "{")
      reject_record("broken JSON: a record goes on past its line", "put each on one line with `jq -c .`");
    ondemand::document document = start(record);
    ondemand::object object;
    const simdjson::error_code error = document.get_object().get(object);
    if (error == simdjson::INCORRECT_TYPE) {
      reject_record("the record is not a JSON object",
                    fmt::format("for plain text use {}; otherwise fix the record", setting("lines")));
    }
    check(error);
    path_.clear();
    visit_object(object, 1, &found);
    if (document.current_location().error() == simdjson::SUCCESS)
      reject_record("broken JSON: more follows the record",
                    "put each on a line that ends with LF, as `jq -c .` does");
  }

  bool was_utf8 = true;
  std::vector<JsonValue> values;

 private:
  // simdjson wants UTF-8, so where a record is not, it gets a copy with the other bytes masked.
  ondemand::document start(PaddedText record) {
    record_ = record;
    parsed_ = record.data();
    ondemand::document document;
    simdjson::error_code error =
        parser_.iterate(parsed_, record.size(), record.size() + kPadding).get(document);
    was_utf8 = error != simdjson::UTF8_ERROR;
    if (!was_utf8) {
      masked_.resize(record.size());
      std::transform(record.begin(), record.end(), masked_.begin(),
                     [](char c) { return c & 0x80 ? '?' : c; });
      parsed_ = masked_.data();
      error = parser_.iterate(parsed_, record.size(), record.size() + kPadding).get(document);
    }
    check(error);
    return document;
  }

  void append_key(const char* parsed) {
    const PaddedText rest = record_.substr(parsed - parsed_);
    std::size_t size = 0;
    bool has_escapes = false;
    for (; rest[size] != '"'; ++size) {
      if (rest[size] == '\\') has_escapes = true, ++size;
    }
    if (!has_escapes) return path_.append(rest.substr(0, size));
    char* end = unescape_content(rest.substr(0, size), path_.room(size));
    if (end == nullptr) reject_record("broken JSON: a field's name has a malformed escape");
    path_.set_end(end);
  }

  template <class Found>
  void visit_object(ondemand::object& object, int depth, Found* found) {
    const std::size_t outer = path_.size();
    for (auto member : object) {
      if (depth > 1) path_.push_back('.');
      append_key(checked(member.key()).raw());
      const JsonValue value = visit(checked(member.value()), depth, found);
      if (found != nullptr) (*found)(std::string_view(path_.data(), path_.size()), value);
      path_.resize(outer);
    }
  }

  template <class Found>
  JsonValue visit(ondemand::value value, int depth, Found* found) {
    const std::string_view first = value.raw_json_token();
    const auto up_to = [&](const char* end) {
      return without_space(record_.substr(first.data() - parsed_, end - first.data()));
    };
    const JsonValue result = JsonValue::of(up_to(first.data() + first.size()));
    // Left unread, a string would be taken for a key if a colon follows.
    if (result.type == Type::string) checked(value.get_raw_json_string());
    if (result.type != Type::object && (result.type != Type::list || !checks_lists_)) return result;

    if (depth == kMaxDepth)
      reject_record(fmt::format("the record nests deeper than the limit of {}", kMaxDepth));
    if (result.type == Type::list) {
      const std::string_view rest = record_.substr(first.data() - parsed_);
      if (const std::size_t size = integer_list_size(rest)) return {Type::list, rest.substr(0, size)};
    }
    if (result.type == Type::object) {
      ondemand::object object = checked(value.get_object());
      visit_object(object, depth + 1, found);
    } else {
      for (auto element : checked(value.get_array()))
        visit<Found>(checked(simdjson::simdjson_result<ondemand::value>(element)), depth + 1, nullptr);
    }
    return {result.type, up_to(checked(value.current_location()))};
  }

  ondemand::parser parser_;
  PaddedText record_;
  const char* parsed_ = nullptr;
  bool checks_lists_ = true;
  Buffer<char> masked_;
  Buffer<char> path_;
};

JsonRecordParser::JsonRecordParser() : walker_(std::make_unique<Walker>()) {}
JsonRecordParser::~JsonRecordParser() = default;

std::span<JsonValue> JsonRecordParser::find(PaddedText record, std::span<const std::string> fields) {
  std::vector<JsonValue>& values = walker_->values;
  values.assign(fields.size(), {});
  walker_->walk(record, true, [&](std::string_view path, const JsonValue& value) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (path == fields[i]) values[i] = value;
    }
  });
  return values;
}

bool JsonRecordParser::was_utf8() const { return walker_->was_utf8; }

std::string JsonRecordParser::list_fields(PaddedText record) {
  std::vector<std::string> names;
  walker_->walk(record, false, [&](std::string_view path, const JsonValue& value) {
    if (value.type != Type::object) names.emplace_back(path.substr(0, 60));
  });
  return listed_names(names);
}

}  // namespace tessera
