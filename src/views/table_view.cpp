// The terminal's view: a line of the text with its tokens in alternating colours, a table of those tokens
// under it, and so on. Columns are aligned within a block, so nothing waits for the end of the input.
#include <fmt/core.h>

#include <algorithm>

#include "base/escape.h"
#include "views/display.h"
#include "views/table_columns.h"
#include "views/view.h"

namespace tessera::views {
namespace {

constexpr std::size_t kShortLine = 40;  // columns; from here on a newline ends the block
constexpr std::size_t kFullLine = 72;   // from here on a new word does
constexpr std::size_t kMaxRows = 64;    // from here on a new character does

class TableView final : public View {
 public:
  explicit TableView(const ViewSetup& setup)
      : out_(setup.out), columns_(setup), color_(setup.color), line_(setup.color) {}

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
    if (const std::string note = columns_.omissions(); has_written_ && !note.empty()) out_.write('\n' + note);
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
    const std::string_view look = choice.is_right    ? style::kGood
                                  : choice.is_picked ? style::kBad
                                                     : style::kFaint;
    line_ = StyledText(color_).add(fmt::format("  choice {}  {:<13}  ", choice.number, verdict), look);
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

  void separate() {
    if (std::exchange(has_written_, true)) out_.write("\n");
  }

  // Without colours nothing is dimmed, and the column `trained` speaks for itself.
  void write_legend() {
    const auto is_untrained = [](const Row& row) { return row.trained == false; };
    if (!color_ || has_legend_ || std::ranges::none_of(block_, is_untrained)) return;
    has_legend_ = true;
    separate();
    StyledText legend(color_);
    legend.add("Tokens: ").add("trained", style::kAlternating[0]).add("  ").add("not trained", style::kFaint);
    out_.write(legend.bytes() + '\n');
  }

  void write_block() {
    write_legend();
    separate();
    out_.write(std::exchange(earlier_lines_, "") + line_.bytes() + "\n\n" + columns_.lines(block_, styles_));
    block_.clear();
    styles_.clear();
    line_ = StyledText(color_);
  }

  TextOutput& out_;
  TableColumns columns_;
  bool color_;
  bool has_written_ = false;
  bool has_legend_ = false;
  bool turn_ = true;

  std::vector<Row> block_;
  std::vector<std::string_view> styles_;  // one a row
  std::string earlier_lines_;             // a question, and the choices before the last
  StyledText line_;
};

}  // namespace

std::unique_ptr<View> make_table_view(const ViewSetup& setup) { return std::make_unique<TableView>(setup); }

}  // namespace tessera::views
