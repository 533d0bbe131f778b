// The terminal's view: a line of the text with its tokens in alternating colours, a table of those tokens
// under it, and so on. Columns are aligned within a block, so nothing waits for the end of the input.
#include <fmt/core.h>

#include <cmath>

#include "base/escape.h"
#include "views/cells.h"
#include "views/display.h"
#include "views/view.h"

namespace tessera::views {
namespace {

constexpr std::size_t kShortLine = 40;  // columns; from here on a newline ends the block
constexpr std::size_t kFullLine = 72;   // from here on a new word does
constexpr std::size_t kMaxRows = 64;    // from here on a new character does
constexpr float kSurprising = 7;        // nats: less likely than one in a thousand

class TableView final : public View {
 public:
  explicit TableView(const ViewSetup& setup)
      : out_(setup.out),
        vocabulary_(setup.vocabulary),
        has_scores_(setup.has_scores),
        color_(setup.color),
        line_(setup.color) {}

  void add(std::span<const Row> rows) override {
    for (const Row& row : rows) {
      if (!block_.empty() && begins_block(row)) write_block();
      if (row.choice && (block_.empty() || row.choice != block_.back().choice)) begin_choice(*row.choice);
      if (row.kind == TokenKind::label && !block_.empty()) line_.add(" ");
      line_.add(escaped(row.running_text()), style_of(row));
      block_.push_back(row);
    }
  }

  void finish(std::span<const Figure> summary) override {
    if (!block_.empty()) write_block();
    if (summary.empty()) return;
    separate();
    out_.write(summary_lines(summary, color_));
  }

 private:
  bool begins_block(const Row& row) const {
    if (row.doc != block_.back().doc || block_.size() >= 2 * kMaxRows) return true;
    if (row.continued || row.choice != block_.back().choice) return false;
    const std::string_view bytes = row.bytes;
    const bool new_line = block_.back().bytes.ends_with('\n') && !bytes.starts_with('\n');
    const bool new_word = bytes.starts_with(' ') || row.kind != TokenKind::text;
    return (new_line && line_.width() >= kShortLine) || (new_word && line_.width() >= kFullLine) ||
           block_.size() >= kMaxRows;
  }

  void begin_choice(const Choice& choice) {
    if (!block_.empty()) earlier_lines_ += line_.bytes() + '\n';
    const char* verdict = choice.is_right    ? choice.is_picked ? "right, picked" : "right"
                          : choice.is_picked ? "picked"
                                             : "";
    line_ = cell(fmt::format("  choice {}  {:<13}  ", choice.number, verdict), choice.is_right ? style::kGood
                                                                               : choice.is_picked
                                                                                   ? style::kBad
                                                                                   : style::kFaint);
  }

  // A token has the same colour in the line and in the table. Those that only finish a character take the
  // colour of the token that began it.
  std::string_view style_of(const Row& row) {
    if (row.trained == false) return styles_.emplace_back(style::kFaint);
    if (row.continued.size != row.bytes.size()) turn_ = !turn_;
    return styles_.emplace_back(row.kind == TokenKind::text    ? style::kAlternating[turn_]
                                : row.kind == TokenKind::label ? style::kLabel
                                                               : style::kSpecial);
  }

  StyledText cell(std::string_view text, std::string_view style = style::kPlain) const {
    return StyledText(color_).add(text, style).end_direction();
  }

  void separate() {
    if (std::exchange(has_written_, true)) out_.write("\n");
  }

  void write_block() {
    has_labels_ = block_.front().trained.has_value();
    Grid grid = grid_with_header();
    for (std::size_t i = 0; i < block_.size(); ++i) add_row(grid, block_[i], styles_[i]);
    separate();
    out_.write(std::exchange(earlier_lines_, "") + line_.bytes() + "\n\n" + grid.lines());
    block_.clear();
    styles_.clear();
    line_ = StyledText(color_);
  }

  // Numbers come before text: a terminal draws digits that follow right-to-left text into it.
  Grid grid_with_header() const {
    std::vector<std::string_view> names = {"doc", "index", "id", "start", "end"};
    if (has_labels_) names.emplace_back("trained");
    if (has_scores_) names.insert(names.end(), {"nll", "rank", "entropy"});
    std::vector<Grid::Align> columns(names.size(), Grid::Align::right);
    names.insert(names.end(), {"bytes", "text", "part_of"});
    if (has_scores_) names.emplace_back("top");
    columns.resize(names.size(), Grid::Align::left);
    Grid grid(columns);
    for (const std::string_view name : names) grid.add(cell(name, style::kBold));
    return grid;
  }

  void add_row(Grid& grid, const Row& row, std::string_view text_style) const {
    grid.add(cell(std::to_string(row.doc), style::kFaint));
    grid.add(cell(std::to_string(row.index), style::kFaint));
    grid.add(cell(std::to_string(row.id)));
    grid.add(cell(std::to_string(row.start), style::kFaint));
    grid.add(cell(std::to_string(row.end), style::kFaint));
    if (has_labels_) grid.add(row.trained == false ? cell("false", style::kFaint) : cell("true"));
    if (has_scores_) add_scores(grid, row.score);
    grid.add(cell(short_hex(row.bytes), style::kFaint));
    grid.add(cell(visible(row.text()), text_style));
    grid.add(note(row));
    if (has_scores_) grid.add(guesses(row));
  }

  void add_scores(Grid& grid, const TokenScore& score) const {
    if (!score.scored()) {
      for (int i = 0; i < 3; ++i) grid.add(cell("-", style::kFaint));
      return;
    }
    grid.add(cell(fmt::format("{:.3f}", score.nll + 0.0F), score.nll >= kSurprising ? style::kBad : ""));
    grid.add(cell(std::to_string(score.rank), score.rank == 1 ? style::kGood : ""));
    grid.add(cell(fmt::format("{:.3f}", score.entropy + 0.0F)));
  }

  StyledText note(const Row& row) const {
    if (row.kind == TokenKind::special) return cell("(special)", style::kFaint);
    if (row.kind == TokenKind::label) return cell("(label)", style::kFaint);
    if (row.kind == TokenKind::unused) return cell(row.id < 0 ? "(ignored)" : "(unknown)", style::kFaint);
    return cell(visible(row.part_of()));
  }

  StyledText guesses(const Row& row) const {
    StyledText text(color_);
    for (const Guess& guess : row.top) {
      if (text.width() != 0) text.add("  ");
      text.add(visible(bytes_or_number(guess.id, vocabulary_)),
               guess.id == static_cast<TokenId>(row.id) ? style::kGood : "");
      text.end_direction().add(fmt::format(" {:.0f}%", 100 * std::exp(guess.logprob)), style::kFaint);
    }
    return text;
  }

  TextOutput& out_;
  const Vocabulary& vocabulary_;
  bool has_scores_;
  bool color_;
  bool has_labels_ = false;  // in this block
  bool has_written_ = false;
  bool turn_ = true;

  std::vector<Row> block_;
  std::vector<std::string_view> styles_;  // one a row
  std::string earlier_lines_;             // a question, and the choices before the last
  StyledText line_;
};

}  // namespace

std::unique_ptr<View> make_table_view(const ViewSetup& setup) { return std::make_unique<TableView>(setup); }

}  // namespace tessera::views
