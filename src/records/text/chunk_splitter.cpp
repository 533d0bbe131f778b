#include "records/text/chunk_splitter.h"

#include "records/documents.h"
#include "records/text/clean_text.h"

namespace tessera {

void ChunkSplitter::split(const Chunk& chunk, SplitChunk& result, Buffer<Fragment>& fragments) {
  // Fragments point into `rewritten`, so it gets all the room that it can need before the first is made.
  std::size_t room = 0;
  for (const Section& section : chunk.sections) {
    const std::size_t unescaped = corpus_.files()[section.file].layout == Layout::records ? 1 : 0;
    const std::size_t replaced = options_.invalid_utf8 == InvalidUtf8::replace ? 3 : 0;
    room += (unescaped + replaced) * (section.end - section.begin);
  }
  result.rewritten.clear();
  result.rewritten.room(room);
  result.findings.clear();
  fragments.clear();
  for (const Section& section : chunk.sections) {
    result.findings.emplace_back();
    split_section(chunk, section, result, fragments);
    if (is_error(result.findings.back())) return;
  }
}

void ChunkSplitter::split_section(const Chunk& chunk, const Section& section, SplitChunk& result,
                                  Buffer<Fragment>& fragments) {
  Findings& findings = result.findings.back();
  const Layout layout = corpus_.files()[section.file].layout;
  const std::string_view all = chunk.text_of(section);
  // Parsing a record checks it. Other text is checked in one go, which short lines need to be quick.
  const bool may_be_invalid = layout != Layout::records && !options_.binary && !is_utf8(all);

  findings.newlines = for_each_document(chunk, section, layout, [&](const RawDocument& document) {
    if (is_error(findings)) return;
    std::optional<std::string_view> text = document.text;
    if (layout == Layout::records) text = text_of_record(document, result);
    if (!text) return;

    const bool is_suspect = layout == Layout::records ? !records_.was_utf8() : may_be_invalid;
    if (is_suspect && !is_utf8(*text)) {
      if (!findings.invalid_offset) {
        findings.invalid_offset =
            section.offset + (document.text.data() - all.data()) + utf8::find_invalid(document.text);
      }
      if (options_.invalid_utf8 == InvalidUtf8::error) return;
      if (options_.invalid_utf8 == InvalidUtf8::replace) text = append_valid_utf8(result.rewritten, *text);
    }
    if (options_.strip && document.starts) text = strip_left(*text);
    if (options_.strip && document.ends) text = strip_right(*text);
    // In place: copying a struct whose fields were just written stalls the CPU, which short lines would feel.
    fragments.set_end(1 + new (fragments.room(1)) Fragment{.text = *text,
                                                           .file = section.file,
                                                           .starts_document = document.starts,
                                                           .ends_document = document.ends});
  });
}

std::optional<std::string_view> ChunkSplitter::text_of_record(const RawDocument& record, SplitChunk& result) {
  try {
    const JsonValue value = records_.find(record.text, field_);
    records_.require(value, JsonValue::Type::string, record.text, field_);
    char* const start = result.rewritten.end();
    result.rewritten.set_end(records_.unescape(value, start));
    return std::string_view(start, result.rewritten.end());
  } catch (const BadRecord& error) {
    Findings& findings = result.findings.back();
    if (findings.bad_records++ == 0) {
      findings.first_bad_line = record.line;
      findings.first_bad_message = error.what();
    }
    return std::nullopt;
  }
}

bool ChunkSplitter::is_error(const Findings& findings) const {
  return (findings.bad_records != 0 && options_.bad_records == BadRecords::error) ||
         (findings.invalid_offset && options_.invalid_utf8 == InvalidUtf8::error);
}

void report_chunk(const Chunk& chunk, const SplitChunk& result, InputReport& report) {
  for (std::size_t i = 0; i < result.findings.size(); ++i) {
    const Findings& findings = result.findings[i];
    report.start_section(chunk.sections[i]);
    if (findings.invalid_offset) report.invalid_utf8(*findings.invalid_offset);
    if (findings.bad_records != 0) {
      report.bad_records(findings.bad_records, findings.first_bad_line, findings.first_bad_message);
    }
    report.end_section(findings.newlines);
  }
  if (chunk.failure) std::rethrow_exception(chunk.failure);
}

}  // namespace tessera
