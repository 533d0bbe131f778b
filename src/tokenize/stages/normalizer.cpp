// NFC and NFKC. Nearly all text is already normal, so only the stretches around unstable characters go to
// utf8proc.
#include <utf8proc.h>

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "tokenize/stages/rewrite.h"
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

using step::NormalForm;

// utf8proc orders combining marks in quadratic time. Unicode's stream-safe text has at most 30 in a row.
constexpr std::size_t kMaxMarks = 4096;

class Normalization {
 public:
  explicit Normalization(NormalForm form) : form_(form) {}

  void apply(PaddedText text, Rewrite& rewrite) const {
    for (std::size_t start = 0, end = 0; (start = next_unstable(text, end)) < text.size();) {
      end = end_of_unstable(text, start);
      if (start > 0) {
        const utf8::Char base = utf8::decode_before(text, start);
        if (unicode::properties(base.code).in_unicode_9) start -= base.size;
      }
      normalize_stretch(text, start, end, rewrite);
    }
  }

  bool is_stable(PaddedText text) const { return next_unstable(text, 0) == text.size(); }

  bool is_unstable(utf8::Char found) const {
    const unicode::Properties properties = unicode::properties(found.code);
    return form_ == NormalForm::nfc ? properties.unstable_in_nfc : properties.unstable_in_nfkc;
  }

 private:
  std::size_t next_unstable(PaddedText text, std::size_t at) const {
    while (at < text.size()) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, text.data() + at, sizeof eight);
      const utf8::Char next = utf8::decode(text, at);
      if (is_unstable(next)) return at;
      at += (eight & 0x8080808080808080) == 0 ? sizeof eight : next.size;
    }
    return text.size();
  }

  std::size_t end_of_unstable(std::string_view text, std::size_t at) const {
    std::size_t marks = 0;
    for (utf8::Char next{}; at < text.size() && is_unstable(next = utf8::decode(text, at)); at += next.size) {
      marks = unicode::class_of(next.code) == unicode::Class::mark ? marks + 1 : 0;
      if (marks > kMaxMarks)
        fail("over {} combining marks in a row cannot be normalized; remove them", kMaxMarks);
    }
    return at;
  }

  void normalize_stretch(std::string_view text, std::size_t start, std::size_t end, Rewrite& rewrite) const {
    const int options =
        UTF8PROC_STABLE | UTF8PROC_COMPOSE | (form_ == NormalForm::nfkc ? UTF8PROC_COMPAT : 0);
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

  NormalForm form_;
};

class Normalizer final : public Stage {
 public:
  Normalizer(std::unique_ptr<Tokenizer> inner, NormalForm form)
      : Stage(std::move(inner)), normalization_(form) {}

  // The characters on both sides must stay as they are, so the one after those must not join them either.
  std::size_t last_cut(std::string_view window) const override {
    const auto changes = [&](utf8::Char found) { return normalization_.is_unstable(found); };
    return last_inner_cut_where(window, [&](std::size_t cut) {
      const utf8::Char after = utf8::decode(window, cut);
      const std::size_t next = cut + after.size;
      return next + 4 <= window.size() && !changes(utf8::decode_before(window, cut)) && !changes(after) &&
             !changes(utf8::decode(window, next));
    });
  }

 private:
  bool leaves_alone(PaddedText text) const override { return normalization_.is_stable(text); }

  void encode(PaddedText text, const Call& call) const override {
    Rewrite rewrite(text, call.scratch);
    normalization_.apply(text, rewrite);
    call.pass_changed(rewrite.finish(), [&](TextSpan span) { return rewrite.to_original(span); });
  }

  Normalization normalization_;
};

}  // namespace

std::string normalized(std::string_view text, NormalForm form) {
  const Buffer<char> padded(text);
  Buffer<char> changed;
  Rewrite rewrite(padded, changed);
  Normalization(form).apply(padded, rewrite);
  return std::string(rewrite.finish());
}

std::unique_ptr<Tokenizer> with_normalizer(std::unique_ptr<Tokenizer> inner, NormalForm form) {
  return std::make_unique<Normalizer>(std::move(inner), form);
}

}  // namespace tessera
