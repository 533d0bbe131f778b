#include "views/comparison.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/escape.h"
#include "base/utf8.h"
#include "views/cells.h"
#include "views/display.h"
#include "views/step_decoder.h"

namespace tessera::views {
namespace {

constexpr std::string_view kColumns[] = {"doc_index", "raw_input", "predictions",
                                         "targets",   "match",     "first_difference"};

// `changed` may be empty.
std::vector<TokenRun> cut_into_runs(Sequence ids, const Vocabulary& vocabulary,
                                    const std::vector<bool>& changed = {},
                                    std::optional<std::size_t> difference = {}) {
  StepDecoder decoder(vocabulary);
  std::vector<TokenRun> runs;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const bool is_known = vocabulary.contains(ids[i]);
    const std::string text = is_known ? std::string(decoder.next(ids[i]))
                                      : bytes_or_number(static_cast<std::int32_t>(ids[i]), vocabulary);
    if (runs.empty() || text.empty() || !utf8::is_continuation(text[0])) {
      runs.push_back({"", is_known ? vocabulary.kind(ids[i]) : TokenKind::special, ids.subspan(i, 0)});
    }
    TokenRun& run = runs.back();
    run.text += text;
    run.ids = {run.ids.data(), run.ids.size() + 1};
    run.changed |= !changed.empty() && changed[i];
    run.is_first_difference |= difference == i;
  }
  return runs;
}

std::string text_of(Sequence ids, const Vocabulary& vocabulary) {
  std::string text;
  for (const TokenRun& run : cut_into_runs(ids, vocabulary)) text += run.text;
  return text;
}

// A pair's cells in the order of kColumns. `spell` makes a cell of a text.
std::vector<std::string> cells_of(const Pair& pair, const Vocabulary& vocabulary, const std::string& null,
                                  std::string (*spell)(std::string_view)) {
  const std::optional<std::size_t> difference = first_difference(pair.comparable, pair.target);
  return {std::to_string(pair.doc),
          pair.source ? spell(text_of(*pair.source, vocabulary)) : null,
          spell(text_of(pair.prediction, vocabulary)),
          spell(text_of(pair.target, vocabulary)),
          difference ? "false" : "true",
          difference ? std::to_string(*difference) : null};
}

template <class Cells>
void write_tsv_line(const Cells& cells, TextOutput& out) {
  for (std::size_t i = 0; i < std::size(cells); ++i) {
    out.write(cells[i]);
    out.write(i + 1 < std::size(cells) ? "\t" : "\n");
  }
}

void write_tsv(std::span<const Pair> pairs, const ViewSetup& setup) {
  write_tsv_line(kColumns, setup.out);
  const auto spell = [](std::string_view text) { return text_cell(text); };
  for (const Pair& pair : pairs) write_tsv_line(cells_of(pair, setup.vocabulary, "", spell), setup.out);
}

void write_jsonl(std::span<const Pair> pairs, const ViewSetup& setup) {
  for (const Pair& pair : pairs) {
    const std::vector<std::string> cells = cells_of(pair, setup.vocabulary, "null", json_string);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      setup.out.write(fmt::format(R"({}"{}":{})", i == 0 ? '{' : ',', kColumns[i], cells[i]));
    }
    setup.out.write("}\n");
  }
}

StyledText styled(std::span<const TokenRun> runs, std::string_view changed_style, bool color) {
  StyledText text(color);
  for (const TokenRun& run : runs) {
    std::string look(run.changed ? changed_style : run.kind == TokenKind::text ? "" : style::kBold);
    if (run.is_first_difference) look.append(look.empty() ? "" : ";") += style::kUnderlined;
    text.add(escaped(run.text), look);
  }
  return text.end_direction();
}

