// The four views of a debug file.
#pragma once

#include <cstdint>
#include <string_view>

namespace tessera::views {

enum class Format : std::uint8_t { table, tsv, jsonl, html };

constexpr Format format_of(std::string_view path) {
  if (path.ends_with(".tsv")) return Format::tsv;
  if (path.ends_with(".jsonl") || path.ends_with(".ndjson")) return Format::jsonl;
  if (path.ends_with(".html") || path.ends_with(".htm")) return Format::html;
  return Format::table;
}

}  // namespace tessera::views
