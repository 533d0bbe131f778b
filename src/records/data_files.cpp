#include "records/data_files.h"

#include <filesystem>
#include <set>

#include "base/error.h"
#include "hub/hub_cache.h"
#include "records/folders/bookkeeping.h"
#include "records/folders/card.h"
#include "records/folders/formats.h"
#include "records/folders/splits.h"
#include "records/json/json_record.h"

namespace tessera {
namespace {

// Narrows the files of a dataset down to the part that is wanted.
class PartChooser {
 public:
  PartChooser(const Folder& folder, const FileChoice& choice, const FormatFinder& formats)
      : folder_(folder), choice_(choice), formats_(formats) {}

  FolderFiles choose(FolderFiles files) const {
    const std::optional<DatasetConfig> in_card = config_in_card(folder_, choice_.config);
    const DatasetConfig config = in_card ? *in_card : config_by_folder(files);
    files = config.splits.empty() ? by_names(config.data_dir, std::move(files)) : by_patterns(config, files);
    if (choice_.globs.empty()) refuse_mixed_formats(folder_.prefix, files);
    return files;
  }

 private:
  // With no card to say otherwise, a config is a folder at the top.
  DatasetConfig config_by_folder(const FolderFiles& files) const {
    if (!choice_.config) return {};
    std::set<std::string> names;
    for (const FolderFile& file : files) {
      if (!file.parent().empty()) names.insert(file.path.substr(0, file.path.find('/')));
    }
    if (names.contains(*choice_.config)) return {*choice_.config + '/'};
    if (choice_.config == "default") return {};
    fail("{}: no card lists configs, and \"{}\" is not among its folders ({}); check {}", folder_.prefix,
         *choice_.config, listed_names(std::vector(names.begin(), names.end())), setting("dataset_config"));
  }

  // Whether a split of that name is wanted. Patterns stand in for the choice of one.
  bool wants(const std::string& name) const { return !choice_.split || name == *choice_.split; }

  void check_split(const std::vector<std::string>& names) const {
    if (choice_.split && std::ranges::count(names, *choice_.split) == 0) {
      fail("{}: there is no split \"{}\" among {}; check {}", folder_.prefix, *choice_.split,
           listed_names(names), setting("dataset_split"));
    }
    if (names.size() > 1 && !choice_.split && choice_.globs.empty()) {
      fail("{}: the dataset has the splits {}; choose one with {}, or read them all with {}", folder_.prefix,
           listed_names(names), setting("dataset_split"), setting("glob", "'*'"));
    }
  }

  FolderFiles by_patterns(const DatasetConfig& config, const FolderFiles& files) const {
    std::vector<std::string> names;
    for (const DatasetConfig::Split& split : config.splits) names.push_back(split.name);
    check_split(names);
    FolderFiles chosen;
    std::set<std::string_view> seen;
    for (const DatasetConfig::Split& split : config.splits) {
      if (!wants(split.name)) continue;
      bool has_files = false;
      for (const std::string& pattern : split.patterns) {
        bool is_matched = false;
        for (const FolderFile& file : files) {
          if (!matches_path(pattern, file.path)) continue;
          is_matched = has_files = true;
          if (seen.insert(file.path).second) chosen.push_back(file);
        }
        const bool is_needed = pattern.find_first_of("*?[") == pattern.npos ||
                               (!has_files && &pattern == &split.patterns.back());
        if (is_matched || !is_needed) continue;
        fail(
            "{}: the card puts the split \"{}\" in {}, and there is no such file; download it, or choose "
            "files with {}",
            folder_.prefix, split.name, pattern, setting("glob"));
      }
    }
    keep_matching(chosen, choice_.globs);
    return formats_.data_among(std::move(chosen));
  }

