#include "tokenize/split/regex.h"

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "base/pcre2.h"
#include "tokenize/split/piece_batcher.h"

namespace tessera {
namespace {

// PCRE2's working memory. One for each thread serves every pattern.
struct MatchScratch {
  MatchScratch() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }
  Pcre2Pointer<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Pcre2Pointer<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, 64 << 20, nullptr),
                                      pcre2_jit_stack_free};
  Pcre2Pointer<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

// Makes pieces of the stretches of a text, each of which is a delimiter or not.
class PieceMaker {
 public:
  PieceMaker(Delimiters rule, PieceSink& sink) : rule_(rule), batcher_(sink) {}

  void add_stretch(std::size_t start, std::size_t end, bool is_delimiter) {
    const bool joins = (rule_ == Delimiters::merged_with_previous && is_delimiter && !after_delimiter_) ||
                       (rule_ == Delimiters::merged_with_next && !is_delimiter && after_delimiter_) ||
                       (rule_ == Delimiters::contiguous && is_delimiter == after_delimiter_);
    if (!joins) {
      batcher_.add(open_, start);
      open_ = rule_ == Delimiters::removed && is_delimiter ? end : start;
    }
    after_delimiter_ = is_delimiter;
  }

  void finish(std::size_t end) {
    batcher_.add(open_, end);
    batcher_.flush();
  }

 private:
  Delimiters rule_;
  PieceBatcher batcher_;
  std::size_t open_ = 0;
  bool after_delimiter_ = false;
};

class RegexSplitter final : public Splitter {
 public:
  explicit RegexSplitter(const RegexSplit& split) : delimiters_(split.delimiters), inverted_(split.inverted) {
    const std::string translated = to_pcre2(split.regex, split.dialect);
    int error = 0;
    PCRE2_SIZE place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(), PCRE2_UTF,
                              &error, &place, nullptr));
    if (!code_) fail("the pattern does not compile: {}; check its syntax", pcre2_message(error));
    // Where this fails, matching falls back on the interpreter.
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  }

  void split(PaddedText text, PieceSink& sink) const override {
    std::string mended;
    const std::string_view subject = as_valid_utf8(text, mended);
    PieceMaker pieces(delimiters_, sink);
    std::size_t done = 0;
    bool matched_before = false;
    for (std::size_t from = 0; from < subject.size();) {
      const auto [start, end] = find(subject, from);
      if (start == subject.size()) break;
      // An empty match that touches the match before it does not count.
      if (end != done || !matched_before) {
        if (done != start) pieces.add_stretch(done, start, inverted_);
        pieces.add_stretch(start, end, !inverted_);
      }
      matched_before = true;
      done = end;
      from = start == end ? end + utf8::decode(subject, end).size : end;
    }
    if (done != subject.size()) pieces.add_stretch(done, subject.size(), inverted_);
    pieces.finish(subject.size());
  }

 private:
  // An invalid byte splits as punctuation does.
  static std::string_view as_valid_utf8(std::string_view text, std::string& copy) {
    for (std::size_t at = 0, step = 0; (step = utf8::find_invalid(text.substr(at))) != text.npos;) {
      if (copy.empty()) copy = text;
      at += step;
      copy[at++] = '!';
    }
    return copy.empty() ? text : copy;
  }

  // The next match, or an empty one at the end.
  std::pair<std::size_t, std::size_t> find(std::string_view subject, std::size_t from) const {
    static thread_local MatchScratch scratch;
    const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(),
                                   from, PCRE2_NO_UTF_CHECK, scratch.data.get(), scratch.context.get());
    if (status == PCRE2_ERROR_NOMATCH) return {subject.size(), subject.size()};
    if (status < 0) fail("the split pattern gave up: {}; simplify the pattern", pcre2_message(status));
    const PCRE2_SIZE* match = pcre2_get_ovector_pointer(scratch.data.get());
    return {match[0], match[1]};
  }

  Pcre2Pointer<pcre2_code> code_{nullptr, pcre2_code_free};
  Delimiters delimiters_;
  bool inverted_;
};

std::optional<Pattern> pattern_of(std::span<const RegexSplit> splits) {
  std::vector<std::string_view> regexes;
  for (const RegexSplit& split : splits) {
    // A pattern of one regex matches all of any text, so there is nothing between its matches to drop.
    const bool drops_nothing =
        splits.size() == 1 && split.delimiters == Delimiters::removed && split.inverted;
    if (split.delimiters != Delimiters::isolated && !drops_nothing) return std::nullopt;
    regexes.push_back(split.regex);
  }
  const std::optional<Pattern> known = recognize_pattern(regexes);
  // Oniguruma reads the {1,3}+ in cl100k's spelling as a repeat of a repeat.
  return known == Pattern::cl100k && splits.front().dialect != Dialect::tiktoken ? std::nullopt : known;
}

std::unique_ptr<Splitter> lone_splitter(const RegexSplit& split) {
  for (const bool individual : {true, false}) {
    if (split.regex == digits_step(individual).regex && split.delimiters == Delimiters::isolated)
      return digit_splitter(individual);
  }
  return regex_splitter(split);
}

}  // namespace

std::unique_ptr<Splitter> regex_splitter(const RegexSplit& split) {
  return std::make_unique<RegexSplitter>(split);
}

std::vector<RegexSplit> splits_of(Pattern pattern) {
  std::vector<RegexSplit> splits;
  for (const std::string_view regex : regexes_of(pattern)) splits.push_back({std::string(regex)});
  return splits;
}

std::vector<std::unique_ptr<Splitter>> splitters_for(std::span<const RegexSplit> splits) {
  std::vector<std::unique_ptr<Splitter>> splitters;
  while (!splits.empty()) {
    std::size_t count = std::min(splits.size(), kMaxRegexesOfPattern);
    std::optional<Pattern> known;
    while (!(known = pattern_of(splits.first(count))) && count > 1) --count;
    splitters.push_back(known ? pattern_splitter(*known) : lone_splitter(splits.front()));
    splits = splits.subspan(count);
  }
  return splitters;
}

}  // namespace tessera
