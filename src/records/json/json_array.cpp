#include "records/json/json_array.h"

namespace tessera {
namespace {

bool is_escaped(std::string_view text, std::size_t at) {
  std::size_t start = at;
  while (start > 0 && text[start - 1] == '\\') --start;
  return (at - start) % 2 == 1;
}

}  // namespace

std::optional<bool> starts_json_array(std::string_view text) {
  constexpr std::size_t kMaxLookAhead = 4096;
  text = text.substr(0, kMaxLookAhead);
  const std::size_t first = text.find_first_not_of(kJsonSpace);
  if (first != std::string_view::npos) {
    if (text[first] != '[') return false;
    const std::size_t second = text.find_first_not_of(kJsonSpace, first + 1);
    if (second != std::string_view::npos) return text[second] == '{' || text[second] == ']';
  }
  return text.size() == kMaxLookAhead ? std::optional(false) : std::nullopt;
}

void JsonArrayMarker::mark(std::span<char> text, std::size_t from) {
  const std::string_view view(text.data(), text.size());
  for (std::size_t at = from; at < text.size(); ++at) {
    if (in_string_) {
      at = view.find('"', at);
      if (at == std::string_view::npos) return;
      in_string_ = is_escaped(view, at);
      continue;
    }
    const char c = text[at];
    in_string_ = c == '"';
    if (c == '[' || c == '{') ++depth_;
    if (depth_ == 1 && (c == '[' || c == ',' || c == ']')) text[at] = kRecordEnd.front();
    if ((c == ']' || c == '}') && depth_ != 0) --depth_;
  }
}

}  // namespace tessera
