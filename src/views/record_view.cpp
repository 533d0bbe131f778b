// TSV and JSONL: a line for each token. Only the positions are formatted for each row; the rest of a line
// depends on the id alone, so it is rendered once and then copied.
#include <fmt/core.h>

#include <cstring>

#include "base/decimal.h"
#include "views/cells.h"
#include "views/view.h"

namespace tessera::views {
namespace {

char* put(char* out, std::string_view text) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

char* put(char* out, std::uint64_t value) { return write_decimal(value, out); }

// One fixed-size move serves nearly every cell, with no branch on its length to mispredict.
char* put_padded(char* out, PaddedText text) {
  constexpr std::size_t kMove = 64;
  static_assert(kMove <= kPadding);
  std::memcpy(out, text.data(), kMove);
  return text.size() <= kMove ? out + text.size() : put(out, text);
}

std::string top_as_json(std::span<const Guess> top, const Vocabulary& vocabulary) {
  std::string out = "[";
  for (const Guess& guess : top) {
    if (out.size() > 1) out += ',';
    out += fmt::format(R"({{"id":{},"text":{},"logprob":{}}})", guess.id,
                       json_string(bytes_or_number(guess.id, vocabulary)), json_number(guess.logprob));
  }
  return out += ']';
}

// A dialect gives what stands before each field, and spells the values.
struct Tsv {
  static constexpr std::string_view kDoc = "", kIndex = "\t", kId = "\t", kStart = "\t", kEnd = "\t";
  static constexpr std::string_view kNull = "", kNoScores = "\t\t\t\t", kNoBaseline = "\t\t\t", kClose = "\n";

  static std::string header(bool has_scores, bool has_baseline, bool has_mask, bool has_labels) {
    return fmt::format("doc\tindex\tid\tstart\tend\ttext\tbytes\tpart_of{}{}{}{}\n",
                       has_scores ? "\tnll\trank\tentropy\ttop" : "",
                       has_baseline ? "\tbaseline_nll\tkl\tbaseline_top" : "", has_mask ? "\ttrained" : "",
                       has_labels ? "\tlabel" : "");
  }
  static std::string label(std::string_view json, bool has_column) {
    return !has_column ? "" : '\t' + csv_quoted(json, '\t');
  }
  static std::string_view trained(std::optional<bool> flag, bool has_column) {
    return !has_column ? "" : !flag ? "\t" : *flag ? "\ttrue" : "\tfalse";
  }
  static std::string text(std::string_view bytes) { return text_cell(bytes); }
  static std::string text_and_bytes(std::string_view shown, std::string_view bytes) {
    return fmt::format("\t{}\t{}\t", text(shown), hex(bytes));
  }
  static std::string scores(const TokenScore& score, std::string_view top) {
    return fmt::format("\t{}\t{}\t{}\t{}", number(score.nll), score.rank, number(score.entropy),
                       csv_quoted(top, '\t'));
  }
  static std::string baseline(const BaselineScore& score, std::string_view top) {
    return fmt::format("\t{}\t{}\t{}", number(score.nll), number(score.kl), csv_quoted(top, '\t'));
  }
};

struct Jsonl {
  static constexpr std::string_view kDoc = R"({"doc":)", kIndex = R"(,"index":)", kId = R"(,"id":)",
                                    kStart = R"(,"start":)", kEnd = R"(,"end":)";
  static constexpr std::string_view kNull = "null", kClose = "}\n",
                                    kNoScores = R"(,"nll":null,"rank":null,"entropy":null,"top":null)",
                                    kNoBaseline = R"(,"baseline_nll":null,"kl":null,"baseline_top":null)";

  static std::string header(bool /*has_scores*/, bool /*has_baseline*/, bool /*has_mask*/,
                            bool /*has_labels*/) {
    return "";
  }
  static std::string label(std::string_view json, bool /*has_column*/) {
    return json.empty() ? "" : fmt::format(R"(,"label":{})", json);
  }
  static std::string_view trained(std::optional<bool> flag, bool /*has_column*/) {
    return !flag ? "" : *flag ? R"(,"trained":true)" : R"(,"trained":false)";
  }
  static std::string text(std::string_view bytes) { return json_string(bytes); }
  static std::string text_and_bytes(std::string_view shown, std::string_view bytes) {
    return fmt::format(R"(,"text":{},"bytes":"{}","part_of":)", text(shown), hex(bytes));
  }
  static std::string scores(const TokenScore& score, std::string_view top) {
    return fmt::format(R"(,"nll":{},"rank":{},"entropy":{},"top":{})", json_number(score.nll), score.rank,
                       json_number(score.entropy), top);
  }
  static std::string baseline(const BaselineScore& score, std::string_view top) {
    return fmt::format(R"(,"baseline_nll":{},"kl":{},"baseline_top":{})", json_number(score.nll),
                       json_number(score.kl), top);
  }
};

template <class Dialect>
class RecordView final : public View {
 public:
  explicit RecordView(const ViewSetup& setup)
      : out_(setup.out),
        vocabulary_(setup.vocabulary),
        has_scores_(setup.has_scores),
        has_baseline_(setup.has_baseline),
        places_(setup.vocabulary.size()) {}

