#include "commands/per_document.h"

#include <fmt/compile.h>

#include <algorithm>
#include <utility>

#include "base/json_writer.h"
#include "base/parse_number.h"
#include "shards/packing.h"

namespace tessera {

void check_kept_names(const InputOptions& input, bool is_used, std::vector<std::string> own_names) {
  if (!input.keep.empty() && !is_used)
    fail_usage("--keep: nothing would hold the fields; add --per-document FILE");
  own_names.insert(own_names.end(), {"doc", "path", "line", "trained_tokens"});
  for (const std::string& name : input.keep) {
    if (std::ranges::count(input.keep, name) > 1) fail_usage("--keep: \"{}\" is named twice; drop one", name);
    if (std::ranges::count(own_names, name) != 0)
      fail_usage("--keep: the rows have a \"{}\" of their own; leave it out, and find it by path and line",
                 name);
  }
}

std::string origin_of(std::string_view path, std::uint64_t line, std::string_view kept) {
  return fmt::format(FMT_COMPILE(R"("path":{},"line":{}{}{})"), json_string(path), line,
                     kept.empty() ? "" : ",", kept);
}

std::string DocumentRows::of(const TokenBatch& batch) {
  std::string rows;
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const Fragment& fragment = batch.fragments[i];
    if (fragment.starts_document)
      origin_ = origin_of(corpus_.files()[fragment.file].path, batch.lines[i],
                          batch.kept.empty() ? "" : batch.kept[i]);
    totals_.add(batch, fragment);
    if (!fragment.ends_document) continue;
    const Totals totals = std::exchange(totals_, {});
    const auto out = std::back_inserter(rows);
    fmt::format_to(out, FMT_COMPILE(R"("tokens":{},"bytes":{},)"), totals.tokens, totals.bytes);
    if (totals.has_labels)
      fmt::format_to(out, FMT_COMPILE(R"("trained_tokens":{},)"), totals.tokens - totals.untrained_tokens);
    rows.append(origin_).append("}\n");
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
