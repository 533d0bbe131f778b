// The frame of a self-contained HTML page. Its markup, styles and scripts are the files in page/.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "views/document_part.h"

namespace tessera::views {

enum class Page : std::uint8_t { tokens, comparison, vocabulary, stats, ranking, parts };

// What a title calls a file. Pages are passed around, so its folders are left out.
std::string short_name(std::string_view path);
std::string short_names(std::span<const std::string> paths);  // "a.txt and 2 more"

// The content goes between these two. `notice` says what the page leaves out, if anything.
std::string page_start(Page page, std::string_view title);
std::string page_end(Page page, std::span<const Figure> summary, std::string_view notice);

// An element that hands JSON to the page's script. No text in it can end the element.
std::string json_element(std::string_view name, std::string_view json);

// For page_end(): empty if all are shown.
std::string notice_of_omission(std::uint64_t shown, std::uint64_t total, std::string_view things);

// The class of a token in the style sheets.
constexpr std::string_view name_of(TokenKind kind) {
  return kind == TokenKind::special ? "special" : kind == TokenKind::label ? "label" : "";
}

// 1234567 as "1,234,567".
std::string with_commas(std::uint64_t value);

// Appends an item to a JSON array or object that is still open.
inline void append_item(std::string& json, std::string_view item) {
  if (json.size() > 1) json += ',';
  json += item;
}

}  // namespace tessera::views
