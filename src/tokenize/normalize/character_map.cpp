// The normalizers that treat each character on its own: NFD, NFKD, Lowercase, StripAccents and BERT's.
//
// Each is written as a plain function on code points, which is far too slow for a corpus. So its result for
// each character is kept in a table, and only a run of combining marks, which may change order, calls it
// again.
#include <utf8proc.h>

#include <array>
#include <atomic>
#include <functional>

#include "tokenize/byte_pairs.h"
#include "tokenize/normalize/normalizer.h"
#include "tokenize/normalize/old_categories.h"

namespace tessera {
namespace {

using Codes = std::u32string;

int combining_class(char32_t code) {
  return unicode::properties(code).in_unicode_9
             ? utf8proc_get_property(static_cast<int>(code))->combining_class
             : 0;
}

void decompose(Codes& codes, bool compatibility) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  Codes parts;
  for (const char32_t code : codes) {
    std::array<utf8proc_int32_t, 32> found{static_cast<utf8proc_int32_t>(code)};
    const bool is_known = unicode::properties(code).in_unicode_9;
    parts.append(
        found.begin(),
        found.begin() +
            (is_known ? utf8proc_decompose_char(found[0], found.data(), found.size(), options, nullptr) : 1));
  }
  for (auto run = parts.begin(); (run = std::find_if(run, parts.end(), combining_class)) != parts.end();) {
    const auto end = std::find_if_not(run, parts.end(), combining_class);
    std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
  codes = std::move(parts);
}

// The reference knows Unicode 17, and Debian's utf8proc only 15.
char32_t lower_case_of(char32_t code) {
  struct Capitals {
    char32_t first, last, lower;
  };
  static constexpr Capitals kNewer[] = {{0x1C89, 0x1C89, 0x1C8A},    {0xA7CB, 0xA7CB, 0x264},
                                        {0xA7CC, 0xA7CC, 0xA7CD},    {0xA7CE, 0xA7CE, 0xA7CF},
                                        {0xA7D2, 0xA7D2, 0xA7D3},    {0xA7D4, 0xA7D4, 0xA7D5},
                                        {0xA7DA, 0xA7DA, 0xA7DB},    {0xA7DC, 0xA7DC, 0x19B},
                                        {0x10D50, 0x10D65, 0x10D70}, {0x16EA0, 0x16EB8, 0x16EBB}};
  for (const auto& [first, last, lower] : kNewer) {
    if (code >= first && code <= last) return code - first + lower;
  }
  return utf8proc_tolower(static_cast<int>(code));
}

void lower_each(Codes& codes) {
  Codes lower;
  for (const char32_t code : codes) code == U'İ' ? lower += U"i\u0307" : lower += lower_case_of(code);
  codes = std::move(lower);
}

bool bert_drops(char32_t code) {
  const std::string_view category = unicode::category_in_unicode_8(code);
  const bool is_control = category == "Cc" || category == "Cf" || category == "Co";
  return code == 0xFFFD || (is_control && code != '\t' && code != '\n' && code != '\r');
}

bool bert_calls_chinese(char32_t code) {
  static constexpr std::pair<char32_t, char32_t> kBlocks[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kBlocks,
                             [&](auto block) { return code >= block.first && code <= block.second; });
}

void normalize_for_bert(Codes& codes, step::BertNormalizer settings) {
  Codes clean;
  for (const char32_t code : codes) {
    if (settings.clean_text && bert_drops(code)) continue;
    if (settings.pad_chinese && bert_calls_chinese(code)) {
      clean += {' ', code, ' '};
    } else {
      clean += settings.clean_text && unicode::class_of(code) == unicode::Class::whitespace ? U' ' : code;
    }
  }
  codes = std::move(clean);
  if (settings.strip_accents) {
    decompose(codes, false);
    std::erase_if(codes, [](char32_t code) { return unicode::category_in_unicode_8(code) == "Mn"; });
  }
  if (settings.lowercase) lower_each(codes);
}

class CharacterMap final : public Normalizer {
 public:
  explicit CharacterMap(std::function<void(Codes&)> transform) : transform_(std::move(transform)) {
    for (int byte = 0; byte < 256; ++byte) {
      if (byte >= 0x80 || entry_of(byte).changes) suspects_.add_with_any_second(static_cast<char>(byte));
    }
  }

