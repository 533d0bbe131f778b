#include "records/folders/splits.h"

#include <functional>
#include <utility>

#include "base/parse_number.h"
#include "records/folders/bookkeeping.h"

namespace tessera {
namespace {

// A file may be named for several. Within a split, files are ordered by `rank`, and then by path.
struct Naming {
  std::string_view split;
  std::size_t rank = 0;
};
using Namings = std::vector<Naming>;

constexpr std::pair<std::string_view, std::string_view> kKeywords[] = {
    {"train", "train"},      {"training", "train"}, {"validation", "validation"},
    {"valid", "validation"}, {"dev", "validation"}, {"val", "validation"},
    {"test", "test"},        {"testing", "test"},   {"eval", "test"},
    {"evaluation", "test"}};

// The splits whose keywords stand in a name as words of their own. The ranks follow the order in which
// `datasets` tries its patterns: by keyword, and then the word alone, at the start, at the end, or inside.
void add_keywords(std::string_view name, Namings& found) {
  constexpr std::string_view kSeparators = "-._ 0123456789";
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of(kSeparators, start), name.size());
    for (std::size_t i = 0; i < std::size(kKeywords); ++i) {
      if (kKeywords[i].first == name.substr(start, end - start))
        found.push_back({kKeywords[i].second, 4 * i + (start != 0 ? 2 : 0) + (end != name.size() ? 1 : 0)});
    }
  }
}

// A folder KEY=VALUE is a partition of Spark or pyarrow, whose value is no keyword.
Namings by_folder_name(std::string_view path) {
  Namings found;
  for (path = path.substr(0, path.rfind('/') + 1); !path.empty();) {
    const std::string_view name = take_component(path);
    if (name.starts_with("split=")) return {{name.substr(name.find('=') + 1)}};
    if (name.find('=') == std::string_view::npos) add_keywords(name, found);
  }
  return found;
}

Namings by_file_name(std::string_view path) {
  Namings found;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  add_keywords(name.substr(0, name.rfind('.')), found);
  return found;
}

// What stands before -00000-of-00004, or nothing.
std::string_view before_shard_number(std::string_view name) {
  constexpr std::size_t kDigits = 5;
  if (!matches_path("?*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*", name)) return {};
  return name.substr(0, name.rfind("-of-") - kDigits - 1);
}

// As `push_to_hub` names them: data/SPLIT-00000-of-00004.parquet.
Namings by_shard_name(std::string_view path) {
  const std::string_view split = take_component(path) == "data" ? before_shard_number(path) : "";
  return split.empty() ? Namings() : Namings{{split}};
}

Namings by_cache_name(std::string_view name) {
  std::string_view stem = before_shard_number(name);
  if (stem.empty()) stem = name.substr(0, name.rfind('.'));
  const std::size_t dash = stem.rfind('-');
  return dash == std::string_view::npos ? Namings() : Namings{{stem.substr(dash + 1)}};
}

Splits group_by(const FolderFiles& files, const std::function<Namings(const FolderFile&)>& rule) {
  std::map<std::string_view, std::multimap<std::size_t, const FolderFile*>> ranked;
  Splits splits;
  for (const FolderFile& file : files) {
    std::map<std::string_view, std::size_t> ranks;
    for (const Naming& naming : rule(file)) {
      std::size_t& rank = ranks.try_emplace(naming.split, naming.rank).first->second;
      rank = std::min(rank, naming.rank);
    }
    for (const auto& [split, rank] : ranks) ranked[split].emplace(rank, &file);
    if (ranks.empty()) splits.unnamed.push_back(file);
  }
  for (const auto& [split, members] : ranked) {
    for (const auto& [rank, file] : members) splits.named[std::string(split)].push_back(*file);
  }
  return splits;
}

}  // namespace

const FolderFile* with_missing_shards(const FolderFiles& files) {
  std::map<std::string, std::vector<const FolderFile*>> sets;
  for (const FolderFile& file : files) {
    if (const std::string_view stem = before_shard_number(file.name()); !stem.empty())
      sets[file.parent().append(stem)].push_back(&file);
  }
  for (const auto& [stem, members] : sets) {
    const std::string_view name = members.front()->name();
    if (members.size() < parse_number<std::size_t>(name.substr(name.rfind("-of-") + 4, 5)))
      return members.front();
  }
  return nullptr;
}

Splits splits_by_name(const Folder& folder, const std::string& data_dir, const FolderFiles& files) {
  const auto inner = [&](const FolderFile& file) {
    return std::string_view(file.path).substr(data_dir.size());
  };
  const bool is_saved_dict = folder.has(data_dir + "dataset_dict.json");
  Splits exact = group_by(files, [&](const FolderFile& file) {
    std::string_view path = inner(file);
    if (is_saved_dict) return Namings{{take_component(path)}};
    return is_in_datasets_cache(folder, file) ? by_cache_name(file.name()) : by_shard_name(path);
  });
  if (!exact.named.empty()) return exact;

  Splits by_folder = group_by(files, [&](const FolderFile& file) { return by_folder_name(inner(file)); });
  Splits by_file = group_by(files, [&](const FolderFile& file) { return by_file_name(inner(file)); });
  // `datasets` would make one split of training_data/train.jsonl and training_data/test.jsonl.
  const bool hides_splits =
      by_folder.named.size() == 1 && by_file.named.size() > 1 && by_file.unnamed.empty();
  if (!by_folder.named.empty() && !hides_splits) return by_folder;
  if (!by_file.named.empty()) return by_file;
  return {{{"train", files}}, {}};
}

}  // namespace tessera
