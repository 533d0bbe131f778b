#include "views/stats_figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/json_writer.h"
#include "base/words.h"
#include "views/page.h"
#include "views/summary.h"

namespace tessera::views {
namespace {

using FieldValue = decltype(SummaryField::value);

// The least length that at least `percent` of the documents do not exceed.
FieldValue percentile(const Tally& of, std::uint64_t percent) {
  std::uint64_t covered = 0;
  for (const auto& [length, count] : of.lengths) {
    covered += count;
    if (100 * covered >= percent * of.documents) return length;
  }
  return std::nan("");
}

FieldValue documents_over(const Tally& of, std::optional<std::uint64_t> over) {
  if (!over) return std::nan("");
  std::uint64_t documents = 0;
  for (const auto& [length, count] : of.lengths) documents += length > *over ? count : 0;
  return documents;
}

// For the whole corpus, or for one of its groups.
SummaryFields fields_of(const Tally& of, const TokenizerStats& tokenizer, const CorpusStats& stats) {
  const bool is_group = &of != &tokenizer.all;
  const auto ratio = [](std::uint64_t part, std::uint64_t whole) {
    return whole == 0 ? std::nan("") : 1.0 * part / whole;
  };
  SummaryFields fields = {{"tokens", of.tokens}};
  if (is_group) fields.push_back({"share", ratio(of.tokens, tokenizer.all.tokens)});
  if (tokenizer.has_labels) fields.push_back({"trained_tokens", of.tokens - of.untrained_tokens});
  fields.insert(fields.end(), {{"documents", of.documents},
                               {"bytes", of.bytes},
                               {"bytes_per_token", ratio(of.bytes - of.lost_bytes, of.tokens)},
                               {"lossy", of.is_lossy},
                               {"lost_bytes", of.lost_bytes},
                               {"unknown_tokens", of.unknown_tokens}});
  if (!is_group) fields.push_back({"distinct_tokens", tokenizer.distinct_tokens});
  fields.insert(fields.end(), {{"length_p50", percentile(of, 50)},
                               {"length_p90", percentile(of, 90)},
                               {"length_p99", percentile(of, 99)},
                               {"length_max", percentile(of, 100)},
                               {"documents_over", documents_over(of, stats.over)}});
  if (!is_group) fields.push_back({"differing_documents", tokenizer.differing_documents});
  return fields;
}

// People are spared the fields that say nothing about this run.
SummaryFields shown_fields_of(const Tally& of, const TokenizerStats& tokenizer, const CorpusStats& stats) {
  const bool any_is_lossy =
      std::ranges::any_of(stats.tokenizers, [](const auto& each) { return each.all.is_lossy; });
  const std::string hidden =
      fmt::format("{} {} {} {}", stats.over ? "" : "documents_over", any_is_lossy ? "" : "lossy lost_bytes",
                  stats.tokenizers.size() > 1 ? "" : "differing_documents",
                  &of == &tokenizer.all ? "" : "lossy unknown_tokens length_p90 length_p99");
  SummaryFields fields = fields_of(of, tokenizer, stats);
  std::erase_if(fields, [&](const SummaryField& field) { return has_word(hidden, field.name); });
  return fields;
}

std::string percentage(double share) {
  return share > 0 && share < 0.001 ? "<0.1%" : fmt::format("{:.1f}%", 100 * share);
}

Amount amount_of(const SummaryField& field, const Tally& of) {
  if (const auto* flag = std::get_if<bool>(&field.value)) return {*flag ? "yes" : "no"};
  if (const auto* real = std::get_if<double>(&field.value))
    return {std::isnan(*real)       ? "-"
            : field.name == "share" ? percentage(*real)
                                    : fmt::format("{:.3f}", *real)};
  const std::uint64_t count = std::get<std::uint64_t>(field.value);
  const std::uint64_t whole = has_word("unknown_tokens trained_tokens", field.name)        ? of.tokens
                              : has_word("documents_over differing_documents", field.name) ? of.documents
                              : field.name == "lost_bytes"                                 ? of.bytes
                                                                                           : 0;
  return {with_commas(count), whole == 0 || count == 0 ? "" : percentage(1.0 * count / whole)};
}

std::string name_of_field(const SummaryField& field, const CorpusStats& stats) {
  return field.name == "documents_over" ? fmt::format("documents_over {}", stats.over.value_or(0))
                                        : std::string(field.name);
}

// By the first tokenizer's tokens, the largest first.
std::vector<std::size_t> order_of_groups(const CorpusStats& stats) {
  std::vector<std::size_t> order(stats.group_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t group) { return stats.tokenizers.front().groups[group].tokens; });
  return order;
}

}  // namespace

// Folders are left out, unless they are all that tells two tokenizers apart.
std::string column_name(const TokenizerStats& of, const CorpusStats& stats) {
  const auto is_alike = [&](const TokenizerStats& other) {
    return short_name(other.name) == short_name(of.name);
  };
  return std::ranges::count_if(stats.tokenizers, is_alike) == 1 ? short_name(of.name) : of.name;
}

StatsTable table_of_tokenizers(const CorpusStats& stats) {
  StatsTable table;
  for (const TokenizerStats& of : stats.tokenizers) {
    table.headings.push_back(column_name(of, stats));
    std::size_t row = 0;
    for (const SummaryField& field : shown_fields_of(of.all, of, stats)) {
      if (row == table.rows.size()) table.rows.push_back({name_of_field(field, stats)});
      table.rows[row++].amounts.push_back(amount_of(field, of.all));
    }
  }
  return table;
}

StatsTable table_of_groups(const TokenizerStats& of, const CorpusStats& stats) {
  StatsTable table{stats.group_field +
                   (stats.tokenizers.size() > 1 ? ", for " + column_name(of, stats) : "")};
  for (const std::size_t group : order_of_groups(stats)) {
    const std::string& value = stats.group_values[group];
    StatsRow& row =
        table.rows.emplace_back(StatsRow{value.starts_with('"') ? value.substr(1, value.size() - 2) : value});
    for (const SummaryField& field : shown_fields_of(of.groups[group], of, stats)) {
      if (table.rows.size() == 1) table.headings.push_back(name_of_field(field, stats));
      row.amounts.push_back(amount_of(field, of.groups[group]));
    }
  }
  return table;
}

std::string stats_json(const CorpusStats& stats) {
  const auto with_fields = [&](JsonObject object, const Tally& tally, const TokenizerStats& of) {
    for (const SummaryField& field : fields_of(tally, of, stats))
      std::visit([&](const auto& value) { object.add(field.name, value); }, field.value);
    return object;
  };
  std::vector<JsonObject> tokenizers;
  for (const TokenizerStats& of : stats.tokenizers) {
    std::vector<JsonObject> groups;
    for (const std::size_t group : order_of_groups(stats))
      groups.push_back(
          with_fields(JsonObject().add_json("value", stats.group_values[group]), of.groups[group], of));
    tokenizers.push_back(with_fields(JsonObject().add("name", of.name), of.all, of));
    if (!stats.group_field.empty()) tokenizers.back().add("groups", groups);
  }
  return JsonObject().add("tokenizers", tokenizers).line();
}

}  // namespace tessera::views
