// The documents of a section as they stand in the file: records unparsed, nothing stripped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/utf8.h"
#include "records/corpus.h"
#include "records/json/json_array.h"
#include "records/text/chunk.h"
#include "records/text/delimiter.h"

namespace tessera {

struct RawDocument {
  PaddedText text;
  std::uint64_t line;  // newlines in the section before it
  bool starts;
  bool ends;
};

// Calls visit(RawDocument) for each document or part of one, and returns the section's newlines.
template <class Visit>
std::uint64_t for_each_document(const Chunk& chunk, const Section& section, Layout layout, Visit&& visit) {
  const PaddedText text = chunk.text_of(section);
  if (layout == Layout::whole) {
    visit(RawDocument{text, 0, section.starts_document, section.ends_file});
    return 0;
  }
  const bool is_one_line = section.delimiter == "\n";
  const auto newlines = [](std::string_view part) { return std::count(part.begin(), part.end(), '\n'); };
  std::uint64_t line = 0;
  bool starts = section.starts_document;
  for (std::size_t at = 0; at < text.size() || !starts; starts = true) {
    const std::size_t end = find_delimiter(text, section.delimiter, at);
    const bool is_delimited = end != std::string_view::npos;
    const PaddedText between = text.substr(at, end - at);
    at = is_delimited ? end + section.delimiter.size() : text.size();

    RawDocument document{between, line, starts, is_delimited || section.ends_file};
    line += is_one_line ? is_delimited : newlines(between) + (is_delimited ? newlines(section.delimiter) : 0);
    if (layout == Layout::lines && is_delimited && between.ends_with('\r')) document.text.remove_suffix(1);
    if (layout == Layout::records && !between.starts_with('{')) {
      const std::size_t first = between.find_first_not_of(kJsonSpace);
      if (first == std::string_view::npos) continue;
      document.line += newlines(between.substr(0, first));
      document.text.remove_prefix(first);
      // Files that were joined with cat have their byte-order marks in the middle.
      document.text = PaddedText::assume(utf8::without_byte_order_mark(document.text));
    }
    visit(document);
  }
  return line;
}

}  // namespace tessera
