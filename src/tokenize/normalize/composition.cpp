// NFC and NFKC. Nearly all text is already normal, so only the stretches around unstable characters go to
// utf8proc.
#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "tokenize/normalize/normalizer.h"
#include "tokenize/pair_finder.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

// utf8proc orders combining marks in quadratic time. Unicode's stream-safe text has at most 30 in a row.
constexpr std::size_t kMaxMarks = 4096;

class Composer final : public Normalizer {
 public:
  explicit Composer(bool compatibility) : compatibility_(compatibility), suspects_(unstable_openings()) {}

  void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    for (std::size_t start = 0, end = 0; (start = next_unstable(text, end)) < text.size();) {
      end = end_of_unstable(text, start);
      if (start > 0) {
        const utf8::Char base = utf8::decode_before(text, start);
        if (unicode::properties(base.code).in_unicode_9) start -= base.size;
      }
      normalize_stretch(text, start, end, rewrite);
    }
  }

  bool is_boundary(Gap gap) const override { return !is_unstable(gap.after); }

 private:
  bool is_unstable(char32_t code) const {
    const unicode::Properties properties = unicode::properties(code);
    return compatibility_ ? properties.unstable_in_nfkc : properties.unstable_in_nfc;
  }

  // The first two bytes of each unstable character. They all lie below U+30000.
  BytePairs unstable_openings() const {
    BytePairs pairs;
    std::string bytes;
    for (char32_t code = 0x80; code < 0x30000; ++code) {
      if (!is_unstable(code)) continue;
      bytes.clear();
      utf8::append(bytes, code);
      pairs.add(bytes[0], bytes[1]);
    }
    return pairs;
  }

  std::size_t next_unstable(PaddedText text, std::size_t at) const {
    while ((at = suspects_.find(text, at)) < text.size() && !is_unstable(utf8::decode(text, at).code)) ++at;
    return std::min(at, text.size());
  }

  std::size_t end_of_unstable(std::string_view text, std::size_t at) const {
    std::size_t marks = 0;
    for (utf8::Char next{}; at < text.size() && is_unstable((next = utf8::decode(text, at)).code);
         at += next.size) {
      marks = unicode::class_of(next.code) == unicode::Class::mark ? marks + 1 : 0;
      if (marks > kMaxMarks)
        fail("over {} combining marks in a row cannot be normalized; remove them", kMaxMarks);
    }
    return at;
  }

  void normalize_stretch(std::string_view text, std::size_t start, std::size_t end, Rewrite& rewrite) const {
    const int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | (compatibility_ ? UTF8PROC_COMPAT : 0);
    utf8proc_uint8_t* bytes = nullptr;
    const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(&text[start]),
                                               end - start, &bytes, static_cast<utf8proc_option_t>(options));
    const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
    if (size < 0) fail("cannot normalize the text: {}; check the input", utf8proc_errmsg(size));
    const std::string_view normal(reinterpret_cast<const char*>(bytes), size);
    if (normal == text.substr(start, end - start)) return;
    // The base often stays as it is, and then keeps offsets of its own.
    const std::size_t base = utf8::decode(text, start).size;
    const std::size_t same = normal.starts_with(text.substr(start, base)) && start + base < end ? base : 0;
    rewrite.replace(start + same, end, normal.substr(same));
  }

  bool compatibility_;
  PairFinder suspects_;
};

}  // namespace

std::unique_ptr<Normalizer> composer(bool compatibility) { return std::make_unique<Composer>(compatibility); }

}  // namespace tessera
