// The HTML view. The file holds the tokens as JSON, in sections of a screenful or so, and its script draws
// only the sections in sight. What only a token's card shows is kept apart and parsed on demand.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "views/cells.h"
#include "views/display.h"
#include "views/page.h"
#include "views/view.h"

namespace tessera::views {
namespace {

constexpr std::uint64_t kMaxPageTokens = 1'000'000;
constexpr std::size_t kMaxPageGuesses = 10;
constexpr std::size_t kShortSection = 500;  // rows; from here on a new line or document begins a section
constexpr std::size_t kLongSection = 3000;  // from here on a new character does
constexpr double kThousandths = 1e3, kMillionths = 1e6;

// The page shows few digits, and whole numbers are the shortest to write and quickest to parse.
std::string counted_in(double parts, float value) {
  if (!std::isfinite(value)) return json_number(value);
  return std::abs(value) < 1e12F ? std::to_string(std::llround(value * parts))
                                 : fmt::format("{}", value * parts);
}

// Two infinite losses are no change.
float change_in_loss(const Row& row) {
  return row.score.nll == row.baseline.nll ? 0 : row.score.nll - row.baseline.nll;
}

class PageView final : public View {
 public:
  explicit PageView(const ViewSetup& setup)
      : out_(setup.out),
        vocabulary_(setup.vocabulary),
        has_scores_(setup.has_scores),
        has_baseline_(setup.has_baseline),
        is_used_(setup.vocabulary.size()) {
    out_.write(page_start(Page::tokens, setup.title));
  }

  void add(std::span<const Row> rows) override {
    for (const Row& row : rows) {
      count(row);
      if (tokens_ > kMaxPageTokens) continue;
      if (begins_section(row)) write_section();
      section_.push_back(row);
    }
  }

  void finish(std::span<const Figure> summary) override {
    if (!section_.empty()) write_section();
    write_vocabulary();
    const std::vector<Figure> counts = own_summary();
    out_.write(page_end(Page::tokens, summary.empty() ? counts : summary,
                        notice_of_omission(kMaxPageTokens, tokens_, "tokens")));
  }

 private:
  void count(const Row& row) {
    documents_ += tokens_ == 0 || row.doc != last_doc_;
    last_doc_ = row.doc;
    ++tokens_;
    untrained_ += row.trained == false;
    bytes_ += row.kind == TokenKind::special ? 0 : row.bytes.size();
    split_characters_ += row.begun ? 1 : 0;
  }

  std::vector<Figure> own_summary() const {
    std::vector<Figure> figures = {
        {"tokens", with_commas(tokens_)},
        {"documents", with_commas(documents_)},
        {"bytes a token", tokens_ == 0 ? "-" : fmt::format("{:.2f}", 1.0 * bytes_ / tokens_)},
        {"split characters", with_commas(split_characters_)}};
    if (untrained_ != 0)
      figures.insert(figures.begin() + 1, {"trained tokens", with_commas(tokens_ - untrained_)});
    return figures;
  }

  bool begins_section(const Row& row) const {
    if (section_.size() < kShortSection) return false;
    const Row& last = section_.back();
    return row.doc != last.doc || (last.bytes.ends_with('\n') && !row.choice) ||
           section_.size() >= (row.continued ? 2 * kLongSection : kLongSection);
  }

