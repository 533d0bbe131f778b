#include "base/json.h"

#include "base/json_nesting.h"

namespace tessera {
namespace {

// Each [ takes about 80 bytes of a tree, and copying one recurses. The limit is that of serde_json, with
// which Hugging Face's libraries read the same files.
void refuse_deep_json(std::string_view json) {
  constexpr std::size_t kMaxDepth = 128;
  JsonScanner scanner;
  for (std::size_t at = 0; (at = scanner.next(json, at)) != std::string_view::npos; ++at) {
    if (scanner.level() > kMaxDepth)
      fail("byte {}: JSON nests over the limit of {} levels; check the file", at, kMaxDepth);
  }
}

std::string with_nonfinite_quoted(std::string_view json) {
  std::string strict;
  std::size_t copied = 0;
  JsonScanner scanner;
  for (std::size_t at = 0; (at = scanner.next(json, at)) != std::string_view::npos; ++at) {
    const std::size_t value = std::min(json.find_first_not_of(kJsonSpace, at + 1), json.size());
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!json.substr(value).starts_with(word)) continue;
      strict += fmt::format("{}\"{}\"", json.substr(copied, value - copied), word);
      copied = value + word.size();
    }
  }
  return strict.append(json.substr(copied));
}

}  // namespace

Json parse_json(std::string_view text) {
  refuse_deep_json(text);
  try {
    return Json::parse(with_nonfinite_quoted(text));
  } catch (const Json::parse_error& error) {
    fail("byte {}: broken JSON; check that the file is whole", error.byte - 1);
  } catch (const Json::out_of_range&) {
    fail("a number is too large; correct it");
  }
}

void fail_json(const Json::exception& error) {
  const std::string_view message = error.what();
  fail("{}; check the file", message.substr(message.find("] ") + 2, 200));
}

const Json& field(const Json& object, std::string_view name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

bool flag(const Json& object, std::string_view name, bool otherwise) {
  const Json& value = field(object, name);
  if (!value.is_null() && !value.is_boolean()) fail("{} is neither true nor false; correct it", name);
  return value.is_null() ? otherwise : value.get<bool>();
}

}  // namespace tessera