  ~CharacterMap() override {
    for (const std::atomic<const Page*>& page : pages_) delete page.load();
  }

  [[gnu::flatten]] void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    for (std::size_t at = 0, end = 0; (at = suspects_.find(text, end)) < text.size();) {
      const utf8::Char first = utf8::decode(text, at);
      const Entry& entry = entry_of(first.code);
      end = at + first.size;
      if (entry.has_marks) [[unlikely]] {
        for (utf8::Char next{}; end < text.size() && joins_run((next = utf8::decode(text, end)).code);)
          end += next.size;
      }
      if (end == at + first.size && entry.size != Entry::kTooLong) [[likely]] {
        if (entry.changes) rewrite.replace(at, end, {entry.bytes.data(), entry.size});
      } else if (const std::string run = transformed(text.substr(at, end - at));
                 run != text.substr(at, end - at)) {
        rewrite.replace(at, end, run);
      }
    }
  }

  bool is_boundary(Gap gap) const override { return !joins_run(gap.after); }

 private:
  // What one character becomes.
  struct Entry {
    static constexpr std::uint8_t kTooLong = 255;
    std::array<char, 13> bytes;
    std::uint8_t size = 1;
    bool changes = false;
    bool has_marks = false;
  };
  using Page = std::array<Entry, 256>;

  bool joins_run(char32_t code) const { return entry_of(code).has_marks || entry_of(code).size == 0; }

  const Entry& entry_of(char32_t code) const {
    const Page* page = pages_[code >> 8].load(std::memory_order_acquire);
    return (page != nullptr ? *page : fill_page(code >> 8))[code & 0xFF];
  }

  // A corpus uses few pages, so each is made when it is first needed. Invalid bytes stay as they are.
  // Two threads may both make one, because a child of fork() would wait for a lock for ever.
  [[gnu::noinline]] const Page& fill_page(char32_t number) const {
    auto page = std::make_unique<Page>();
    for (char32_t code = number << 8; code < (number + 1) << 8 && code < utf8::kInvalid; ++code) {
      Codes codes{code};
      transform_(codes);
      const std::string bytes = as_utf8(codes);
      Entry& entry = (*page)[code & 0xFF];
      entry.size =
          bytes.size() <= entry.bytes.size() ? bytes.copy(entry.bytes.data(), bytes.size()) : Entry::kTooLong;
      entry.changes = codes != Codes{code};
      entry.has_marks = std::ranges::any_of(codes, combining_class);
    }
    const Page* filled = nullptr;
    return pages_[number].compare_exchange_strong(filled, page.get()) ? *page.release() : *filled;
  }

  [[gnu::noinline]] std::string transformed(std::string_view text) const {
    Codes codes;
    for (std::size_t at = 0; at < text.size(); at += utf8::decode(text, at).size)
      codes += utf8::decode(text, at).code;
    transform_(codes);
    return as_utf8(codes);
  }

  static std::string as_utf8(const Codes& codes) {
    std::string bytes;
    for (const char32_t code : codes) utf8::append(bytes, code);
    return bytes;
  }

  std::function<void(Codes&)> transform_;
  BytePairs suspects_;
  mutable std::array<std::atomic<const Page*>, utf8::kInvalid / 256 + 1> pages_{};  // owned, or null
};

}  // namespace

std::unique_ptr<Normalizer> decomposer(bool compatibility) {
  return std::make_unique<CharacterMap>([=](Codes& codes) { decompose(codes, compatibility); });
}

std::unique_ptr<Normalizer> lowercaser() { return std::make_unique<CharacterMap>(lower_each); }

std::unique_ptr<Normalizer> accent_stripper() {
  return std::make_unique<CharacterMap>([](Codes& codes) {
    std::erase_if(codes, [](char32_t code) { return unicode::category_in_unicode_9(code).starts_with('M'); });
  });
}

std::unique_ptr<Normalizer> bert_normalizer(step::BertNormalizer settings) {
  return std::make_unique<CharacterMap>([=](Codes& codes) { normalize_for_bert(codes, settings); });
}

}  // namespace tessera
