#include "commands/output_names.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "base/output_path.h"
#include "base/setting.h"

namespace tessera {
namespace {

struct NamingRule {
  std::string_view extensions;
  std::string_view formats;  // of ours, that may be named so
};

constexpr NamingRule kNamingRules[] = {
    {".json", "json"},
    {".jsonl .ndjson", "json jsonl"},
    {".tsv", "tsv"},
    {".html .htm", "html"},
    {".txt", "text table ids tsv json jsonl"},
    {".npy", "npy"},
    {".bin .ds", "bin llmc"},
    {".parquet .pq", "parquet"},
    {".csv .xlsx .xml .yaml .yml .pdf .png .svg", ""},
    {".safetensors .npz .pt .pth .pkl .pickle .h5 .hdf5 .arrow .feather .tfrecord .mds .idx", ""},
    {".gz .zst .xz .bz2 .zip .tar", ""}};

bool has_word(std::string_view words, std::string_view word) {
  return fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

}  // namespace

void warn_if_misnamed(const std::string& path, std::string_view format, std::string_view cure, Log& log) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const NamingRule& rule : kNamingRules) {
    if (has_word(rule.extensions, extension) && !has_word(rule.formats, format)) {
      log.warn("{}: the format written is {}, not what {} suggests; {}", path, format, extension, cure);
    }
  }
}

void warn_if_misnamed(const std::string& path, TokenFormat format, Log& log) {
  if (format != TokenFormat::megatron) {
    const std::string cure =
        fmt::format("name it .bin, .npy, .parquet, .jsonl or .ids, and let {} agree", setting("format"));
    warn_if_misnamed(path, name_of(format), cure, log);
  } else if (path.ends_with(".bin") || path.ends_with(".idx")) {
    log.warn("{0}: a Megatron pair is written as {0}.bin and {0}.idx; give only their prefix", path);
  }
}

void warn_if_misnamed(const std::string& path, views::Format format, Log& log) {
  constexpr std::string_view kNames[] = {"table", "tsv", "jsonl", "html"};
  warn_if_misnamed(path, kNames[static_cast<int>(format)], "the views are named .txt, .tsv, .jsonl and .html",
                   log);
}

void warn_if_misnamed(const ReportOptions& report, Log& log) {
  warn_if_misnamed(report.output, report.json ? "json" : "text",
                   report.json ? "name it .json" : "name it .txt, or .json with " + setting("json"), log);
  warn_if_misnamed(report.per_document, "jsonl", "name it .jsonl", log);
  warn_if_misnamed(report.per_token, "npy", "name it .npy", log);
  warn_if_misnamed(report.debug_file, views::format_of(report.debug_file), log);
}

void refuse_sharing_with_tokens(const std::string& tokens, const std::string& other, std::string_view name) {
  if (other.empty()) return;
  const OutputPath ours(tokens);
  const OutputPath theirs(other);
  if (ours.kind == OutputPath::Kind::descriptor && theirs.kind == ours.kind &&
      theirs.descriptor == ours.descriptor)
    fail_usage("{} and the tokens cannot share a stream; name a file for one of them", setting(name));
}

}  // namespace tessera
