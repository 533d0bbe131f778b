#include "jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "base/parse_number.h"
#include "base/text.h"
#include "base/utf8.h"
#include "jinja/error.h"

namespace tessera::jinja {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_in_name(char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

// Every line break becomes \n, and one at the very end goes.
std::string with_plain_newlines(std::string_view source) {
  std::string plain;
  for (std::size_t i = 0; i < source.size(); ++i) {
    plain += source[i] == '\r' ? '\n' : source[i];
    i += source.substr(i, 2) == "\r\n";
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

// Appends what Python makes of the escape at the start of `rest`, after its backslash. Returns its length.
std::size_t unescape(std::string_view rest, std::string& out) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kValues = "\\'\"\a\b\f\n\r\t\v";
  const char letter = rest[0];
  if (letter == '\n') return 1;
  if (const std::size_t i = kLetters.find(letter); i != kLetters.npos) {
    out += kValues[i];
    return 1;
  }
  if (letter == 'N' || (letter & 0x80) != 0) unsupported("this escape in a string");
  const bool is_octal = letter >= '0' && letter <= '7';
  const std::size_t length = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (!is_octal && length == 0) {
    out += '\\';
    return 0;
  }
  const std::string_view digits = is_octal ? rest.substr(0, 3) : rest.substr(1, length);
  std::uint32_t code = 0;
  const char* const end =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16).ptr;
  const auto used = static_cast<std::size_t>(end - rest.data());
  if ((!is_octal && used != 1 + length) || code >= utf8::kInvalid) invalid("a malformed escape in a string");
  if ((code & ~0x7FFU) == 0xD800) unsupported("a surrogate in a string");
  utf8::append(out, code);
  return used;
}

class Lexer {
 public:
  Lexer(std::string_view source, Arena& arena) : source_(source), rest_(source), arena_(arena) {}

  std::vector<Token> run() {
    try {
      while (!rest_.empty()) text_and_tag();
    } catch (const TemplateError& error) {
      throw error.at_line(line_);
    }
    add(Token::Kind::end, 0);
    return std::move(tokens_);
  }

 private:
  void skip(std::size_t size) {
    line_ += static_cast<std::uint32_t>(std::count(rest_.begin(), rest_.begin() + size, '\n'));
    rest_.remove_prefix(size);
  }
  void skip_spaces() { skip(rest_.size() - strip_left(rest_).size()); }
  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    skip(text.size());
    return true;
  }
  char peek(std::size_t at) const { return at < rest_.size() ? rest_[at] : '\0'; }

  void add(Token::Kind kind, std::size_t size, Value value = Value::none()) {
    tokens_.push_back({kind, line_, rest_.substr(0, size), value});
    skip(size);
  }

  // Takes the text before the tag at rest_[size], and the tag's opening with its sign.
  void text_before_tag(std::size_t size) {
    std::string_view text = rest_.substr(0, size);
    const char sign = peek(size + 2);
    if (sign == '-') {
      text = strip_right(text);
    } else if (sign != '+' && peek(size + 1) != '{') {
      const std::size_t line_start = text.rfind('\n') + 1;
      const bool starts_line = line_start != 0 || rest_.data() == source_.data() || rest_.data()[-1] == '\n';
      if (starts_line && strip_left(text.substr(line_start)).empty()) text = text.substr(0, line_start);
    }
    if (!text.empty()) add(Token::Kind::text, text.size());
    skip(size - text.size() + 2 + (sign == '-' || sign == '+'));
  }

  // Takes the end of a tag, such as "-%}", if it is next.
  bool tag_end(std::string_view closing) {
    const bool is_print = closing == "}}";
    const char sign = peek(0);
    const bool has_sign = sign == '-' || (sign == '+' && !is_print);
    if (!rest_.substr(has_sign).starts_with(closing)) return false;
    skip(has_sign + closing.size());
    if (sign == '-') skip_spaces();
    if (!has_sign && !is_print) skip("\n");
    return true;
  }

  void text_and_tag() {
    std::size_t at = rest_.find('{');
    while (at != rest_.npos && peek(at + 1) != '{' && peek(at + 1) != '%' && peek(at + 1) != '#')
      at = rest_.find('{', at + 1);
    if (at == rest_.npos) return add(Token::Kind::text, rest_.size());
    const char kind = peek(at + 1);
    text_before_tag(at);
    if (kind == '#') return comment();
    if (kind == '{') return tag(Token::Kind::print_begin, "}}", Token::Kind::print_end);
    if (!raw_block()) tag(Token::Kind::block_begin, "%}", Token::Kind::block_end);
  }

  void comment() {
    const std::size_t end = rest_.find("#}");
    if (end == rest_.npos) invalid("the comment never ends");
    skip(end - (end != 0 && (peek(end - 1) == '-' || peek(end - 1) == '+')));
    tag_end("#}");
  }

  // The length of " word " at the start of a tag's text, if the tag holds nothing else.
  static std::optional<std::size_t> lone_word(std::string_view tag, std::string_view word) {
    std::string_view after = strip_left(tag);
    if (!after.starts_with(word)) return std::nullopt;
    after = strip_left(after.substr(word.size()));
    if (!after.starts_with("%}") && !after.starts_with("-%}") && !after.starts_with("+%}"))
      return std::nullopt;
    return tag.size() - after.size();
  }

  bool raw_block() {
    const std::optional<std::size_t> opening = lone_word(rest_, "raw");
    if (!opening || peek(*opening) == '+') return false;
    skip(*opening);
    if (!skip("%}")) tag_end("%}");
    for (std::size_t at = 0; (at = rest_.find("{%", at)) != rest_.npos; ++at) {
      const std::size_t inside = at + 2 + (peek(at + 2) == '-' || peek(at + 2) == '+');
      if (const std::optional<std::size_t> closing = lone_word(rest_.substr(inside), "endraw")) {
        text_before_tag(at);
        skip(*closing);
        return tag_end("%}");
      }
    }
    invalid("the raw block never ends");
  }

  void tag(Token::Kind begin, std::string_view closing, Token::Kind end) {
    add(begin, 0);
    // Inside brackets, "}}" closes two dicts. The parser sees that they match.
    for (int brackets = 0; skip_spaces(), brackets > 0 || !tag_end(closing);) {
      if (rest_.empty()) invalid("the tag never ends");
      const char c = rest_[0];
      brackets += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
      token();
    }
    tokens_.push_back({end, tokens_.back().line, closing, Value::none()});
  }

  void token() {
    const char c = rest_[0];
    if (is_digit(c)) return number();
    if (c == '"' || c == '\'') return string();
    if (is_in_name(c))
      return add(Token::Kind::name, std::ranges::find_if_not(rest_, is_in_name) - rest_.begin());
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (rest_.starts_with(pair)) return add(Token::Kind::symbol, 2);
    }
    if (std::string_view("+-*/%~[](){}<>=.:|,").find(c) == std::string_view::npos)
      invalid("unexpected '{}'", rest_.substr(0, utf8::decode(rest_, 0).size));
    add(Token::Kind::symbol, 1);
  }

