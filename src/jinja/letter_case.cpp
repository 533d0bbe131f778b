#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "base/utf8.h"
#include "jinja/strings.h"

namespace tessera::jinja {
namespace {

constexpr utf8proc_int32_t kSharpS = 0xDF;
constexpr utf8proc_int32_t kDottedI = 0x130;
constexpr utf8proc_int32_t kSigma = 0x3A3;

bool has_case(utf8proc_int32_t code) {
  if (code >= 0x1F130 && code <= 0x1F189)
    return (code - 0x1F130) % 32 < 26;  // letters in squares and circles
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT || code == 0xAA || code == 0xBA || utf8proc_tolower(code) != code ||
         utf8proc_toupper(code) != code;
}

// Unicode's Case_Ignorable.
bool is_passed_over(utf8proc_int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(
             U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A")
                 .find(code) != std::u32string_view::npos;
}

// Whether the sigma at text[at] ends a word.
bool is_final(std::string_view text, std::size_t at) {
  bool follows_letter = false;
  for (std::size_t end = at; end != 0;) {
    const utf8::Char before = utf8::decode_before(text, end);
    end -= before.size;
    if (is_passed_over(before.code)) continue;
    follows_letter = has_case(before.code);
    break;
  }
  for (std::size_t next = at + 2; next < text.size();) {
    const utf8::Char after = utf8::decode(text, next);
    next += after.size;
    if (!is_passed_over(after.code)) return follows_letter && !has_case(after.code);
  }
  return follows_letter;
}

void append_lower(std::string& out, utf8proc_int32_t code, std::string_view text, std::size_t at) {
  utf8::append(out, code == kSigma && is_final(text, at) ? U'\u03C2' : utf8proc_tolower(code));
  if (code == kDottedI) utf8::append(out, U'\u0307');
}

// A letter whose capital is several letters, as with ligatures, has the capitals of its case folding.
void append_upper(std::string& out, utf8proc_int32_t code, bool as_title) {
  std::array<utf8proc_int32_t, 4> folded{};
  int unused = 0;
  const utf8proc_ssize_t size =
      utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, &unused);
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_LU && !as_title) return utf8::append(out, code);
  if (size <= 1 || utf8proc_category(code) == UTF8PROC_CATEGORY_LU)
    return utf8::append(out, as_title ? utf8proc_totitle(code) : utf8proc_toupper(code));
  if (as_title && code != kSharpS) unsupported("the title case of U+{:04X}", code);
  for (utf8proc_ssize_t i = 0; i < size; ++i)
    utf8::append(out, as_title && i != 0 ? folded[i] : utf8proc_toupper(folded[i]));
}

}  // namespace

Value change_case(Context& context, Value string, Case wanted) {
  const Context::Mark start = context.mark();
  const std::string_view text = string.text();
  context.spend(text.size());
  bool is_capital = wanted != Case::lower;
  std::size_t word = 0;  // where Jinja's title filter starts to call lower()
  std::string out;
  context.write_converted(string, [&](std::string_view part) {
    out.clear();
    for (std::size_t at = part.data() - text.data(), end = at + part.size(); at < end;) {
      const utf8::Char next = utf8::decode(text, at);
      const auto code = static_cast<utf8proc_int32_t>(next.code);
      if (code < 0x80) {
        const bool is_letter = (code | 32) >= 'a' && (code | 32) <= 'z';
        out += static_cast<char>(!is_letter ? code : is_capital ? code & ~32 : code | 32);
      } else if (is_capital) {
        append_upper(out, code, wanted == Case::capitalized || wanted == Case::python_title);
      } else {
        append_lower(out, code, text.substr(word), at - word);
      }
      at += next.size;
      if (wanted == Case::capitalized) is_capital = false;
      if (wanted == Case::python_title) is_capital = !has_case(code);
      if (wanted == Case::jinja_title) {
        if (is_capital) word = at;
        is_capital = is_python_space(next.code) || std::u32string_view(U"-({[<").find(next.code) < 5;
      }
    }
    context.write(out);
  });
  return context.take(start).as_markup(string.is_markup() && wanted != Case::jinja_title);
}

}  // namespace tessera::jinja
