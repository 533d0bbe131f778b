// Translates a regex from the dialect of its reference into PCRE2's. Engines read the same text differently,
// so nothing is passed on unread: classes become ranges, flags are applied here, and the rest is refused.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "tokenize/split/code_set.h"
#include "tokenize/split/regex.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxRegexBytes = 1 << 16;
constexpr std::size_t kMaxNamedClasses = 256;
constexpr std::size_t kMaxTranslatedBytes = 1 << 20;
constexpr int kMaxRegexNesting = 64;

std::string bracketed(const CodeSet& set) {
  const CodeSet scalars = ~CodeSet(0xD800, 0xDFFF);
  const bool negated = set.contains(CodeSet::kLast);
  std::vector<CodeSet::Range> ranges = ((negated ? ~set : set) & scalars).ranges();
  if (ranges.empty()) return negated ? "(?s:.)" : "(?:(?!))";
  // PCRE2 tries ranges in turn, so the largest go first.
  std::ranges::stable_sort(ranges, std::greater(),
                           [](CodeSet::Range range) { return range.last - range.first; });
  std::string text = negated ? "[^" : "[";
  for (const auto [first, last] : ranges) text += fmt::format("\\x{{{:x}}}-\\x{{{:x}}}", +first, +last);
  return text + "]";
}

class RegexTranslator {
 public:
  RegexTranslator(std::string_view regex, Dialect dialect)
      : rest_(regex), oniguruma_(dialect == Dialect::oniguruma) {}

  std::string run() {
    alternatives();
    if (!rest_.empty()) malformed("a ) that closes nothing");
    return out_;
  }

 private:
  struct Flags {
    bool any_case = false, multiline = false, dot_takes_newline = false;
  };

  [[noreturn]] static void malformed(std::string_view what) {
    fail("the pattern does not compile: {}; check its syntax", what);
  }
  [[noreturn]] static void refuse(std::string_view what, std::string_view advice = "write it another way") {
    fail("the pattern has {}, which is not supported; {}", what, advice);
  }

  bool eat(std::string_view start) {
    const bool found = rest_.starts_with(start);
    if (found) rest_.remove_prefix(start.size());
    return found;
  }
  void expect(std::string_view closing) {
    if (!eat(closing)) malformed(fmt::format("missing {}", closing));
  }
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_until(std::string_view closing) {
    const std::string_view taken = take(rest_.find(closing));
    expect(closing);
    return taken;
  }

  // Elsewhere the engines disagree on how far a bare (?i) reaches.
  bool at_bare_flags() const {
    const bool allowed = oniguruma_ ? out_.empty() : depth_ == 0;
    return allowed && rest_.starts_with("(?") && rest_.find_first_not_of("ims-", 2) == rest_.find(')');
  }

  void alternatives() {
    while (!rest_.empty() && rest_[0] != ')') {
      if (eat("|")) {
        out_ += '|';
        last_letter_ = 0;
      } else if (at_bare_flags() && eat("(?")) {
        read_flags();
        expect(")");
      } else {
        atom();
        quantifier();
      }
      if (out_.size() > kMaxTranslatedBytes) fail("the pattern is too large to compile; shorten it");
    }
  }

  void atom() {
    if (eat("(")) return group();
    if (const std::optional<std::string> found = assertion()) {
      out_ += *found;
    } else if (eat(".")) {
      out_ += bracketed(flags_.dot_takes_newline ? ~CodeSet() : ~CodeSet('\n'));
    } else if (eat("[")) {
      out_ += bracketed(brackets());
    } else if (const std::optional<CodeSet> named = named_class(false)) {
      out_ += bracketed(*named);
    } else if (at_quantifier()) {
      malformed(fmt::format("nothing to repeat before {}", rest_[0]));
    } else {
      const char32_t code = character();
      refuse_ligature(code);
      out_ += bracketed(folded(CodeSet(code)));
    }
  }

  std::optional<std::string> assertion() {
    const bool multiline = oniguruma_ || flags_.multiline;
    if (eat("^")) return !multiline ? R"(\A)" : oniguruma_ ? R"((?:\A|(?<=\n)(?!\z)))" : R"((?<![^\n]))";
    if (eat("$")) return multiline ? R"((?![^\n]))" : R"(\z)";
    if (rest_.starts_with("\\A") || rest_.starts_with("\\z")) return std::string(take(2));
    if (rest_.starts_with("\\b{")) refuse("\\b{");
    if (const bool border = eat("\\b"); border || eat("\\B")) {
      return fmt::format("(?(?<={0})(?{1}{0})|(?{2}{0}))", bracketed(word(false)), border ? '!' : '=',
                         border ? '=' : '!');
    }
    const bool is_backreference = rest_.size() > 1 && rest_[0] == '\\' && rest_[1] >= '1' && rest_[1] <= '9';
    if (!is_backreference) return std::nullopt;
    if (flags_.any_case || rest_.find_first_of("0123456789", 2) == 2) refuse("this kind of backreference");
    return fmt::format("\\g{{{}}}", take(2)[1]);
  }

