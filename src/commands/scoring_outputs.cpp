#include "commands/scoring_outputs.h"

#include <utility>
#include <vector>

#include "base/error.h"

namespace tessera {

ScoringOutputs::ScoringOutputs(const ScoringOptions& options, InputPaths inputs, const DebugView& view)
    : options_(options), summary_(open(options.output, inputs)) {
  if (!options.per_document.empty()) per_document_ = &open(options.per_document, inputs);
  if (options.debug_file.empty()) return;
  claim(options.debug_file);
  debug_file_.emplace(options.debug_file, inputs, *view.vocabulary,
                      views::DebugFileOptions{view.title, view.color});
}

// The later opened are named earlier, so whoever sees the summary finds the rest.
OutputFile& ScoringOutputs::open(const std::string& path, InputPaths inputs) {
  claim(path);
  return files_.emplace_front(path, inputs);
}

// Outputs may share a stream or a device. Of two with one name, only the last would be left.
void ScoringOutputs::claim(const std::string& path) {
  namespace fs = std::filesystem;
  if (!names_a_file(path)) return;
  std::error_code ignored;
  const fs::path full = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  if (!full.empty() && !claimed_.insert(full).second) {
    fail_usage("{}: named for two outputs; give each its own path", path);
  }
}

void ScoringOutputs::add_document(std::uint64_t document, SummaryFields fields) {
  fields.insert(fields.begin(), SummaryField{"doc", document});
  unwritten_lines_ += summary_json(fields);
}

void ScoringOutputs::flush() {
  if (wants_documents()) per_document_->write(std::exchange(unwritten_lines_, {}));
}

void ScoringOutputs::finish(const SummaryFields& summary) {
  flush();
  const std::string text = options_.json ? summary_json(summary) : summary_text(summary);
  // Writing can fail, so it comes before any file gets its name, unless the rows share the stream.
  const bool follows_rows = options_.debug_file == "-";
  if (!follows_rows) summary_.write(text);
  if (debug_file_) {
    std::vector<views::Figure> figures;
    for (const SummaryField& field : summary) figures.push_back({std::string(field.name), value_text(field)});
    debug_file_->finish(figures);
  }
  if (follows_rows) summary_.write(text);
  for (OutputFile& file : files_) file.commit();
}

}  // namespace tessera
