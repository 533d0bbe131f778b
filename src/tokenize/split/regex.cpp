#include "tokenize/split/regex.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/pcre2.h"
#include "tokenize/split/piece_batcher.h"

namespace tessera {
namespace {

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
  explicit RegexSplitter(const RegexSplit& split)
      : regex_(to_pcre2(split.regex, split.dialect), PCRE2_UTF),
        delimiters_(split.delimiters),
        inverted_(split.inverted) {}

  void split(PaddedText text, PieceSink& sink) const override {
    std::string mended;
    const std::string_view subject = as_valid_utf8(text, mended);
    PieceMaker pieces(delimiters_, sink);
    std::size_t done = 0;
    regex_.for_each_match(subject, PCRE2_NO_UTF_CHECK, [&](std::size_t start, std::size_t end) {
      if (start == subject.size()) return;
      if (done != start) pieces.add_stretch(done, start, inverted_);
      pieces.add_stretch(start, end, !inverted_);
      done = end;
    });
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

  Pcre2 regex_;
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
