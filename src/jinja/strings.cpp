#include "jinja/strings.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"

namespace tessera::jinja {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

// Takes the first or last part off `rest`, with the separator beside it. Returns false if that was all of it.
bool cut_at(Context& context, std::string_view separator, Side from, std::string_view& rest,
            std::string_view& part) {
  const std::size_t at =
      from == Side::left ? find_text(context, rest, separator) : find_last_text(context, rest, separator);
  if (at == kNowhere) return false;
  part = rest.substr(0, at);
  rest.remove_prefix(at + separator.size());
  if (from == Side::right) std::swap(part, rest);
  return true;
}

bool cut_at_spaces(Side from, std::string_view& rest, std::string_view& part) {
  const auto is_in_word = [](char32_t code) { return !is_python_space(code); };
  const bool is_left = from == Side::left;
  const std::string_view others = is_left ? strip_left(rest, is_in_word) : strip_right(rest, is_in_word);
  if (others.empty()) return false;
  part = rest.substr(is_left ? 0 : others.size(), rest.size() - others.size());
  rest = is_left ? strip_left(others) : strip_right(others);
  return true;
}

}  // namespace

std::size_t count_characters(std::string_view text) {
  std::size_t count = text.size();
  for (; text.size() >= 8; text.remove_prefix(8)) {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), 8);
    count -= (word >> 7 & ~word >> 6 & kOnes) * kOnes >> 56;  // the bytes that start with the bits 10
  }
  return count - std::ranges::count_if(text, utf8::is_continuation);
}

std::size_t offset_of_character(std::string_view text, std::size_t index) {
  std::size_t at = 0;
  // So many bytes hold no more characters than are still to be passed.
  for (std::size_t size = 0; index != 0 && at < text.size(); at += size) {
    size = std::min(index, text.size() - at);
    index -= count_characters(text.substr(at, size));
  }
  while (at < text.size() && utf8::is_continuation(text[at])) ++at;
  return at;
}

std::size_t find_text(Context& context, std::string_view text, std::string_view wanted) {
  if (wanted.empty()) return 0;
  // Templates look for tags, whose first byte is rare in prose, and memchr is the quickest way to that.
  std::size_t at = text.find(wanted[0]);
  if (at != kNowhere && !text.substr(at).starts_with(wanted)) {
    const void* const found = memmem(text.data() + at, text.size() - at, wanted.data(), wanted.size());
    at = found == nullptr ? kNowhere : static_cast<const char*>(found) - text.data();
  }
  context.spend(1 + (std::min(at, text.size()) + wanted.size()) / 16);
  return at;
}

std::size_t find_last_text(Context& context, std::string_view text, std::string_view wanted) {
  context.spend(text.size() * (wanted.size() / 64));  // at worst it compares all of it at every place
  const std::size_t at = text.rfind(wanted);
  context.spend(text.size() - (at == kNowhere ? 0 : at));
  return at;
}

Value strip(Context& context, Value string, Value characters, Side side) {
  const std::string_view set = characters.is_given() ? text_of(characters) : "";
  const auto is_dropped = [&](char32_t code) {
    context.spend(1 + set.size());
    if (!characters.is_given()) return is_python_space(code);
    return !strip_left(set, [&](char32_t member) { return member != code; }).empty();
  };
  std::string_view text = string.text();
  if (side != Side::right) text = strip_left(text, is_dropped);
  if (side != Side::left) text = strip_right(text, is_dropped);
  return context.substring(string, text);
}

std::span<Value> split(Context& context, Value string, Value separator, std::int64_t count, Side from) {
  const bool at_spaces = !separator.is_given();
  if (!at_spaces && text_of(separator).empty()) invalid("the separator is empty");
  ArenaList<Value> parts(context.arena);
  std::string_view rest = string.text();
  if (at_spaces) {
    context.spend(rest.size());
    rest = from == Side::left ? strip_left(rest) : strip_right(rest);
  }
  for (std::string_view part; std::cmp_not_equal(parts.size(), count);) {
    if (at_spaces ? !cut_at_spaces(from, rest, part) : !cut_at(context, separator.text(), from, rest, part))
      break;
    parts.push_back(context.substring(string, part));
  }
  if (!at_spaces || !rest.empty()) parts.push_back(context.substring(string, rest));
  if (from == Side::right) std::ranges::reverse(parts.span());
  return parts.span();
}

std::span<Value> split_lines(Context& context, Value string, bool keep_ends) {
  context.spend(string.size());
  ArenaList<Value> lines(context.arena);
  for (std::string_view rest = string.text(); !rest.empty();) {
    const std::string_view after = strip_left(rest, [](char32_t code) { return !is_line_break(code); });
    const std::size_t size = rest.size() - after.size();
    const std::size_t ending = after.empty()               ? 0
                               : after.starts_with("\r\n") ? 2
                                                           : utf8::decode(after, 0).size;
    lines.push_back(context.substring(string, rest.substr(0, size + (keep_ends ? ending : 0))));
    rest.remove_prefix(size + ending);
  }
  return lines.span();
}

Value replace(Context& context, Value string, Value old_part, Value new_part, std::int64_t count) {
  const Context::Mark start = context.mark();
  const std::string_view wanted = old_part.text();
  std::string_view rest = string.text();
  for (std::int64_t done = 0; done != count; ++done) {
    // An empty string is found before the first character, and after each.
    if (wanted.empty() && done != 0 && rest.empty()) break;
    const std::size_t at =
        wanted.empty() ? offset_of_character(rest, done != 0) : find_text(context, rest, wanted);
    if (at == kNowhere) break;
    context.write(string, rest.substr(0, at));
    context.write(new_part);
    rest.remove_prefix(at + wanted.size());
  }
  if (rest.size() == string.size() && context.mark().bytes == start.bytes && !string.is_markup())
    return string;
  context.write(string, rest);
  return context.take(start);
}

}  // namespace tessera::jinja
