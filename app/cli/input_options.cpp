#include "option_groups.h"

namespace tessera::app {

void add_input_options(Command& command, InputOptions& options) {
  command.group("Input");
  command
      .option("FILE", "", options.paths,
              "Files or folders, plain, gzip or zstd (default: standard input). Each file is one document")
      .answers("source");
  command.option("--text", "STRING", options.text, "Read this string instead of files").answers("source");
  command.flag("--lines", options.lines, "Each line is a document").answers("documents");
  command.option("--separator", "STRING", options.separator, "Documents lie between these separators")
      .answers("documents");
  command.flag("--jsonl", options.jsonl, "Each JSON record is a document (implied by .jsonl, .ndjson, .json)")
      .answers("documents");
  command.option("--field", "NAME", options.field,
                 "The field that holds a record's text (default: text); a.b reaches inside");
  command.flag("--strip", options.strip, "Trim whitespace from both ends of each document");
  command.flag("--binary", options.binary, "Take the bytes as they are: unpack, convert and check nothing");
  command.choice<InvalidUtf8>(
      "--invalid-utf8", options.invalid_utf8,
      {{"keep", InvalidUtf8::keep}, {"replace", InvalidUtf8::replace}, {"error", InvalidUtf8::error}},
      "What to do with bytes that are not UTF-8 (default: keep)");
  command.choice<BadRecords>("--bad-records", options.bad_records,
                             {{"error", BadRecords::error}, {"skip", BadRecords::skip}},
                             "What to do with a record that is broken or lacks the field (default: error)");
  command.option("--chunk-bytes", "N", options.chunk_bytes, "Bytes that a thread takes at a time")
      .between(1, 64 << 20)
      .hidden();
}

}  // namespace tessera::app
