#include "views/ranking.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

#include "base/escape.h"
#include "base/json_writer.h"
#include "views/display.h"
#include "views/page.h"

namespace tessera::views {
namespace {

std::string decimals(double value, int places) {
  if (std::isnan(value)) return "-";
  return std::abs(value) < 1e9 ? fmt::format("{:.{}f}", value, places) : fmt::format("{:.3e}", value);
}

std::string size_for_people(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  return size >= 1e6 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} kB", size / 1e3);
}

// Whether no other model is at least as small and as good, and better in one of the two.
bool is_unbeaten(const RankedModel& model, const Ranking& ranking) {
  const auto loss = ranking.baseline.empty() ? &RankedModel::perplexity : &RankedModel::kl;
  return !std::isnan(model.*loss) && std::ranges::none_of(ranking.models, [&](const RankedModel& other) {
    return other.bytes <= model.bytes && other.*loss <= model.*loss &&
           (other.bytes < model.bytes || other.*loss < model.*loss);
  });
}

template <class Item>
struct RankingColumn {
  std::string_view heading;
  std::function<std::string(const Item&)> cell;
  Grid::Align align = Grid::Align::right;
};

template <class Item>
std::string lines_of(const std::vector<RankingColumn<Item>>& columns, const std::vector<Item>& rows,
                     bool color) {
  std::vector<Grid::Align> aligns(columns.size());
  std::ranges::transform(columns, aligns.begin(), &RankingColumn<Item>::align);
  Grid grid(std::move(aligns), color);
  for (const RankingColumn<Item>& column : columns) grid.add(column.heading, style::kFaint);
  for (const Item& row : rows) {
    for (const RankingColumn<Item>& column : columns)
      grid.add(StyledText(color).add(escaped(column.cell(row))).end_direction());
  }
  return grid.lines();
}

// What a page calls each model. Where files have one name, the nearest folder in which their paths differ
// tells them apart.
std::vector<std::string> public_names(const std::vector<std::string>& paths) {
  const auto parent_of = [](const std::filesystem::path& path) {
    return (path.has_filename() ? path : path.parent_path()).parent_path();
  };
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    std::string& name = names.emplace_back(short_name(path));
    std::vector<std::filesystem::path> namesakes;
    for (const std::string& other : paths) {
      if (other != path && short_name(other) == name) namesakes.emplace_back(other);
    }
    for (std::filesystem::path folder = path; !namesakes.empty() && parent_of(folder).has_filename();) {
      folder = parent_of(folder);
      for (std::filesystem::path& other : namesakes) other = parent_of(other);
      std::erase_if(namesakes, [&](const auto& other) { return other.filename() != folder.filename(); });
      if (namesakes.empty()) name = fmt::format("{}/{}", folder.filename().native(), name);
    }
  }
  return names;
}

// The baseline's comes last.
std::vector<std::string> public_names(const Ranking& ranking) {
  std::vector<std::string> paths(ranking.models.size());
  std::ranges::transform(ranking.models, paths.begin(), &RankedModel::name);
  paths.push_back(ranking.baseline);
  return public_names(paths);
}

std::string notes_on(const Ranking& ranking) {
  std::string lines;
  for (const RankedModel& model : ranking.models) {
    if (!model.note.empty()) lines += fmt::format("{}: {}\n", escaped(model.name), model.note);
  }
  return lines;
}

std::vector<Figure> figures_of_run(const Ranking& ranking) {
  return {{"tokens", std::to_string(ranking.tokens)}, {"window", std::to_string(ranking.window)}};
}

}  // namespace

std::string ranking_table(const Ranking& ranking, bool color) {
  using Item = RankedModel;
  std::vector<RankingColumn<Item>> columns = {
      {"", [&](const Item& row) { return is_unbeaten(row, ranking) ? "*" : ""; }},
      {"model", [](const Item& row) { return row.name; }, Grid::Align::left},
      {"size", [](const Item& row) { return size_for_people(row.bytes); }},
      {"bits_per_weight", [](const Item& row) { return decimals(row.bits_per_weight, 2); }},
      {"perplexity", [](const Item& row) { return decimals(row.perplexity, 4); }}};
  if (!ranking.accuracy_name.empty())
    columns.push_back({ranking.accuracy_name, [](const Item& row) { return decimals(row.accuracy, 4); }});
  if (!ranking.baseline.empty()) {
    columns.push_back({"kl", [](const Item& row) { return decimals(row.kl, 6); }});
    columns.push_back({"kl_stderr", [](const Item& row) { return decimals(row.kl_stderr, 6); }});
    columns.push_back({"top1_agreement", [](const Item& row) { return decimals(row.top1_agreement, 4); }});
  }
  std::vector<Item> rows = ranking.models;
  std::ranges::stable_sort(rows, std::greater(), &Item::bytes);
  const std::string legend =
      ranking.baseline.empty()
          ? fmt::format("* no model of its size or less has a lower perplexity\n{} tokens were scored\n",
                        ranking.tokens)
          : fmt::format(
                "* no model of its size or less has a lower KL\nthe baseline has a perplexity of {} on "
                "these {} tokens\n",
                decimals(ranking.baseline_perplexity, 4), ranking.tokens);
  return fmt::format("{}\n{}{}", lines_of(columns, rows, color), legend, notes_on(ranking));
}