  std::size_t digits_end(std::size_t at) const {
    while (is_digit(peek(at)) || (peek(at) == '_' && is_digit(peek(at + 1)))) ++at;
    return at;
  }

  void number() {
    const std::size_t whole = digits_end(0);
    std::size_t end = whole;
    if (rest_.data()[-1] != '.') {  // a.0.1 is two subscripts
      if (peek(end) == '.' && is_digit(peek(end + 1))) end = digits_end(end + 1);
      const std::size_t exponent = end + 1 + (peek(end + 1) == '+' || peek(end + 1) == '-');
      if ((peek(end) | 32) == 'e' && is_digit(peek(exponent))) end = digits_end(exponent);
    }
    std::string digits(rest_.substr(0, end));
    std::erase(digits, '_');
    if (end != whole) {
      if (const auto real = parse_number<double>(digits))
        return add(Token::Kind::literal, end, Value::real(*real));
    } else if (const auto integer = parse_number<std::int64_t>(digits)) {
      const bool has_prefix =
          rest_[0] == '0' && (*integer != 0 || std::string_view("box").find(peek(1) | 32) < 3);
      if (!has_prefix) return add(Token::Kind::literal, end, Value::integer(*integer));
    }
    unsupported("a number of this size or base");
  }

  void string() {
    std::string text;
    std::size_t at = 1;
    while (at < rest_.size() && rest_[at] != rest_[0]) {
      const char c = rest_[at++];
      if (c == '\\' && at < rest_.size()) {
        at += unescape(rest_.substr(at), text);
      } else {
        text += c;
      }
    }
    if (at == rest_.size()) invalid("the string never ends");
    add(Token::Kind::literal, at + 1, Value::string(arena_.copy(text)));
  }

  std::string_view source_;
  std::string_view rest_;
  Arena& arena_;
  std::uint32_t line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, Arena& arena) {
  return Lexer(arena.copy(with_plain_newlines(source)), arena).run();
}

}  // namespace tessera::jinja