  void finish(std::span<const Figure> /*summary*/) override { begin({}); }

  void add(std::span<const Row> rows) override {
    if (!rows.empty()) begin(rows.front());
    // The tables outgrow the cache. In loops of their own, the rows' misses overlap.
    for (const Row& row : rows) __builtin_prefetch(&places_[row.kind == TokenKind::unused ? 0 : row.id]);
    for (const Row& row : rows) {
      if (row.kind == TokenKind::unused) continue;
      Place& place = places_[row.id];
      if (place.id_size == 0) place = render(row.id);
      __builtin_prefetch(rendered_.data() + place.start);
      __builtin_prefetch(rendered_.data() + place.start + place.id_size + place.text_size);
    }
    for (const Row& row : rows) {
      row.kind == TokenKind::unused ? put_unknown(row) : put_token(row);
      if (has_scores_) put_scores(row);
      if (has_mask_ || row.trained) out_.buffer().append(Dialect::trained(row.trained, has_mask_));
      if (has_labels_ || !row.label.empty()) out_.buffer().append(Dialect::label(row.label, has_labels_));
      out_.buffer().set_end(put(out_.buffer().room(Dialect::kClose.size()), Dialect::kClose));
    }
  }

 private:
  // Where an id's cells lie in `rendered_`.
  struct Place {
    std::size_t start = 0;
    std::uint32_t id_size = 0;
    std::uint32_t text_size = 0;
  };

  // The first row decides whether there are columns for a mask and for other labels.
  void begin(const Row& first) {
    if (std::exchange(has_begun_, true)) return;
    has_mask_ = first.trained.has_value();
    has_labels_ = !first.label.empty();
    out_.write(Dialect::header(has_scores_, has_baseline_, has_mask_, has_labels_));
  }

  void put_token(const Row& row) {
    constexpr std::size_t kMaxOtherBytes = 256;  // four numbers, their names, and two characters
    const Place& place = places_[row.id];
    const char* cells = rendered_.data() + place.start;

    char* out = out_.buffer().room(kMaxOtherBytes + place.id_size + place.text_size);
    out = put(put(out, Dialect::kDoc), row.doc);
    out = put(put(out, Dialect::kIndex), row.index);
    out = put_padded(out, PaddedText::assume({cells, place.id_size}));
    out = put(put(out, Dialect::kStart), row.start);
    out = put(put(out, Dialect::kEnd), row.end);
    out = put_padded(out, PaddedText::assume({cells + place.id_size, place.text_size}));
    out = row.has_partial_character() ? put(out, Dialect::text(row.part_of())) : put(out, Dialect::kNull);
    out_.buffer().set_end(out);
  }

  [[gnu::noinline]] void put_unknown(const Row& row) {
    out_.buffer().append(fmt::format("{}{}{}{}{}{}{}{}{}{}{}{}", Dialect::kDoc, row.doc, Dialect::kIndex,
                                     row.index, Dialect::kId, row.id, Dialect::kStart, row.start,
                                     Dialect::kEnd, row.end, Dialect::text_and_bytes(row.text(), ""),
                                     Dialect::kNull));
  }

  void put_scores(const Row& row) {
    if (row.score.scored()) {
      out_.buffer().append(Dialect::scores(row.score, top_as_json(row.top, vocabulary_)));
      if (has_baseline_)
        out_.buffer().append(Dialect::baseline(row.baseline, top_as_json(row.baseline_top, vocabulary_)));
    } else {
      out_.buffer().append(Dialect::kNoScores);
      if (has_baseline_) out_.buffer().append(Dialect::kNoBaseline);
    }
  }

  [[gnu::noinline]] Place render(TokenId id) {
    const std::string id_cell = fmt::format("{}{}", Dialect::kId, id);
    const std::string text_cells = Dialect::text_and_bytes(vocabulary_.bytes(id), vocabulary_.bytes(id));
    const Place place{rendered_.size(), static_cast<std::uint32_t>(id_cell.size()),
                      static_cast<std::uint32_t>(text_cells.size())};
    rendered_.append(id_cell + text_cells);
    return place;
  }

  TextOutput& out_;
  const Vocabulary& vocabulary_;
  bool has_scores_;
  bool has_baseline_;
  bool has_mask_ = false;
  bool has_labels_ = false;
  bool has_begun_ = false;
  std::vector<Place> places_;
  Buffer<char> rendered_;
};

}  // namespace

std::unique_ptr<View> make_tsv_view(const ViewSetup& setup) {
  return std::make_unique<RecordView<Tsv>>(setup);
}

std::unique_ptr<View> make_jsonl_view(const ViewSetup& setup) {
  return std::make_unique<RecordView<Jsonl>>(setup);
}

}  // namespace tessera::views