  void group() {
    if (++depth_ > kMaxRegexNesting) fail("the pattern nests over {} deep; shorten it", kMaxRegexNesting);
    const Flags outer = flags_;
    out_ += '(';
    if (eat("?")) group_kind();
    alternatives();
    expect(")");
    out_ += ')';
    flags_ = outer;
    --depth_;
  }

  void group_kind() {
    for (const std::string_view kind : {"=", "!", "<=", "<!", ">"}) {
      if (eat(kind)) return void(out_.append("?").append(kind));
    }
    if (eat("<") || eat("P<")) return void(take_until(">"));
    read_flags();
    if (rest_.starts_with(')')) refuse("flags in its middle", "give them a group, as in (?i:abc)");
    if (!eat(":")) refuse(fmt::format("the group or flag (?{}", take(1)));
    out_ += "?:";
  }

  // Oniguruma's m is the s of other engines.
  void read_flags() {
    for (bool on = true;;) {
      if (eat("-")) {
        on = false;
      } else if (eat("i")) {
        flags_.any_case = on;
      } else if (eat(oniguruma_ ? "m" : "s")) {
        flags_.dot_takes_newline = on;
      } else if (eat("m")) {
        flags_.multiline = on;
      } else {
        return;
      }
    }
  }

  // Any other brace is a literal one.
  std::size_t interval_size() const {
    const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (!rest_.starts_with('{') || end == rest_.npos || end == 1 || rest_[end] != '}') return 0;
    return std::ranges::count(rest_.substr(0, end), ',') <= 1 ? end + 1 : 0;
  }

  bool at_quantifier() const { return rest_.substr(0, 1).find_first_of("*+?") == 0 || interval_size() != 0; }

  void quantifier() {
    if (!at_quantifier()) return;
    std::string repeat(take(std::max<std::size_t>(interval_size(), 1)));
    if (oniguruma_ && repeat.size() > 1) {
      if (rest_.starts_with('+')) refuse("{n,m}+", "write (?:x{n,m})+ or (?>x{n,m})");
      if (rest_.starts_with('?') && repeat.find(',') == repeat.npos) refuse("{n}?", "write (?:x{n})?");
      if (repeat == "{,}") refuse(repeat);
    }
    if (repeat.starts_with("{,")) repeat.insert(1, "0");
    out_ += repeat;
    if (rest_.starts_with('?') || rest_.starts_with('+')) out_ += take(1);
    if (at_quantifier()) refuse("a repeat of a repeat", "put the first in a group");
  }