  // See page/tokens.js for the reader's side.
  void write_section() {
    std::string ids = "[", losses = "[", runs = "[", fragments = "[", details = "[", untrained = "[";
    std::string labels = "[", divergences = "[", changes = "[";
    for (std::size_t i = 0; i < section_.size(); ++i) {
      const Row& row = section_[i];
      append_item(ids, use(row.id));
      if (row.kind == TokenKind::unused) unknown_ids_.insert(row.id);
      const auto if_scored = [&](double parts, float value) {
        return row.score.scored() ? counted_in(parts, value) : "null";
      };
      if (has_scores_) append_item(losses, if_scored(kThousandths, row.score.nll));
      if (has_baseline_) {
        append_item(divergences, if_scored(kMillionths, row.baseline.kl));
        append_item(changes, if_scored(kMillionths, change_in_loss(row)));
      }
      if (row.trained == false) append_item(untrained, std::to_string(i));
      if (!row.label.empty()) append_item(labels, fmt::format("[{},{}]", i, json_string(row.label)));
      if (i == 0 || row.doc != section_[i - 1].doc || row.index != section_[i - 1].index + 1 ||
          row.choice != section_[i - 1].choice) {
        const std::string choice = row.choice ? fmt::format(",{},{},{}", row.choice->number,
                                                            row.choice->is_right, row.choice->is_picked)
                                              : "";
        append_item(runs, fmt::format("[{},{},{}{}]", i, row.doc, row.index, choice));
      }
      if (row.has_partial_character()) {
        append_item(fragments, fmt::format("[{},{},{},{:d}]", i, json_string(row.running_text()),
                                           json_string(visible(row.part_of())), row.continued.size != 0));
      }
      append_item(details, details_of(row));
    }
    std::string json =
        fmt::format(R"({{"ids":{}],"losses":{}],"runs":{}],"fragments":{}])", ids, losses, runs, fragments);
    if (untrained.size() > 1) json += fmt::format(R"(,"untrained":{}])", untrained);
    if (labels.size() > 1) json += fmt::format(R"(,"labels":{}])", labels);
    if (has_baseline_) json += fmt::format(R"(,"divergences":{}],"changes":{}])", divergences, changes);
    out_.write(json_element("section", json + '}'));
    out_.write(json_element("details", details + ']'));
    section_.clear();
  }

  std::string details_of(const Row& row) {
    std::string json = fmt::format("[{},{}", row.start, row.end - row.start);
    if (!row.score.scored()) return json += ']';
    append_item(json, std::to_string(row.score.rank));
    append_item(json, counted_in(kThousandths, row.score.entropy));
    append_guesses(json, row.top);
    if (has_baseline_) {
      json += ",[" + counted_in(kThousandths, row.baseline.nll);
      append_guesses(json, row.baseline_top);
      json += ']';
    }
    return json += ']';
  }

  void append_guesses(std::string& json, std::span<const Guess> top) {
    for (const Guess& guess : top.first(std::min(top.size(), kMaxPageGuesses))) {
      append_item(json, use(guess.id));
      append_item(json, counted_in(kThousandths, -guess.logprob));
    }
  }

  std::string use(std::int64_t id) {
    if (vocabulary_.contains(id)) is_used_[id] = true;
    return std::to_string(id);
  }

  void write_vocabulary() {
    std::string json = "{";
    for (TokenId id = 0; id < is_used_.size(); ++id) {
      if (!is_used_[id]) continue;
      const std::string_view bytes = vocabulary_.bytes(id);
      append_item(json, fmt::format(R"("{}":[{},{},"{}","{}"])", id, json_string(bytes),
                                    json_string(visible(bytes)), hex(bytes), name_of(vocabulary_.kind(id))));
    }
    for (const std::int32_t id : unknown_ids_)
      append_item(json, fmt::format(R"("{0}":["<{0}>","<{0}>","","unknown"])", id));
    out_.write(json_element("vocabulary", json + '}'));
  }

  TextOutput& out_;
  const Vocabulary& vocabulary_;
  bool has_scores_;
  bool has_baseline_;
  std::vector<bool> is_used_;
  std::set<std::int32_t> unknown_ids_;
  std::vector<Row> section_;

  std::uint64_t tokens_ = 0;
  std::uint64_t untrained_ = 0;
  std::uint64_t documents_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t split_characters_ = 0;
  std::uint64_t last_doc_ = 0;
};

}  // namespace

std::unique_ptr<View> make_page_view(const ViewSetup& setup) { return std::make_unique<PageView>(setup); }

}  // namespace tessera::views
