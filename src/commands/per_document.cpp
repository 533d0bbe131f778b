#include "commands/per_document.h"

#include <fmt/compile.h>

#include <algorithm>

#include "base/parse_number.h"
#include "shards/packing.h"
#include "views/cells.h"

namespace tessera {

void check_kept_names(const InputOptions& input, bool is_used, std::vector<std::string> own_names) {
  if (!input.keep.empty() && !is_used)
    fail_usage("--keep: nothing would hold the fields; add --per-document FILE");
  own_names.insert(own_names.end(), {"doc", "path", "line"});
  for (const std::string& name : input.keep) {
    if (std::ranges::count(input.keep, name) > 1) fail_usage("--keep: \"{}\" is named twice; drop one", name);
    if (std::ranges::count(own_names, name) != 0)
      fail_usage("--keep: the rows have a \"{}\" of their own; leave it out, and find it by path and line",
                 name);
  }
}

std::string origin_of(std::string_view path, std::uint64_t line, std::string_view kept) {
  // Escaping a path takes longer than tokenizing a short line, and most paths need none.
  const bool is_plain =
      std::ranges::all_of(path, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
  return fmt::format(FMT_COMPILE(R"("path":{},"line":{}{}{})"),
                     is_plain ? '"' + std::string(path) + '"' : views::json_string(path), line,
                     kept.empty() ? "" : ",", kept);
}

std::string DocumentRows::of(const TokenBatch& batch) {
  std::string rows;
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const Fragment& fragment = batch.fragments[i];
    if (fragment.starts_document)
      origin_ = origin_of(corpus_.files()[fragment.file].path, batch.lines[i],
                          batch.kept.empty() ? "" : batch.kept[i]);
    if (!fragment.ends_document) continue;
    fmt::format_to(std::back_inserter(rows), FMT_COMPILE("\"tokens\":{},\"bytes\":{},{}}}\n"),
                   fragment.first_index + (fragment.ids_end - fragment.ids_begin),
                   fragment.first_byte + fragment.text.size(), origin_);
  }
  return rows;
}

void PerDocumentFile::add(std::string_view rows) {
  constexpr std::string_view kTokens = "\"tokens\":";
  std::string numbered;
  while (!rows.empty()) {
    const std::size_t begin = rows.find(kTokens);
    const std::size_t end = rows.find('\n');
    shards::require_sound(begin < end && end != rows.npos);
    const std::string_view digits = rows.substr(begin + kTokens.size());
    fmt::format_to(std::back_inserter(numbered), FMT_COMPILE("{{\"doc\":{},"), documents_++);
    if (with_start_) fmt::format_to(std::back_inserter(numbered), FMT_COMPILE("\"start\":{},"), tokens_);
    tokens_ += parse_number<std::uint64_t>(digits.substr(0, digits.find(','))).value_or(0);
    numbered += rows.substr(begin, end + 1 - begin);
    rows.remove_prefix(end + 1);
  }
  file_.write(numbered);
}

}  // namespace tessera