  char32_t hex_character(std::size_t digits) {
    const bool braced = eat("{");
    const std::string_view text = braced ? take_until("}") : take(digits);
    std::uint32_t code = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), code, 16);
    const bool is_scalar = code <= CodeSet::kLast && (code < 0xD800 || code > 0xDFFF);
    if (error != std::errc() || end != text.data() + text.size() || !is_scalar)
      malformed("a bad hexadecimal escape");
    if (oniguruma_ && digits == 2 && !braced && code >= 0x80)
      refuse("a byte escape above \\x7f", "write \\x{...}");
    return code;
  }

  char32_t character() {
    const bool is_escape = eat("\\");
    if (rest_.empty()) malformed("it ends too soon");
    const utf8::Char next = utf8::decode(rest_, 0);
    if (!next.valid()) malformed("it is not UTF-8");
    const std::string_view text = take(next.size);
    if (!is_escape) return next.code;
    if (text == "x" || text == "u") return hex_character(text == "x" ? 2 : 4);
    if (text == "U" && !oniguruma_) return hex_character(8);
    if (const std::size_t at = std::string_view("tnrfvae").find(text); at != text.npos)
      return U"\t\n\r\f\v\a\x1b"[at];
    const bool is_word_edge = !oniguruma_ && (text == "<" || text == ">");
    if (is_word_edge || std::isalnum(static_cast<unsigned char>(text[0])) != 0)
      refuse(fmt::format("\\{}", text));
    return next.code;
  }

  // Oniguruma takes no joiners, and outside brackets it takes Latin-1's superscripts and fractions.
  CodeSet word(bool in_brackets) const {
    if (!oniguruma_) return word_class() | CodeSet(0x200C, 0x200D);
    return in_brackets ? word_class() : word_class() | CodeSet({{0xB2, 0xB3}, {0xB9, 0xB9}, {0xBC, 0xBE}});
  }

  std::optional<CodeSet> named_class(bool in_brackets) {
    if (rest_.size() < 2 || rest_[0] != '\\' || rest_.substr(1, 1).find_first_of("sSdDwWhHpP") != 0)
      return std::nullopt;
    if (++named_classes_ > kMaxNamedClasses)
      fail("the pattern has over {} Unicode classes; shorten it", kMaxNamedClasses);
    const char letter = static_cast<char>(rest_[1] | 0x20);
    bool negated = take(2)[1] != letter;
    std::optional<CodeSet> set;
    if (letter == 's') set = whitespace_class();
    if (letter == 'd') set = unicode_class("Nd");
    if (letter == 'w') set = word(in_brackets);
    if (letter == 'h') set = CodeSet({{'0', '9'}, {'A', 'F'}, {'a', 'f'}});
    if (letter == 'p') {
      if (oniguruma_ && !rest_.starts_with('{')) refuse("\\p without braces", "write \\p{L}");
      const bool braced = eat("{");
      negated ^= braced && eat("^");
      if (braced && !eat("sc=")) eat("Script=");
      const std::string_view name = braced ? take_until("}") : take(1);
      set = unicode_class(name);
      if (!set) refuse(fmt::format("\\p{{{}}}", name), "use a script, or a general category's short name");
      if (!oniguruma_) set = folded(*set);
    }
    return negated ? ~*set : set;
  }

  // After the opening bracket.
  CodeSet brackets() {
    if (++depth_ > kMaxRegexNesting) fail("the pattern nests over {} deep; shorten it", kMaxRegexNesting);
    const bool negated = eat("^");
    CodeSet set = folded(bracket_members(true));
    while (eat("&&")) set = set & folded(bracket_members(false));
    expect("]");
    --depth_;
    return negated ? ~set : set;
  }

  CodeSet bracket_members(bool opens) {
    std::vector<CodeSet::Range> members;
    const auto add = [&](const CodeSet& set) {
      members.insert(members.end(), set.ranges().begin(), set.ranges().end());
    };
    for (; !rest_.empty() && (opens || rest_[0] != ']') && !rest_.starts_with("&&"); opens = false) {
      if (rest_.starts_with("[:")) refuse("a POSIX class", "use \\p{...} or ranges");
      refuse_set_operator();
      if (eat("[")) {
        add(brackets());
      } else if (const std::optional<CodeSet> named = named_class(true)) {
        add(*named);
      } else {
        members.push_back(character_range());
      }
    }
    if (members.empty()) malformed("an empty class");
    return CodeSet(std::move(members));
  }

  CodeSet::Range character_range() {
    const char32_t first = character();
    refuse_set_operator();
    if (rest_.starts_with("-]") || !eat("-")) return {first, first};
    if (rest_.starts_with('[') || rest_.starts_with("&&")) refuse("a range with no end", "escape the hyphen");
    const char32_t last = character();
    if (last < first) malformed("a range out of order");
    return {first, last};
  }

  void refuse_set_operator() const {
    if (oniguruma_ || !(rest_.starts_with("--") || rest_.starts_with("~~"))) return;
    refuse(fmt::format("{} in a class", rest_.substr(0, 2)), "use && or escape it");
  }

  // Under (?i), Oniguruma lets ß match ss and the reverse, and so for every such letter and ligature.
  CodeSet folded(const CodeSet& set) const {
    if (!flags_.any_case) return set;
    if (oniguruma_ && !(set & ~CodeSet(0, 0x7F) & (*unicode_class("L") | *unicode_class("M"))).empty()) {
      refuse("letters beyond ASCII under (?i)", "list both cases in a class");
    }
    return with_all_cases(set);
  }

  void refuse_ligature(char32_t code) {
    const char letter = oniguruma_ && flags_.any_case && code < 0x80 ? static_cast<char>(code | 0x20) : '\0';
    const std::string pair{std::exchange(last_letter_, letter), letter};
    if (pair == "ss" || pair == "st" || pair == "ff" || pair == "fi" || pair == "fl") {
      refuse(fmt::format("{} under (?i)", pair), "list both cases in classes");
    }
  }

  std::string_view rest_;
  bool oniguruma_;
  Flags flags_;
  int depth_ = 0;
  std::size_t named_classes_ = 0;
  char last_letter_ = 0;
  std::string out_;
};

}  // namespace

std::string to_pcre2(std::string_view regex, Dialect dialect) {
  if (regex.size() > kMaxRegexBytes) fail("the pattern is over {} bytes; shorten it", kMaxRegexBytes);
  return RegexTranslator(regex, dialect).run();
}

}  // namespace tessera
