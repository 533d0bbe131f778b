#include "commands/output_names.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/output_path.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/words.h"

namespace tessera {
namespace {

struct NamingRule {
  std::string_view extensions;
  std::string_view formats;  // of ours, that may be named so
};

constexpr NamingRule kNamingRules[] = {
    {".json .jsonl .ndjson", "json jsonl"},
    {".tsv", "tsv"},
    {".html .htm", "html"},
    {".txt", "text table ids tsv json jsonl"},
    {".npy", "npy"},
    {".bin .ds", "bin llmc"},
    {".parquet .pq", "parquet"},
    {".csv .xlsx .xml .yaml .yml .pdf .png .svg", ""},
    {".safetensors .npz .pt .pth .pkl .pickle .h5 .hdf5 .arrow .feather .tfrecord .mds .idx", ""},
    {".gz .zst .xz .bz2 .zip .tar", ""}};

}  // namespace

void refuse_misnamed(const std::string& path, std::string_view format, std::string_view hint) {
  const std::string extension = lowered(std::filesystem::path(path).extension().native());
  for (const NamingRule& rule : kNamingRules) {
    if (has_word(rule.extensions, extension) && !has_word(rule.formats, format)) {
      fail_usage("{}: the format would be {}, not what {} suggests; {}", path, format, extension, hint);
    }
  }
}

void refuse_misnamed(const std::string& path, TokenFormat format) {
  if (format != TokenFormat::megatron) {
    const std::string hint =
        fmt::format("name it .bin, .npy, .parquet, .jsonl or .ids, and let {} agree", setting("format"));
    refuse_misnamed(path, name_of(format), hint);
  } else if (path.ends_with(".bin") || path.ends_with(".idx")) {
    fail_usage("{0}: a Megatron pair would be written as {0}.bin and {0}.idx; give only their prefix", path);
  }
}

void refuse_misnamed(const std::string& path, views::Format format) {
  constexpr std::string_view kNames[] = {"table", "tsv", "jsonl", "html"};
  refuse_misnamed(path, kNames[static_cast<int>(format)], "the views are named .txt, .tsv, .jsonl and .html");
}

void refuse_misnamed(const ReportOptions& report) {
  refuse_misnamed(report.output, report.json ? "json" : "text",
                  report.json ? "name it .json" : "name it .txt, or .json with " + setting("json"));
  refuse_misnamed(report.per_document, "jsonl", "name it .jsonl");
  refuse_misnamed(report.per_token, "npy", "name it .npy");
  refuse_misnamed(report.debug_file, views::format_of(report.debug_file));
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
