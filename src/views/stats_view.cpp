#include "views/stats_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/escape.h"
#include "views/cells.h"
#include "views/page.h"
#include "views/summary.h"

namespace tessera::views {
namespace {

using FieldValue = decltype(SummaryField::value);

// The least length that at least `percent` of the documents do not exceed.
FieldValue percentile(const TokenizerStats& of, std::uint64_t percent) {
  std::uint64_t covered = 0;
  for (const auto& [length, count] : of.lengths) {
    covered += count;
    if (100 * covered >= percent * of.documents) return length;
  }
  return std::nan("");
}

FieldValue documents_over(const TokenizerStats& of, std::optional<std::uint64_t> over) {
  if (!over) return std::nan("");
  std::uint64_t documents = 0;
  for (const auto& [length, count] : of.lengths) documents += length > *over ? count : 0;
  return documents;
}

SummaryFields fields_of(const TokenizerStats& of, std::optional<std::uint64_t> over) {
  return {{"tokens", of.tokens},
          {"documents", of.documents},
          {"bytes", of.bytes},
          {"bytes_per_token", of.tokens == 0 ? std::nan("") : 1.0 * of.bytes / of.tokens},
          {"unknown_tokens", of.unknown_tokens},
          {"distinct_tokens", of.distinct_tokens},
          {"length_p50", percentile(of, 50)},
          {"length_p90", percentile(of, 90)},
          {"length_p99", percentile(of, 99)},
          {"length_max", percentile(of, 100)},
          {"documents_over", documents_over(of, over)},
          {"differing_documents", of.differing_documents}};
}

// A figure for people, and what share it is of all tokens or documents, where that tells something.
struct Amount {
  std::string figure;
  std::string share;
};

Amount amount_of(const SummaryField& field, const TokenizerStats& of) {
  if (const auto* real = std::get_if<double>(&field.value))
    return {std::isnan(*real) ? "-" : fmt::format("{:.3f}", *real)};
  const std::uint64_t count = std::get<std::uint64_t>(field.value);
  const std::uint64_t whole = field.name == "unknown_tokens" ? of.tokens
                              : field.name == "documents_over" || field.name == "differing_documents"
                                  ? of.documents
                                  : 0;
  if (whole == 0 || count == 0) return {with_commas(count)};
  return {with_commas(count), 1000 * count < whole ? "<0.1%" : fmt::format("{:.1f}%", 100.0 * count / whole)};
}

struct StatsRow {
  std::string name;
  std::vector<Amount> amounts;  // one for each tokenizer
};

std::vector<StatsRow> rows_of(const CorpusStats& stats) {
  std::vector<StatsRow> rows;
  for (const TokenizerStats& of : stats.tokenizers) {
    std::size_t row = 0;
    for (const SummaryField& field : fields_of(of, stats.over)) {
      if (field.name == "documents_over"
              ? !stats.over
              : field.name == "differing_documents" && stats.tokenizers.size() == 1)
        continue;
      if (row == rows.size())
        rows.push_back({field.name == "documents_over"
                            ? fmt::format("documents_over {}", stats.over.value_or(0))
                            : std::string(field.name)});
      rows[row++].amounts.push_back(amount_of(field, of));
    }
  }
  return rows;
}

// Folders are left out, unless they are all that tells two tokenizers apart.
std::string column_name(const TokenizerStats& of, const CorpusStats& stats) {
  const auto is_alike = [&](const TokenizerStats& other) {
    return short_name(other.name) == short_name(of.name);
  };
  return std::ranges::count_if(stats.tokenizers, is_alike) == 1 ? short_name(of.name) : of.name;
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

// Bar i holds the lengths that have i bits, so each is twice as wide as the last. All charts share both axes.
std::string histograms_html(const CorpusStats& stats) {
  std::vector<std::array<std::uint64_t, 65>> charts;
  std::uint64_t first = 64, last = 0, tallest = 0;
  for (const TokenizerStats& of : stats.tokenizers) {
    auto& bars = charts.emplace_back();
    for (const auto& [length, count] : of.lengths) {
      const auto bar = static_cast<std::uint64_t>(std::bit_width(length));
      first = std::min(first, bar);
      last = std::max(last, bar);
      tallest = std::max(tallest, bars[bar] += count);
    }
  }
  if (tallest == 0) return "";
  const auto least_of = [](std::uint64_t bar) { return (std::uint64_t{1} << bar) / 2; };
  std::string html =
      R"(<h2>Document lengths<small>documents, by tokens</small></h2><div class="histograms">)";
  for (std::size_t i = 0; i < charts.size(); ++i) {
    std::string bars, ticks;
    for (std::uint64_t bar = first; bar <= last; ++bar) {
      const std::uint64_t count = charts[i][bar];
      bars += fmt::format(
          R"(<span title="{} to {} tokens: {} documents">{}</span>)", with_commas(least_of(bar)),
          with_commas(least_of(bar + 1) - 1), with_commas(count),
          count == 0 ? "" : fmt::format(R"(<i style="height:{:.1f}%"></i>)", 100.0 * count / tallest));
      ticks += fmt::format("<span>{}</span>",
                           (bar - first) % ((last - first) / 5 + 1) == 0 ? with_commas(least_of(bar)) : "");
    }
    html += fmt::format(
        R"(<div><h3>{}</h3><div class="chart"><div class="values"><span>{}</span><span>0</span></div>)"
        R"(<div class="bars">{}</div><div class="ticks">{}</div></div></div>)",
        html_text(column_name(stats.tokenizers[i], stats)), with_commas(tallest), bars, ticks);
  }
  return html + "</div>\n";
}

}  // namespace

std::string stats_json(const CorpusStats& stats) {
  std::string list = "[";
  for (const TokenizerStats& of : stats.tokenizers) {
    const std::string fields = summary_json(fields_of(of, stats.over));
    append_item(list,
                fmt::format(R"({{"name":{},{})", json_string(of.name), fields.substr(1, fields.size() - 2)));
  }
  return fmt::format("{{\"tokenizers\":{}]}}\n", list);
}

std::string stats_table(const CorpusStats& stats, bool color) {
  const auto cell = [&](std::string_view text, std::string_view look) {
    return StyledText(color).add(escaped(text), look);
  };
  std::vector<Grid::Align> columns(stats.tokenizers.size() + 1, Grid::Align::right);
  columns.front() = Grid::Align::left;
  Grid grid(columns);
  grid.add(cell("", style::kPlain));
  for (const TokenizerStats& of : stats.tokenizers) grid.add(cell(column_name(of, stats), style::kBold));
  for (const StatsRow& row : rows_of(stats)) {
    grid.add(cell(row.name, style::kFaint));
    for (const Amount& amount : row.amounts)
      grid.add(cell(amount.share.empty() ? "" : "(" + amount.share + ") ", style::kFaint).add(amount.figure));
  }
  std::string text = grid.lines();
  for (const TokenizerStats& of : stats.tokenizers) {
    for (const Difference& difference : of.differences) {
      Grid lines({Grid::Align::left, Grid::Align::left});
      lines.add(cell("  " + column_name(stats.tokenizers.front(), stats), style::kFaint));
      lines.add(styled_tokens(difference.theirs, difference.equal_tokens, color));
      lines.add(cell("  " + column_name(of, stats), style::kFaint));
      lines.add(styled_tokens(difference.ours, difference.equal_tokens, color));
      text += fmt::format("\n{}\n{}", cell(heading_of(difference), style::kBold).bytes(), lines.lines());
    }
  }
  return text;
}

std::string stats_page(const CorpusStats& stats) {
  std::string html = page_start(Page::stats, stats.title) + R"(<table class="stats"><thead><tr><th></th>)";
  for (const TokenizerStats& of : stats.tokenizers)
    html += fmt::format("<th>{}</th>", html_text(column_name(of, stats)));
  html += "</tr></thead><tbody>\n";
  for (StatsRow& row : rows_of(stats)) {
    if (row.name == "documents" || row.name == "bytes") continue;  // they head the page
    std::ranges::replace(row.name, '_', ' ');
    html += fmt::format("<tr><th>{}</th>", row.name);
    for (const Amount& amount : row.amounts)
      html += fmt::format("<td><small>{}</small>{}</td>", html_text(amount.share), amount.figure);
    html += "</tr>\n";
  }
  html += "</tbody></table>\n" + histograms_html(stats);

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
  const Figure summary[] = {{"documents", with_commas(first.documents)}, {"bytes", with_commas(first.bytes)}};
  return html + page_end(Page::stats, summary, "");
}

}  // namespace tessera::views
