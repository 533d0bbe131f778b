// Users' text as a cell of each file format. Whatever it holds, it stays text.
#pragma once

#include <string>
#include <string_view>

#include "base/json_writer.h"
#include "tokenize/vocabulary.h"

namespace tessera::views {

std::string hex(std::string_view bytes);

// The same, cut after ten bytes for a column of a table.
std::string short_hex(std::string_view bytes);

// The shortest text that reads back as `value`; in JSON, what is not finite is a string.
std::string number(float value);
std::string json_number(float value);

// Quotes as CSV does, where the text needs it.
std::string csv_quoted(std::string_view text, char delimiter);

// A TSV or CSV cell: one line, and no formula to a spreadsheet.
std::string text_cell(std::string_view text, char delimiter = '\t');

// One line, safe in an element and in a quoted attribute.
std::string html_text(std::string_view text);

// The token's bytes, or "<id>" for an id that the vocabulary lacks.
std::string bytes_or_number(std::int64_t id, const Vocabulary& vocabulary);

}  // namespace tessera::views
