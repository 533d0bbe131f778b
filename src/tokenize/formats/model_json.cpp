#include "tokenize/formats/model_json.h"

#include <simdjson.h>

#include <cmath>

#include "base/parse_number.h"
#include "base/utf8.h"
#include "tokenize/token_index.h"

namespace tessera {
namespace {

namespace ondemand = simdjson::ondemand;
using byte_level::SpelledMerge;

[[noreturn]] void refuse_token_id() { fail("a token's id is not a whole number from 0; check the file"); }

// The reference parses a number as its digits over a power of ten, which rounds twice. A quarter of T5's
// scores then differ in the last bit from the nearest double, and that bit decides between paths that would
// tie.
double score_as_serde_json_reads_it(std::string_view number) {
  std::uint64_t digits = 0;
  int exponent = 0;
  bool in_fraction = false;
  std::size_t at = number.starts_with('-');
  for (bool is_full = false;
       at < number.size() && (number[at] == '.' || (number[at] >= '0' && number[at] <= '9')); ++at) {
    if (number[at] == '.') {
      in_fraction = true;
      continue;
    }
    const auto digit = static_cast<unsigned>(number[at] - '0');
    is_full |= digits > (UINT64_MAX - digit) / 10;
    if (!is_full) digits = digits * 10 + digit;
    exponent += is_full ? !in_fraction : -in_fraction;
  }
  if (at < number.size() && (number[at] | 0x20) == 'e') {
    const std::string_view written = number.substr(at + 1 + (number[at + 1] == '+'));
    exponent +=
        parse_number<std::int16_t>(written.substr(0, written.find_first_of(" \t\r\n"))).value_or(INT16_MIN);
  }
  const double scale = std::pow(10.0, std::abs(exponent));
  const double size =
      exponent < 0 || digits == 0 ? static_cast<double>(digits) / scale : static_cast<double>(digits) * scale;
  return number.starts_with('-') ? -size : size;
}

void read_spellings(ondemand::object vocab, Vocabulary& tokens) {
  for (auto entry : vocab) {
    const std::string_view spelling = entry.unescaped_key();
    std::uint64_t id = 0;
    if (entry.value().get(id) != simdjson::SUCCESS || id > UINT32_MAX) refuse_token_id();
    if (tokens.contains(static_cast<TokenId>(id)))
      fail("id {} is used twice in the vocabulary; check the file", id);
    tokens.set(id, spelling, TokenKind::text);
  }
}

// Calls visit(0, first) and visit(1, second), and says whether the array has just those two.
template <class Visit>
bool read_pair(ondemand::array pair, Visit visit) {
  int count = 0;
  for (ondemand::value item : pair) {
    if (count == 2) return false;
    visit(count++, item);
  }
  return count == 2;
}

void read_scored_spellings(ondemand::array vocab, ModelSpec& model) {
  for (ondemand::array entry : vocab) {
    const TokenId id = model.scores.size();
    const bool is_pair = read_pair(entry, [&](int place, ondemand::value item) {
      if (place == 0) return model.tokens.set(id, item.get_string(), TokenKind::text);
      const std::string_view number = item.raw_json_token();
      const double nearest = item.get_double();
      model.scores.push_back(nearest == 0 ? nearest : score_as_serde_json_reads_it(number));
    });
    if (!is_pair) fail("token {}: not a spelling and a score; check the file", id);
  }
}

void read_merges(ondemand::array list, std::vector<SpelledMerge>& merges) {
  for (ondemand::value entry : list) {
    std::optional<SpelledMerge> merge = SpelledMerge();
    const auto read_half = [&](int place, ondemand::value item) {
      (place == 0 ? merge->first : merge->second) = item.get_string().value();
    };
    if (entry.type() == ondemand::json_type::string) {
      merge = byte_level::split_merge(entry.get_string());
    } else if (!read_pair(entry, read_half)) {
      merge.reset();
    }
    if (!merge) fail("merge {}: not two tokens with a space between them; check the file", merges.size() + 1);
    merges.push_back(*merge);
  }
}

Json tree_of(ondemand::value value) { return parse_json(simdjson::to_json_string(value).value()); }

Json read_model_object(ondemand::object object, ModelSpec& model, std::vector<SpelledMerge>& merges) {
  Json rest = Json::object();
  for (auto entry : object) {
    const std::string key(entry.unescaped_key().value());
    if (rest.contains(key)) fail("the model has two fields named {}; check the file", key);
    ondemand::value value = entry.value();
    const bool is_array = value.type() == ondemand::json_type::array;
    if (key != "vocab" && key != "merges") {
      rest[key] = tree_of(value);
      continue;
    }
    rest[key] = is_array ? Json::array() : Json::object();
    if (key == "merges") {
      read_merges(value, merges);
    } else if (is_array) {
      read_scored_spellings(value, model);
    } else {
      read_spellings(value, model.tokens);
    }
  }
  return rest;
}

// Calls read(root), and then use(), during which the strings that were read still last.
template <class Read, class Use>
void read_large_json(PaddedText content, Read read, Use use) {
  ondemand::parser parser;
  // The tree parser says where a fault is, which simdjson does not.
  const auto refuse = [&](std::string_view cause) {
    parse_json(content);
    fail("{}; check that the file is whole", cause.substr(0, cause.find_last_not_of('.') + 1));
  };
  try {
    const std::string_view json = utf8::without_byte_order_mark(content);
    ondemand::document document = parser.iterate(json.data(), json.size(), json.size() + kPadding);
    read(document.get_object());
    if (document.current_location().error() == simdjson::SUCCESS) refuse("more follows the JSON");
    use();
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    refuse(error.what());
  } catch (const Json::exception& error) {
    parse_json(content);
    fail_json(error);
  }
}

}  // namespace

TokenId token_id(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > UINT32_MAX) refuse_token_id();
  return value.get<TokenId>();
}

void read_model_json(PaddedText content, const ReadParts& read) {
  Json file = Json::object();
  ModelSpec model;
  std::vector<SpelledMerge> merges;
  const auto read_root = [&](ondemand::object root) {
    for (auto entry : root) {
      const std::string key(entry.unescaped_key().value());
      ondemand::value value = entry.value();
      const bool is_model = key == "model" && value.type() == ondemand::json_type::object;
      if (is_model && file.contains(key)) fail("the file has two models; check it");
      file[key] = is_model ? read_model_object(value, model, merges) : tree_of(value);
    }
  };
  read_large_json(content, read_root, [&] { read(file, std::move(model), merges); });
}

Vocabulary read_vocab_json(PaddedText content) {
  Vocabulary tokens;
  read_large_json(
      content, [&](ondemand::object vocab) { read_spellings(vocab, tokens); }, [] {});
  return tokens;
}

std::vector<Merge> number_merges(const TokenIndex& index, std::span<const SpelledMerge> spelled) {
  std::vector<Merge> merges;
  const auto id_of = [&](std::string_view spelling) {
    if (const std::optional<TokenId> id = index.find(spelling)) return *id;
    fail("merge {}: \"{}\" is not in the vocabulary; give files of one tokenizer", merges.size() + 1,
         spelling);
  };
  std::string result;
  merges.reserve(spelled.size());
  for (const auto& [left, right] : spelled) {
    // Most vocabularies are numbered in the order of their merges.
    const TokenId next = merges.empty() ? 0 : merges.back().result + 1;
    merges.push_back({id_of(left), id_of(right),
                      index.is_surely(next, left, right) ? next : id_of(result.assign(left).append(right))});
  }
  return merges;
}

}  // namespace tessera
