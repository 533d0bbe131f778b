#include "records/json/json_record.h"

#include <simdjson.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/error.h"
#include "records/documents.h"
#include "records/json/json_array.h"
#include "records/json/json_string.h"

namespace tessera {
namespace {

namespace ondemand = simdjson::ondemand;
using Type = JsonValue::Type;

constexpr int kMaxDepth = 500;
static_assert(kMaxDepth < simdjson::DEFAULT_MAX_DEPTH, "On-Demand trusts its caller to stop in time");
static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

[[noreturn]] void reject(std::string_view cause, std::string_view remedy = "fix the record") {
  throw BadRecord(fmt::format("{}; {}, or use --bad-records skip", cause, remedy));
}

void check(simdjson::error_code error) {
  if (error == simdjson::SUCCESS) [[likely]]
    return;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::UNCLOSED_STRING) reject("broken JSON: a string is not closed");
  if (error == simdjson::UNESCAPED_CHARS) reject("broken JSON: a string holds a raw control character");
  reject("broken JSON: a brace, bracket, comma, colon or quote is missing or out of place");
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

Type type_of(std::string_view token) {
  if (token.starts_with('"')) return Type::string;
  if (token.starts_with('{')) return Type::object;
  if (token.starts_with('[')) return Type::list;
  if (token == "null") return Type::null;
  if (token == "true" || token == "false") return Type::boolean;
  if (!is_number(token)) reject(fmt::format("broken JSON: {} is not a value", token.substr(0, 40)));
  return Type::number;
}

std::string_view name_of(Type type) {
  constexpr std::string_view kNames[] = {"absent",   "null",   "a boolean", "a number",
                                         "a string", "a list", "an object"};
  return kNames[static_cast<int>(type)];
}

}  // namespace

// simdjson's On-Demand interface checks only what is visited, so this visits everything. It reads scalars and
// strings itself, as simdjson refuses NaN and lone surrogates.
class JsonRecordParser::Walker {
 public:
  struct Query {
    JsonValue found;
    std::vector<JsonValue>* elements = nullptr;
    std::vector<std::string>* names = nullptr;  // gets the path of every field that is no object
  };

  void walk(PaddedText record, std::string_view field, Query& query) {
    ondemand::document document = start(record);
    ondemand::object object;
    const simdjson::error_code error = document.get_object().get(object);
    if (error == simdjson::INCORRECT_TYPE) {
      reject("the record is not a JSON object", "for plain text use --lines; otherwise fix the record");
    }
    check(error);
    prefix_.clear();
    visit_object(object, field, 1, query);
    if (document.current_location().error() == simdjson::SUCCESS)
      reject("broken JSON: more follows the record");
  }

  bool was_utf8 = true;
  const UnescapeKernel unescape = unescape_json_kernel(cpu_level());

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

  std::string_view key_at(const char* parsed) {
    const PaddedText rest = record_.substr(parsed - parsed_);
    std::size_t size = 0;
    bool has_escapes = false;
    for (; rest[size] != '"'; ++size) {
      if (rest[size] == '\\') has_escapes = true, ++size;
    }
    if (!has_escapes) return rest.substr(0, size);
    key_.resize(size);
    const char* end = unescape(rest.substr(0, size), key_.data());
    if (end == nullptr) reject("broken JSON: a field's name has a malformed escape");
    return {key_.data(), end};
  }

  // `path` is what remains of the wanted field's name, if it can lie in this object.
  void visit_object(ondemand::object& object, std::optional<std::string_view> path, int depth, Query& query) {
    for (auto member : object) {
      const std::string_view key = key_at(checked(member.key()).raw());
      const bool is_wanted = path == key;
      std::optional<std::string_view> inner;
      if (path && path->starts_with(key) && path->substr(key.size()).starts_with('.')) {
        inner = path->substr(key.size() + 1);
      }
      const std::size_t prefix_size = prefix_.size();
      if (query.names != nullptr) prefix_.append(key).push_back('.');

      const JsonValue value =
          visit(checked(member.value()), inner, is_wanted ? query.elements : nullptr, depth, query);
      if (is_wanted) query.found = value;
      if (query.names == nullptr) continue;
      if (value.type != Type::object) query.names->push_back(prefix_.substr(0, prefix_.size() - 1));
      prefix_.resize(prefix_size);
    }
  }

  JsonValue visit(ondemand::value value, std::optional<std::string_view> path,
                  std::vector<JsonValue>* elements, int depth, Query& query) {
    std::string_view token = value.raw_json_token();
    token = record_.substr(token.data() - parsed_, token.size());
    while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
    const Type type = type_of(token);
    if (depth == kMaxDepth && (type == Type::object || type == Type::list)) {
      reject(fmt::format("the record nests deeper than the limit of {}", kMaxDepth));
    }
    if (type == Type::object) {
      ondemand::object object = checked(value.get_object());
      visit_object(object, path, depth + 1, query);
    } else if (type == Type::list) {
      if (elements != nullptr) elements->clear();
      Query unreachable;
      for (auto element : checked(value.get_array())) {
        const JsonValue visited = visit(checked(simdjson::simdjson_result<ondemand::value>(element)),
                                        std::nullopt, nullptr, depth + 1, unreachable);
        if (elements != nullptr) elements->push_back(visited);
      }
    } else if (type == Type::string) {
      checked(value.get_raw_json_string());  // left unread, it would be taken for a key if a colon follows
    }
    return {type, token};
  }

  ondemand::parser parser_;
  PaddedText record_;
  const char* parsed_ = nullptr;
  Buffer<char> masked_;
  Buffer<char> key_;
  std::string prefix_;
};

JsonRecordParser::JsonRecordParser() : walker_(std::make_unique<Walker>()) {}
JsonRecordParser::~JsonRecordParser() = default;

JsonValue JsonRecordParser::find(PaddedText record, std::string_view field,
                                 std::vector<JsonValue>* elements) {
  Walker::Query query{.elements = elements};
  walker_->walk(record, field, query);
  return query.found;
}

bool JsonRecordParser::was_utf8() const { return walker_->was_utf8; }

void JsonRecordParser::require(const JsonValue& value, Type type, PaddedText record, std::string_view field) {
  if (value.type == type) [[likely]]
    return;
  if (value.type != Type::absent) {
    reject(fmt::format("\"{}\" holds {}, not {}", field, name_of(value.type), name_of(type)));
  }
  constexpr std::size_t kMaxListed = 20;
  std::vector<std::string> names;
  Walker::Query query{.names = &names};
  walker_->walk(record, field, query);
  std::string list = names.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(names.size(), kMaxListed); ++i) {
    list += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", names[i].substr(0, 60));
  }
  if (names.size() > kMaxListed) list += fmt::format(" and {} more", names.size() - kMaxListed);
  reject(fmt::format("no field \"{}\" (the record has {})", field, list),
         "name the text's field with --field");
}

char* JsonRecordParser::unescape(const JsonValue& string, char* out) const {
  char* end = walker_->unescape(PaddedText::assume(string.token.substr(1, string.token.size() - 2)), out);
  if (end == nullptr) reject("broken JSON: a string has a malformed escape");
  return end;
}

}  // namespace tessera
