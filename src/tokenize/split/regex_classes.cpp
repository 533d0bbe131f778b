#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.h"
#include "tokenize/split/regex.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxRegexBytes = 1 << 16;
constexpr std::size_t kMaxClasses = 64;

// An escape that names a class: general categories by their start, and whether it is negated.
struct NamedClass {
  std::string name;  // "L", "Lu", or "s" and "w" for the escapes of those letters
  bool negated;

  bool has(char32_t code) const {
    const unicode::Properties properties = unicode::properties(code);
    if (name[0] == 's') return (properties.kind == unicode::Class::whitespace) != negated;
    const std::string_view category = properties.category();
    if (name[0] == 'w') return is_word(code, category) != negated;
    return (category[0] == name[0] && (name.size() == 1 || category[1] == name[1])) != negated;
  }

  // Alphabetic, marks, digits, connectors and joiners. The only alphabetic symbols are the enclosed letters.
  static bool is_word(char32_t code, std::string_view category) {
    const auto in = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
    return category[0] == 'L' || category[0] == 'M' || category == "Nd" || category == "Nl" ||
           category == "Pc" || in(0x200C, 0x200D) || in(0x24B6, 0x24E9) || in(0x1F130, 0x1F149) ||
           in(0x1F150, 0x1F169) || in(0x1F170, 0x1F189);
  }
};

bool names_category(std::string_view name) {
  return (name.size() == 1 || name.size() == 2) && std::isupper(static_cast<unsigned char>(name[0])) != 0 &&
         unicode::kCategories.find(name) != std::string_view::npos;
}

// The inside of a bracket class. PCRE2 tries ranges in turn, so the largest go first.
std::string ranges_of(const std::vector<NamedClass>& classes) {
  std::vector<std::pair<char32_t, char32_t>> ranges;
  for (char32_t code = 0; code < utf8::kInvalid && !classes.empty();
       code = code == 0xD7FF ? 0xE000 : code + 1) {
    if (std::ranges::none_of(classes, [code](const NamedClass& named) { return named.has(code); })) continue;
    if (ranges.empty() || ranges.back().second + 1 != code) ranges.emplace_back(code, code);
    ranges.back().second = code;
  }
  std::ranges::stable_sort(ranges, std::greater(),
                           [](const auto& range) { return range.second - range.first; });
  std::string text;
  for (const auto& [first, last] : ranges) text += fmt::format("\\x{{{:x}}}-\\x{{{:x}}}", +first, +last);
  return text;
}

class Expander {
 public:
  Expander(std::string_view regex, Dialect dialect) : rest_(regex), dialect_(dialect) {}

  std::string run() {
    std::string out;
    while (!rest_.empty()) {
      if (const std::optional<NamedClass> named = take_named_class()) {
        out += "[" + expand({*named}) + "]";
      } else if (rest_.starts_with('[')) {
        out += take_brackets();
      } else if (rest_.starts_with("}+") && dialect_ == Dialect::oniguruma) {
        fail("the pattern has {{n,m}}+, which engines read differently; write (?:x{{n,m}})+ or (?>x{{n,m}})");
      } else {
        out += take_literal();
      }
    }
    return out;
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string expand(const std::vector<NamedClass>& classes) {
    if (!classes.empty() && ++expanded_ > kMaxClasses) {
      fail("the pattern has over {} Unicode classes; shorten it", kMaxClasses);
    }
    return ranges_of(classes);
  }

  // The size of an escape with its braces, as in \p{Han} or \x{41}.
  std::size_t escape_size() const {
    const bool braced =
        rest_.size() > 2 && rest_[2] == '{' && std::string_view("pPxu").find(rest_[1]) != npos;
    return braced ? std::min(rest_.find('}'), rest_.size() - 1) + 1 : 2;
  }

  std::string take_literal() {
    if (!rest_.starts_with('\\')) return std::string(take(1));
    const std::string_view escape = take(escape_size());
    if (escape == "\\v") return "\\x0b";
    if (escape == "\\h" && dialect_ == Dialect::oniguruma) fail("the pattern has \\h; write [0-9a-fA-F]");
    if (escape == "\\u") return fmt::format("\\x{{{}}}", take(4));
    return escape.starts_with("\\u") ? fmt::format("\\x{}", escape.substr(2)) : std::string(escape);
  }

  std::optional<NamedClass> take_named_class() {
    if (rest_.size() < 2 || rest_[0] != '\\') return std::nullopt;
    const char letter = static_cast<char>(rest_[1] | 0x20);
    const bool negated = letter != rest_[1];
    if (letter == 's' || letter == 'w' || letter == 'd') {
      take(2);
      return NamedClass{letter == 'd' ? "Nd" : std::string(1, letter), negated};
    }
    const std::size_t size = std::max<std::size_t>(escape_size(), 3);
    const std::string_view name = size == 3 ? rest_.substr(2, 1) : rest_.substr(3, size - 4);
    if (letter != 'p' || !names_category(name)) return std::nullopt;
    take(size);
    return NamedClass{std::string(name), negated};
  }

  std::string take_brackets() {
    const std::string opening(take(rest_.starts_with("[^") ? 2 : 1));
    std::string literals = rest_.starts_with(']') ? "\\" + std::string(take(1)) : "";
    std::vector<NamedClass> classes;
    while (!rest_.empty() && rest_[0] != ']') {
      if (rest_[0] == '[' || rest_.starts_with("&&")) {
        fail(
            "the pattern nests or intersects classes, which is not supported; write the class out, or escape "
            "[");
      }
      if (const std::optional<NamedClass> named = take_named_class()) {
        classes.push_back(*named);
        if (rest_.starts_with('-')) literals += "\\" + std::string(take(1));
      } else {
        literals += take_literal();
      }
    }
    return opening + expand(classes) + literals + std::string(take(1));
  }

  static constexpr std::size_t npos = std::string_view::npos;
  std::string_view rest_;
  Dialect dialect_;
  std::size_t expanded_ = 0;
};

}  // namespace

std::string expand_classes(std::string_view regex, Dialect dialect) {
  if (regex.size() > kMaxRegexBytes) fail("the pattern is over {} bytes; shorten it", kMaxRegexBytes);
  return Expander(regex, dialect).run();
}

}  // namespace tessera