  FolderFiles by_names(const std::string& data_dir, FolderFiles files) const {
    std::erase_if(files, [&](const FolderFile& file) { return !file.path.starts_with(data_dir); });
    if (files.empty() && !data_dir.empty())
      fail("{}{}: the card puts the data here, and there is no such file; download it", folder_.prefix,
           data_dir);
    keep_matching(files, choice_.globs);
    files = formats_.data_among(std::move(files));
    if (!choice_.globs.empty() && !choice_.split) return files;
    refuse_several_builds(files);

    Splits splits = splits_by_name(folder_, data_dir, files);
    std::vector<std::string> names;
    for (const auto& [name, members] : splits.named) names.push_back(name);
    check_split(names);
    if (!splits.unnamed.empty() && !choice_.split) {
      fail(
          "{}: {} is named for the split \"{}\", and {} for none; read that split with {}, or all files with "
          "{}",
          folder_.prefix, splits.named.begin()->second.front().path, names.front(),
          splits.unnamed.front().path, setting("dataset_split", names.front()), setting("glob", "'*'"));
    }
    return std::move(splits.named.at(choice_.split.value_or(names.front())));
  }

  // The cache of `load_dataset` has a folder for each config, and in that one for each revision.
  void refuse_several_builds(const FolderFiles& files) const {
    std::set<std::string> builds;
    for (const FolderFile& file : files) {
      if (is_in_datasets_cache(folder_, file)) builds.insert(file.parent());
    }
    if (builds.size() < 2) return;
    fail("{}: the cache holds several configs or revisions ({}); name one of these folders", folder_.prefix,
         listed_names(std::vector(builds.begin(), builds.end())));
  }

  const Folder& folder_;
  const FileChoice& choice_;
  const FormatFinder& formats_;
};

// Returns whether they are a dataset's.
bool choose_files(Folder& folder, const FileChoice& choice, Sought sought, std::string_view field,
                  FolderFiles& files) {
  const FormatFinder formats(folder.prefix, sought, field);
  const bool names_part = choice.split || choice.config;
  const bool is_plain = sought == Sought::bytes && !names_part;
  if (!is_plain) {
    for (FolderFile& file : folder.files) file.format = formats.format_by_name(file);
  }
  const bool is_declared =
      !is_plain && (sought != Sought::documents || names_part || has_card_with_configs(folder));
  const auto has_records = [](const FolderFile& file) { return file.format != FileFormat::text; };
  if (is_declared || std::ranges::any_of(folder.files, has_records)) {
    refuse_versioned_table(folder);
    files = without_bookkeeping(folder);
    const bool is_dataset = is_declared || formats.are_dataset(files);
    if (is_dataset && (names_part || choice.globs.empty())) {
      files = PartChooser(folder, choice, formats).choose(std::move(files));
      return true;
    }
    // Patterns may pick a dataset out of other files, or text out of a dataset.
    keep_matching(files, choice.globs);
    if (is_declared || (!choice.globs.empty() && formats.are_dataset(files))) {
      files = formats.data_among(std::move(files));
      return true;
    }
    if (is_dataset) {
      formats.mark_text(files);
      return false;
    }
  }
  files = std::move(folder.files);
  keep_matching(files, choice.globs);
  formats.mark_text(files);
  return false;
}

}  // namespace

DataFiles data_files(const std::string& path, const FileChoice& choice, Sought sought,
                     std::string_view field) {
  const std::string resolved = path == "-" ? path : resolve_dataset_path(path);
  std::error_code ignored;
  if (path == "-" || !std::filesystem::is_directory(resolved, ignored)) return {{path}};

  Folder folder(resolved);
  FolderFiles files;
  DataFiles found{.is_folder = true, .is_dataset = choose_files(folder, choice, sought, field, files)};
  if (found.is_dataset) {
    std::set<std::string_view> chosen;
    for (const FolderFile& file : files) chosen.insert(file.path);
    for (const FolderFile& file : folder.files) {
      if (!chosen.contains(file.path)) found.left_out.push_back(folder.prefix + file.path);
    }
    if (files.empty() && !folder.files.empty() && choice.globs.empty())
      fail("{}: the dataset has no data, only such files as {}; download it", path,
           folder.files.front().path);
  }
  for (const FolderFile& file : files) {
    found.paths.push_back(folder.prefix + file.path);
    found.formats.push_back(file.format);
  }
  return found;
}

}  // namespace tessera