std::string ranking_page(const Ranking& ranking) {
  const std::vector<std::string> names = public_names(ranking);
  std::vector<JsonObject> models;
  for (const RankedModel& model : ranking.models) {
    JsonObject row;
    row.add("name", escaped(names[models.size()]))
        .add("bytes", model.bytes)
        .add("bits_per_weight", model.bits_per_weight)
        .add("perplexity", model.perplexity)
        .add("accuracy", model.accuracy)
        .add("kl", model.kl)
        .add("kl_stderr", model.kl_stderr)
        .add("top1_agreement", model.top1_agreement)
        .add("unbeaten", is_unbeaten(model, ranking))
        .add("note", model.note);
    models.push_back(std::move(row));
  }
  std::string title = fmt::format("{} models", models.size());
  std::vector<Figure> figures = figures_of_run(ranking);
  if (!ranking.baseline.empty()) {
    title += " against " + names.back();
    figures.push_back({"perplexity of the baseline", decimals(ranking.baseline_perplexity, 6)});
  }
  JsonObject data;
  data.add("models", models)
      .add("has_baseline", !ranking.baseline.empty())
      .add("accuracy_name", ranking.accuracy_name);
  return page_start(Page::ranking, title) + json_element("ranking", data.text()) +
         page_end(Page::ranking, figures, "");
}

std::vector<JsonObject> parts_json(std::span<const RankedPart> parts) {
  std::vector<JsonObject> list;
  for (const RankedPart& part : parts) {
    list.push_back(JsonObject()
                       .add("name", part.name)
                       .add("kl", part.kl)
                       .add("kl_stderr", part.kl_stderr)
                       .add("bytes", part.bytes)
                       .add("baseline_bytes", part.baseline_bytes)
                       .add("pattern", part.pattern)
                       .add("differs", part.differs));
  }
  return list;
}

std::string parts_table(const PartRanking& ranking, bool color) {
  using Item = RankedPart;
  const std::vector<RankingColumn<Item>> columns = {
      {ranking.division, [](const Item& row) { return row.name; }, Grid::Align::left},
      {"kl", [](const Item& row) { return decimals(row.kl, 6); }},
      {"kl_stderr", [](const Item& row) { return decimals(row.kl_stderr, 6); }},
      {"size", [](const Item& row) { return size_for_people(row.bytes); }},
      {"baseline_size", [](const Item& row) { return size_for_people(row.baseline_bytes); }}};
  std::vector<Item> rows = ranking.parts;
  const std::size_t equal = std::erase_if(rows, [](const Item& row) { return !row.differs; });
  return fmt::format(
      "{}\nthe whole model has a KL of {} on these {} tokens\n{}{}", lines_of(columns, rows, color),
      decimals(ranking.whole.models.front().kl, 6), ranking.whole.tokens,
      equal == 0 ? "" : fmt::format("equal in both: {} of {} parts\n", equal, ranking.parts.size()),
      notes_on(ranking.whole));
}

std::string parts_page(const PartRanking& ranking) {
  const RankedModel& model = ranking.whole.models.front();
  const std::vector<std::string> names = public_names(ranking.whole);
  std::vector<Figure> figures = figures_of_run(ranking.whole);
  figures.insert(figures.end(), {{"kl", decimals(model.kl, 6)},
                                 {"kl_stderr", decimals(model.kl_stderr, 6)},
                                 {"top1_agreement", decimals(model.top1_agreement, 6)},
                                 {"perplexity", decimals(model.perplexity, 6)},
                                 {"baseline_perplexity", decimals(ranking.whole.baseline_perplexity, 6)},
                                 {"size", size_for_people(model.bytes)},
                                 {"bits_per_weight", decimals(model.bits_per_weight, 2)}});
  JsonObject data;
  data.add("division", ranking.division).add("parts", parts_json(ranking.parts));
  const std::string title =
      fmt::format("{} against {}, by {}", names.front(), names.back(), ranking.division);
  return page_start(Page::parts, title) + json_element("parts", data.text()) +
         page_end(Page::parts, figures,
                  model.note.empty() ? "" : fmt::format("This model is {}.", model.note));
}

}  // namespace tessera::views
