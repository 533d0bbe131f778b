#include "views/page.h"

#include <fmt/core.h>

#include "base/embedded.h"
#include "base/input_file.h"
#include "base/version.h"
#include "views/cells.h"

TESSERA_EMBEDDED(page_frame_html)
TESSERA_EMBEDDED(page_frame_css)
TESSERA_EMBEDDED(page_frame_js)
TESSERA_EMBEDDED(page_tokens_css)
TESSERA_EMBEDDED(page_tokens_js)
TESSERA_EMBEDDED(page_measures_js)
TESSERA_EMBEDDED(page_text_js)
TESSERA_EMBEDDED(page_search_js)
TESSERA_EMBEDDED(page_card_js)
TESSERA_EMBEDDED(page_charts_js)
TESSERA_EMBEDDED(page_comparison_css)
TESSERA_EMBEDDED(page_comparison_js)
TESSERA_EMBEDDED(page_listing_css)
TESSERA_EMBEDDED(page_vocabulary_js)
TESSERA_EMBEDDED(page_ranking_css)
TESSERA_EMBEDDED(page_tables_js)
TESSERA_EMBEDDED(page_ranking_js)
TESSERA_EMBEDDED(page_parts_js)

namespace tessera::views {
namespace {

std::string styles_of(Page page) {
  if (page == Page::comparison) return std::string(page_comparison_css());
  if (page == Page::ranking || page == Page::parts) return std::string(page_ranking_css());
  return fmt::format("{}{}", page_tokens_css(), page == Page::tokens ? "" : page_listing_css());
}

std::string scripts_of(Page page) {
  if (page == Page::tokens) {
    return fmt::format("{}{}{}{}{}{}", page_tokens_js(), page_measures_js(), page_text_js(), page_search_js(),
                       page_card_js(), page_charts_js());
  }
  if (page == Page::ranking) return fmt::format("{}{}", page_tables_js(), page_ranking_js());
  if (page == Page::parts) return fmt::format("{}{}", page_tables_js(), page_parts_js());
  return std::string(page == Page::comparison   ? page_comparison_js()
                     : page == Page::vocabulary ? page_vocabulary_js()
                                                : "");
}

}  // namespace

std::string short_name(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return input_name(path.substr(path.rfind('/') + 1));
}

std::string short_names(std::span<const std::string> paths) {
  const std::string first = short_name(paths.empty() ? "-" : paths[0]);
  return paths.size() > 1 ? fmt::format("{} and {} more", first, paths.size() - 1) : first;
}

std::string page_start(Page page, std::string_view title) {
  return fmt::format(fmt::runtime(page_frame_html()), fmt::arg("title", html_text(title)),
                     fmt::arg("version", version()),
                     fmt::arg("styles", fmt::format("{}{}", page_frame_css(), styles_of(page))));
}

std::string page_end(Page page, std::span<const Figure> summary, std::string_view notice) {
  std::string figures = "[";
  for (const Figure& figure : summary) {
    append_item(figures, fmt::format("[{},{}]", json_string(figure.name), json_string(figure.value)));
  }
  return fmt::format(
      "</main>\n{}<script>\n{}{}</script>\n</body>\n</html>\n",
      json_element("summary", fmt::format(R"({{"figures":{}],"notice":{}}})", figures, json_string(notice))),
      page_frame_js(), scripts_of(page));
}

std::string json_element(std::string_view name, std::string_view json) {
  std::string out = fmt::format(R"(<script type="application/json" data-name="{}">)", name);
  for (std::size_t at = json.find('<'); at != json.npos; at = json.find('<')) {
    out.append(json.substr(0, at)) += "\\u003c";
    json.remove_prefix(at + 1);
  }
  return out.append(json) += "</script>\n";
}

std::string notice_of_omission(std::uint64_t shown, std::uint64_t total, std::string_view things) {
  if (shown >= total) return "";
  return fmt::format(
      "This page holds the first {} of {} {}. The other {} are left out, and count only in the "
      "figures above. A .tsv or .jsonl file holds them all.",
      with_commas(shown), with_commas(total), things, with_commas(total - shown));
}

std::string with_commas(std::uint64_t value) {
  return value < 1000 ? std::to_string(value)
                      : fmt::format("{},{:03}", with_commas(value / 1000), value % 1000);
}

}  // namespace tessera::views
