#include "views/table_columns.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "views/cells.h"

namespace tessera::views {
namespace {

constexpr std::size_t kNoWindow = SIZE_MAX;
constexpr std::size_t kLeastRoom = 12;  // for guesses; a narrower window wraps the rows
constexpr float kSurprising = 7;        // nats: less likely than one in a thousand
constexpr float kFarApart = 1;          // nats of KL

struct Heading {
  std::string_view name;
  std::size_t least_window = 0;  // of a table with scores
};

// In the order of TableColumns::Column.
constexpr Heading kHeadings[] = {
    {"doc", 70}, {"index"},        {"id", 70}, {"start", 130}, {"end", 130},    {"trained", 100},
    {"nll"},     {"baseline_nll"}, {"kl"},     {"rank", 80},   {"entropy", 90}, {"bytes", 150},
    {"text"},    {"part_of", 100}, {"label"},  {"top"},        {"baseline_top"}};

// What a baseline's columns add to each least window.
constexpr std::size_t kBaselineWidth = 30;

std::string note_on(const Row& row) {
  if (row.kind == TokenKind::special) return "(special)";
  if (row.kind == TokenKind::label) return "(label)";
  return row.id < 0 ? "(ignored)" : "(unknown)";
}

}  // namespace

// Only scores make a table too wide for a window. Files and pipes get every column.
TableColumns::TableColumns(const ViewSetup& setup)
    : vocabulary_(setup.vocabulary),
      color_(setup.color),
      window_(setup.has_scores && setup.out.is_terminal() ? terminal_columns(STDOUT_FILENO, kNoWindow)
                                                          : kNoWindow) {
  using enum Column;
  for (std::size_t i = 0; i < std::size(kHeadings); ++i) {
    const auto column = static_cast<Column>(i);
    if (!setup.has_scores && ((column >= nll && column <= entropy) || column >= top)) continue;
    if (!setup.has_baseline && (column == baseline_nll || column == kl || column == baseline_top)) continue;
    const auto& [name, least_window] = kHeadings[i];
    if (least_window == 0 || window_ >= least_window + (setup.has_baseline ? kBaselineWidth : 0)) {
      columns_.push_back(column);
    } else if (column != trained) {  // the dimmed text says the same
      left_out_.append(name) += ", ";
    }
  }
}

std::string TableColumns::omissions() const {
  if (left_out_.empty()) return "";
  return cell(fmt::format("A file or a pipe also gets {}and all guesses.", left_out_), style::kFaint)
             .bytes() +
         '\n';
}

std::string TableColumns::lines(std::span<const Row> rows, std::span<const std::string_view> styles) const {
  std::vector<std::vector<StyledText>> cells;
  std::vector<Grid::Align> alignments;
  std::size_t used = 0;
  for (const Column column : columns_) {
    if (column == Column::trained && !rows.front().trained) continue;
    if (column == Column::label && rows.front().label.empty()) continue;
    // Two models' guesses share what the other columns leave.
    const bool shares = column == Column::top && columns_.back() != Column::top;
    const std::size_t rest = window_ - std::min(used + (shares ? Grid::kGap : 0), window_);
    const std::size_t room = std::max(shares ? rest / 2 : rest, kLeastRoom);
    std::vector<StyledText>& own = cells.emplace_back();
    own.push_back(cell(kHeadings[static_cast<std::size_t>(column)].name, style::kBold));
    for (std::size_t i = 0; i < rows.size(); ++i) own.push_back(cell_of(column, rows[i], styles[i], room));
    used += std::ranges::max_element(own, {}, &StyledText::width)->width() + Grid::kGap;
    alignments.push_back(column < Column::bytes ? Grid::Align::right : Grid::Align::left);
  }
  Grid grid(alignments);
  for (std::size_t line = 0; line <= rows.size(); ++line) {
    for (const std::vector<StyledText>& own : cells) grid.add(own[line]);
  }
  return grid.lines();
}

StyledText TableColumns::cell_of(Column column, const Row& row, std::string_view text_style,
                                 std::size_t room) const {
  using enum Column;
  if (column >= nll && column <= entropy && !row.score.scored()) return cell("-", style::kFaint);
  const auto nats = [](float value, int digits = 3) { return fmt::format("{:.{}f}", value + 0.0F, digits); };
  switch (column) {
    case doc:
      return cell(std::to_string(row.doc), style::kFaint);
    case index:
      return cell(std::to_string(row.index), style::kFaint);
    case id:
      return cell(std::to_string(row.id));
    case start:
      return cell(std::to_string(row.start), style::kFaint);
    case end:
      return cell(std::to_string(row.end), style::kFaint);
    case trained:
      return row.trained == false ? cell("false", style::kFaint) : cell("true");
    case nll:
      return cell(nats(row.score.nll), row.score.nll >= kSurprising ? style::kBad : "");
    case baseline_nll:
      return cell(nats(row.baseline.nll), row.baseline.nll >= kSurprising ? style::kBad : "");
    case kl:
      return cell(nats(row.baseline.kl, 4), row.baseline.kl >= kFarApart ? style::kBad : "");
    case rank:
      return cell(std::to_string(row.score.rank), row.score.rank == 1 ? style::kGood : "");
    case entropy:
      return cell(nats(row.score.entropy));
    case bytes:
      return cell(short_hex(row.bytes), style::kFaint);
    case text:
      return cell(clipped(visible(row.text()), window_ / 6), text_style);
    case part_of:
      return row.kind == TokenKind::text ? cell(visible(row.part_of())) : cell(note_on(row), style::kFaint);
    case label:
      return cell(visible(row.label), row.label == "-100" ? style::kFaint : "");
    case top:
      return guesses(row.top, row, room);
    default:
      return guesses(row.baseline_top, row, room);
  }
}

StyledText TableColumns::guesses(std::span<const Guess> top, const Row& row, std::size_t room) const {
  StyledText text(color_);
  for (const Guess& guess : top) {
    const std::string chance = fmt::format(" {:.0f}%", 100 * std::exp(guess.logprob));
    const std::string name = clipped(visible(bytes_or_number(guess.id, vocabulary_)), room - chance.size());
    const std::string_view gap = text.width() == 0 ? "" : "  ";
    if (text.width() + gap.size() + display_width(name) + chance.size() > room) break;
    text.add(gap).add(name, guess.id == static_cast<TokenId>(row.id) ? style::kGood : "");
    text.end_direction().add(chance, style::kFaint);
  }
  return text;
}

StyledText TableColumns::cell(std::string_view text, std::string_view style) const {
  return StyledText(color_).add(text, style).end_direction();
}

}  // namespace tessera::views
