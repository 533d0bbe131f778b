#include "commands/options/groups.h"

namespace tessera {

void add_view_options(Command& command, std::string& output, std::optional<views::Format>& format) {
  using enum views::Format;
  command.group("Output");
  command.option("-o,--output", "PATH", output, "Write here (default: standard output)");
  command.choice<views::Format>("-f,--format", format,
                                {{"table", table}, {"tsv", tsv}, {"jsonl", jsonl}, {"html", html}},
                                "The view (default: by the extension of -o, else table)");
}

void add_scoring_options(Command& command, Precision& precision, ReportOptions& options) {
  command.group("Arithmetic");
  command.choice<Precision>(
      "--precision", precision,
      {{"auto", Precision::automatic},
       {"f32", Precision::f32},
       {"bf16", Precision::bf16},
       {"i16", Precision::i16}},
      "auto (default): the fastest within 2e-3 nats a token; f32: within 5e-4; bf16: round the inputs; "
      "i16: 16-bit integer products, in eval's layers too");

  command.group("Output");
  command.option("-o,--output", "PATH", options.output, "Write the summary here (default: standard output)");
  command.flag("--json", options.json, "Print the summary as one JSON object");
  command.option("--per-document", "FILE", options.per_document, "Write each document's summary, as JSONL");
  command.option("--debug-file", "PATH", options.debug_file,
                 "Write a row for each token, with its scores: .tsv, .jsonl, .html, or else a table");
  command.option("--top-k", "K", options.top_k, "How many of the best tokens a debug file shows (default: 5)")
      .between(0, kMaxTopK);
}

}  // namespace tessera
