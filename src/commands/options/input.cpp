#include "commands/options/groups.h"

namespace tessera {

void add_file_choice_options(Command& command, FileChoice& choice) {
  command.option("--glob", "PATTERN", choice.globs,
                 "In folders, read only files that match; a leading ! excludes");
  command.option("--dataset-split", "NAME", choice.split, "Of a dataset, read this split, such as train");
  command.option("--dataset-config", "NAME", choice.config,
                 "Of a dataset, read this config (default: its card's)");
}

void add_input_options(Command& command, InputOptions& options) {
  command.group("Input");
  command
      .option("FILE", "", options.paths,
              "Files or folders: text, JSON, CSV, Parquet or Arrow (default: standard input). A text file is "
              "one document")
      .answers("source");
  command.option("--text", "STRING", options.text, "Read this string instead of files").answers("source");
  add_file_choice_options(command, options.choice);
  command.flag("--lines", options.lines, "Each line is a document").answers("documents");
  command.option("--separator", "STRING", options.separator, "Documents lie between these separators")
      .answers("documents");
  command.flag("--jsonl", options.jsonl, "Each JSON record is a document (implied by .jsonl, .ndjson, .json)")
      .answers("documents");
  command.flag("--csv", options.csv, "Each row of a CSV or TSV file is a document (implied by .csv, .tsv)")
      .answers("documents");
  command.choice<csv::Quoting>(
      "--quoting", options.quoting,
      {{"double", csv::Quoting::doubled},
       {"backslash", csv::Quoting::backslash},
       {"none", csv::Quoting::none}},
      "How a CSV or TSV file writes a quote (default: double, and another rule is an error)");
  command
      .option("--field", "NAME", options.field,
              "The field or column that holds a record's text (default: text); a.b reaches inside")
      .single();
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
  add_conversation_options(command, options.chat);
  command.group("Input");
}

void add_text_or_ids_options(Command& command, TextOrIdsOptions& options) {
  add_input_options(command, options);
  command.flag("--ids", options.ids, "The files hold token ids, not text");
  add_dtype_option(command, options.dtype);
}

void add_keep_option(Command& command, std::vector<std::string>& names) {
  const auto add_names = [&names](const std::string& list) {
    for (std::size_t start = 0; start <= list.size(); start += names.back().size() + 1) {
      if (names.emplace_back(list, start, list.find(',', start) - start).empty())
        fail("a name is empty; write them as in id,url");
    }
  };
  command
      .parsed("--keep", "A,B", add_names,
              "Copy these fields of each record into its row of --per-document or of a parquet output")
      .is_repeatable = true;
}

}  // namespace tessera
