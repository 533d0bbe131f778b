// The comparison as a token-level diff in HTML.
#include <fmt/core.h>

#include "views/cells.h"
#include "views/comparison.h"
#include "views/page.h"

namespace tessera::views {
namespace {

// Every token is an element, so these keep the page quick to open.
constexpr std::size_t kMaxPagePairs = 5000;
constexpr std::size_t kMaxDiffTokens = 200'000;

std::string run_html(const TokenRun& run, std::string_view changed_tag) {
  std::string classes(name_of(run.kind));
  if (run.is_first_difference) classes += " first";
  std::string ids;
  for (const TokenId id : run.ids) ids += fmt::format(" {}", static_cast<std::int32_t>(id));
  // The space before a label belongs to no token.
  const std::size_t gap = run.kind == TokenKind::label && run.text.starts_with(' ') ? 1 : 0;
  return fmt::format(
      R"({0}<{1}{2} title="id{3}">{4}</{1}>)", std::string(gap, ' '), run.changed ? changed_tag : "span",
      classes.empty() ? "" : fmt::format(R"( class="{}")", classes), ids, html_text(run.text.substr(gap)));
}

std::string line_html(std::string_view name, const std::vector<TokenRun>& runs,
                      std::string_view changed_tag) {
  std::string html = fmt::format(R"(<dt>{0}</dt><dd class="{0}" dir="auto">)", name);
  for (const TokenRun& run : runs) html += run_html(run, changed_tag);
  return html += "</dd>";
}

std::string pair_html(const Pair& pair, const Vocabulary& vocabulary) {
  const std::optional<std::size_t> difference = first_difference(pair.comparable, pair.target);
  const PairRuns runs = runs_of(pair, vocabulary);
  return fmt::format(
      R"(<article id="doc-{0}" class="{1}"><h2><a href="#doc-{0}">{0}</a> <b>{1}</b>{2}</h2><dl>{3}{4}{5}</dl>)"
      "</article>\n",
      pair.doc, difference ? "mismatch" : "match",
      difference ? fmt::format(" first difference at token {}", *difference) : "",
      pair.source ? line_html("source", runs.source, "") : "",
      line_html("prediction", runs.prediction, "del"), line_html("target", runs.target, "ins"));
}

}  // namespace

void write_comparison_page(std::span<const Pair> pairs, std::span<const Figure> summary,
                           const ViewSetup& setup) {
  setup.out.write(page_start(Page::comparison, setup.title));
  std::size_t shown = 0;
  std::size_t tokens = 0;
  for (const Pair& pair : pairs) {
    tokens += pair.source.value_or(Sequence()).size() + pair.prediction.size() + pair.target.size();
    if (shown == kMaxPagePairs || tokens > kMaxDiffTokens) break;
    setup.out.write(pair_html(pair, setup.vocabulary));
    ++shown;
  }
  setup.out.write(page_end(Page::comparison, summary, notice_of_omission(shown, pairs.size(), "rows")));
}

}  // namespace tessera::views
