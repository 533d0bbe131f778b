#include "views/stats_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/escape.h"
#include "base/words.h"
#include "views/cells.h"
#include "views/display.h"
#include "views/page.h"
#include "views/stats_figures.h"

namespace tessera::views {
namespace {

std::string table_text(const StatsTable& table, bool color) {
  std::vector<Grid::Align> columns(table.headings.size() + 1, Grid::Align::right);
  columns.front() = Grid::Align::left;
  Grid grid(columns, color);
  grid.add(table.corner, style::kBold);
  for (const std::string& heading : table.headings) grid.add(heading, style::kBold);
  for (const StatsRow& row : table.rows) {
    grid.add(StyledText(color).add(escaped(row.name), style::kFaint).end_direction());
    for (const Amount& amount : row.amounts)
      grid.add(StyledText(color)
                   .add(amount.share.empty() ? "" : "(" + amount.share + ") ", style::kFaint)
                   .add(amount.figure));
  }
  return grid.lines();
}

std::string table_html(const StatsTable& table) {
  std::string html = fmt::format(R"(<table class="stats"><thead><tr><th>{}</th>)", html_text(table.corner));
  for (const std::string& heading : table.headings) html += fmt::format("<th>{}</th>", html_text(heading));
  html += "</tr></thead><tbody>\n";
  for (const StatsRow& row : table.rows) {
    html += fmt::format("<tr><th>{}</th>", html_text(row.name));
    for (const Amount& amount : row.amounts)
      html += fmt::format("<td><small>{}</small>{}</td>", html_text(amount.share), html_text(amount.figure));
    html += "</tr>\n";
  }
  return html + "</tbody></table>\n";
}

std::string heading_of(const Difference& difference) {
  std::string place = fmt::format("document {}, from token {}", difference.doc, difference.index);
  if (!difference.ids) return place;
  return fmt::format("{}: the same text, but id {} becomes {}", place, difference.ids->first,
                     difference.ids->second);
}

StyledText styled_tokens(std::span<const std::string> tokens, std::size_t equal_tokens, bool color) {
  StyledText text(color);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    text.add(i == 0 ? "" : " ")
        .add(visible(tokens[i]),
             i < equal_tokens ? style::kFaint : style::kAlternating[(i - equal_tokens) % 2])
        .end_direction();
  }
  return text;
}

std::string tokens_html(std::string_view name, std::span<const std::string> tokens,
                        std::size_t equal_tokens) {
  std::string html = fmt::format("<dt>{}</dt><dd>", html_text(name));
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    html += fmt::format(R"(<bdi class="tile{}">{}</bdi>)", i < equal_tokens ? " same" : "",
                        html_text(visible(tokens[i])));
  }
  return html + "</dd>";
}

// Bin i holds the lengths that have i bits, so each is twice as wide as the last. All histograms share both
// axes.
std::string histograms_html(const CorpusStats& stats) {
  std::vector<std::array<std::uint64_t, 65>> histograms;
  std::uint64_t first = 64, last = 0, tallest = 0;
  for (const TokenizerStats& of : stats.tokenizers) {
    auto& histogram = histograms.emplace_back();
    for (const auto& [length, count] : of.all.lengths) {
      const auto bin = static_cast<std::uint64_t>(std::bit_width(length));
      first = std::min(first, bin);
      last = std::max(last, bin);
      tallest = std::max(tallest, histogram[bin] += count);
    }
  }
  if (tallest == 0) return "";
  const auto least_of = [](std::uint64_t bin) { return (std::uint64_t{1} << bin) / 2; };
  std::string html =
      R"(<h2>Document lengths<small>documents, by tokens</small></h2><div class="histograms">)";
  for (std::size_t i = 0; i < histograms.size(); ++i) {
    std::string bars, ticks;
    for (std::uint64_t bin = first; bin <= last; ++bin) {
      const std::uint64_t count = histograms[i][bin];
      bars += fmt::format(
          R"(<span title="{} to {} tokens: {} documents">{}</span>)", with_commas(least_of(bin)),
          with_commas(least_of(bin + 1) - 1), with_commas(count),
          count == 0 ? "" : fmt::format(R"(<i style="height:{:.1f}%"></i>)", 100.0 * count / tallest));
      ticks += fmt::format("<span>{}</span>",
                           (bin - first) % ((last - first) / 5 + 1) == 0 ? with_commas(least_of(bin)) : "");
    }
    html += fmt::format(
        R"(<div><h3>{}</h3><div class="chart"><div class="values"><span>{}</span><span>0</span></div>)"
        R"(<div class="bars">{}</div><div class="ticks">{}</div></div></div>)",
        html_text(column_name(stats.tokenizers[i], stats)), with_commas(tallest), bars, ticks);
  }
  return html + "</div>\n";
}

}  // namespace

std::string stats_table(const CorpusStats& stats, bool color) {
  std::string text = table_text(table_of_tokenizers(stats), color);
  for (const TokenizerStats& of : stats.tokenizers) {
    if (!of.groups.empty()) text += '\n' + table_text(table_of_groups(of, stats), color);
  }
  for (const TokenizerStats& of : stats.tokenizers) {
    for (const Difference& difference : of.differences) {
      Grid lines({Grid::Align::left, Grid::Align::left}, color);
      lines.add("  " + column_name(stats.tokenizers.front(), stats), style::kFaint);
      lines.add(styled_tokens(difference.theirs, difference.equal_tokens, color));
      lines.add("  " + column_name(of, stats), style::kFaint);
      lines.add(styled_tokens(difference.ours, difference.equal_tokens, color));
      text += fmt::format("\n{}\n{}", StyledText(color).add(heading_of(difference), style::kBold).bytes(),
                          lines.lines());
    }
  }
  return text;
}

std::string stats_page(const CorpusStats& stats) {
  StatsTable table = table_of_tokenizers(stats);
  std::erase_if(table.rows, [](const StatsRow& row) {
    return has_word("documents bytes", row.name);
  });  // they head the page
  for (StatsRow& row : table.rows) std::ranges::replace(row.name, '_', ' ');
  std::string html = page_start(Page::stats, stats.title) + table_html(table);
  for (const TokenizerStats& of : stats.tokenizers) {
    if (!of.groups.empty()) html += "<h2>Groups</h2>" + table_html(table_of_groups(of, stats));
  }
  html += histograms_html(stats);

  const TokenizerStats& first = stats.tokenizers.front();
  std::string differences;
  for (const TokenizerStats& of : stats.tokenizers) {
    for (const Difference& difference : of.differences) {
      differences +=
          fmt::format("<h3>{}</h3><dl class=\"difference\">{}{}</dl>\n", heading_of(difference),
                      tokens_html(column_name(first, stats), difference.theirs, difference.equal_tokens),
                      tokens_html(column_name(of, stats), difference.ours, difference.equal_tokens));
    }
  }
  if (!differences.empty()) html += "<h2>First differences</h2>" + differences;
  const Figure summary[] = {{"documents", with_commas(first.all.documents)},
                            {"bytes", with_commas(first.all.bytes)}};
  return html + page_end(Page::stats, summary, "");
}

}  // namespace tessera::views