// Each group of rows is aligned by itself, so that one long sequence does not widen them all.
void write_table(std::span<const Pair> pairs, std::span<const Figure> summary, const ViewSetup& setup) {
  constexpr std::size_t kGroup = 40;
  for (std::size_t first = 0; first < pairs.size(); first += kGroup) {
    std::vector<Grid::Align> columns(std::size(kColumns), Grid::Align::left);
    columns.front() = columns.back() = Grid::Align::right;
    Grid grid(columns, setup.color);
    for (const std::string_view name : kColumns) grid.add(name, style::kBold);
    for (const Pair& pair : pairs.subspan(first, std::min(kGroup, pairs.size() - first))) {
      const std::optional<std::size_t> difference = first_difference(pair.comparable, pair.target);
      const PairRuns runs = runs_of(pair, setup.vocabulary);
      grid.add(std::to_string(pair.doc), style::kFaint);
      grid.add(styled(runs.source, style::kPlain, setup.color));
      grid.add(styled(runs.prediction, style::kWrong, setup.color));
      grid.add(styled(runs.target, style::kWanted, setup.color));
      grid.add(difference ? "false" : "true", difference ? style::kBad : style::kGood);
      grid.add(difference ? std::to_string(*difference) : "");
    }
    setup.out.write(grid.lines() + '\n');
  }
  setup.out.write(summary_lines(summary, setup.color));
}

// How many of the runs go on a line of this width. It ends before a word, unless one word is too long for it.
std::size_t runs_that_fit(std::span<const TokenRun> runs, std::size_t width) {
  std::size_t last_word = 0;
  for (std::size_t i = 0, used = 0; i < runs.size(); ++i) {
    if (runs[i].text.starts_with(' ')) last_word = i;
    used += display_width(escaped(runs[i].text));
    if (used > width && i != 0) return last_word != 0 ? last_word : i;
  }
  return runs.size();
}

// Real sentences are too long to stand side by side on a terminal.
void write_stacked(std::span<const Pair> pairs, std::span<const Figure> summary, const ViewSetup& setup) {
  constexpr std::size_t kIndent = 14;
  const std::size_t width = std::max(terminal_columns(STDOUT_FILENO), 2 * kIndent) - kIndent;
  const auto write_text = [&](std::string_view name, std::vector<TokenRun> text,
                              std::string_view changed_style) {
    std::span<TokenRun> runs = text;
    do {
      if (name.empty() && runs[0].text.starts_with(' ') && !runs[0].changed) runs[0].text.erase(0, 1);
      const std::size_t count = runs_that_fit(runs, width);
      setup.out.write(StyledText(setup.color)
                          .add(fmt::format("  {:<{}}", std::exchange(name, ""), kIndent - 2), style::kFaint)
                          .bytes());
      setup.out.write(styled(runs.first(count), changed_style, setup.color).bytes() + '\n');
      runs = runs.subspan(count);
    } while (!runs.empty());
  };
  for (const Pair& pair : pairs) {
    const std::optional<std::size_t> difference = first_difference(pair.comparable, pair.target);
    StyledText heading(setup.color);
    heading.add(fmt::format("{}  ", pair.doc), style::kBold)
        .add(difference ? "mismatch" : "match", difference ? style::kBad : style::kGood);
    if (difference) heading.add(fmt::format("  first difference at token {}", *difference), style::kFaint);
    setup.out.write(heading.bytes() + '\n');
    const PairRuns runs = runs_of(pair, setup.vocabulary);
    if (pair.source) write_text("source", runs.source, style::kPlain);
    write_text("prediction", runs.prediction, style::kWrong);
    write_text("target", runs.target, style::kWanted);
    setup.out.write("\n");
  }
  setup.out.write(summary_lines(summary, setup.color));
}

}  // namespace

PairRuns runs_of(const Pair& pair, const Vocabulary& vocabulary) {
  const Changes changes = find_changes(pair.comparable, pair.target);
  const std::optional<std::size_t> difference = first_difference(pair.comparable, pair.target);
  return {cut_into_runs(pair.source.value_or(Sequence()), vocabulary),
          cut_into_runs(pair.prediction, vocabulary, changes.prediction, difference),
          cut_into_runs(pair.target, vocabulary, changes.target, difference)};
}

void write_comparison(Format format, std::span<const Pair> pairs, std::span<const Figure> summary,
                      const ViewSetup& setup) {
  switch (format) {
    case Format::table:
      return setup.out.is_terminal() ? write_stacked(pairs, summary, setup)
                                     : write_table(pairs, summary, setup);
    case Format::tsv:
      return write_tsv(pairs, setup);
    case Format::jsonl:
      return write_jsonl(pairs, setup);
    case Format::html:
      return write_comparison_page(pairs, summary, setup);
  }
}

}  // namespace tessera::views
