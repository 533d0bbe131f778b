#include "records/data_files.h"

#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"
#include "hub/hub_cache.h"
#include "records/folders/bookkeeping.h"
#include "records/folders/card.h"
#include "records/folders/formats.h"
#include "records/folders/splits.h"
#include "records/json/json_record.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

// Patterns that only exclude choose no config, split or format.
bool picks_files(const FileChoice& choice) {
  return !std::ranges::all_of(choice.globs, [](const std::string& glob) { return glob.starts_with('!'); });
}

// Narrows the files of a dataset down to the part that is wanted.
class PartChooser {
 public:
  PartChooser(const Folder& folder, const FileChoice& choice, const FormatFinder& formats,
              std::vector<std::string>& warnings)
      : folder_(folder), choice_(choice), formats_(formats), warnings_(warnings) {}

  // `is_declared` unless it is only by their looks that the files are a dataset.
  FolderFiles choose(FolderFiles files, bool is_declared) const {
    const std::optional<DatasetConfig> in_card = config_in_card(folder_, choice_.config);
    const DatasetConfig config = in_card ? *in_card : config_by_folder(files);
    files = config.splits.empty() ? by_names(config.data_dir, std::move(files), is_declared)
                                  : by_patterns(config, files);
    if (picks_files(choice_)) return files;
    refuse_other_rows(config, files);
    refuse_mixed_formats(folder_.prefix, files);
    if (const FolderFile* shard = choice_.globs.empty() ? with_missing_shards(files) : nullptr) {
      warnings_.push_back(fmt::format(
          "{}{}: some files of its set are missing, and the others are read; download the rest, or give {}",
          folder_.prefix, shard->path, setting("glob")));
    }
    return files;
  }

 private:
  // Where the owner's library might not give these files' rows.
  void refuse_other_rows(const DatasetConfig& config, const FolderFiles& files) const {
    const auto is_set_aside = [](const FolderFile& file) {
      return ('/' + file.path).find("/_") != std::string::npos;
    };
    const bool has_plain_names = !std::ranges::all_of(files, is_set_aside);
    for (const FolderFile& file : files) {
      if (file.format == FileFormat::parquet && config.splits.empty() && has_plain_names &&
          is_set_aside(file)) {
        fail("{}{}: `datasets` would read it, but Spark and pyarrow would not; choose files with {}",
             folder_.prefix, file.path, setting("glob"));
      }
      if (file.format == FileFormat::json && !config.field.empty() && !formats_.wraps_list(file)) {
        fail(
            "{}{}: the card puts its rows under \"{}\", but it would be read as a record itself; take that "
            "list out with jq",
            folder_.prefix, file.path, config.field);
      }
    }
  }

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

  void check_split(const std::vector<std::string>& names) const {
    if (choice_.split && std::ranges::count(names, *choice_.split) == 0) {
      fail("{}: there is no split \"{}\" among {}; check {}", folder_.prefix, *choice_.split,
           listed_names(names), setting("dataset_split"));
    }
    if (names.size() > 1 && !choice_.split && !picks_files(choice_)) {
      fail("{}: the dataset has the splits {}; choose one with {}, or read them all with {}", folder_.prefix,
           listed_names(names), setting("dataset_split"), setting("glob", "'*'"));
    }
  }

  struct Matches {
    FolderFiles files;
    std::string missing;  // a pattern without which the split is not whole
  };

  static Matches match(const DatasetConfig::Split& split, const FolderFiles& files) {
    Matches found;
    for (const std::string& pattern : split.patterns) {
      const std::size_t before = found.files.size();
      std::ranges::copy_if(files, std::back_inserter(found.files),
                           [&](const FolderFile& file) { return matches_path(pattern, file.path); });
      if (found.files.size() == before && pattern.find_first_of("*?[") == pattern.npos)
        found.missing = pattern;
    }
    if (found.files.empty()) found.missing = split.patterns.front();
    return found;
  }

  FolderFiles by_patterns(const DatasetConfig& config, const FolderFiles& files) const {
    std::vector<std::string> names;
    std::string missing;
    FolderFiles chosen;
    for (const DatasetConfig::Split& split : config.splits) {
      Matches found = match(split, files);
      keep_matching(found.files, choice_.globs);
      if (!found.files.empty() || !found.missing.empty()) names.push_back(split.name);
      if (choice_.split.value_or(split.name) != split.name) continue;
      if (missing.empty()) missing = found.missing;
      std::ranges::move(found.files, std::back_inserter(chosen));
    }
    check_split(names);
    if (!missing.empty()) {
      fail("{}: the card lists {}, and there is no such file; download it, or choose files with {}",
           folder_.prefix, missing, setting("glob"));
    }
    std::set<std::string> seen;
    std::erase_if(chosen, [&](const FolderFile& file) { return !seen.insert(file.path).second; });
    return formats_.data_among(std::move(chosen));
  }

  // Text beside the data may be notes, or else the corpus, with a table as the odd file.
  void check_text_left_out(const FolderFiles& files, const FolderFiles& data, bool is_declared) const {
    constexpr std::size_t kUsualExtras = 3;
    const auto path_of = [](const FolderFile& file) { return std::string_view(file.path); };
    FolderFiles others;
    std::ranges::set_difference(files, data, std::back_inserter(others), {}, path_of, path_of);
    std::erase_if(others, [](const FolderFile& file) { return file.format == FileFormat::json; });
    const auto is_prose = [](const FolderFile& file) { return content_extension(file.path) == ".txt"; };
    if (!is_declared && (others.size() > data.size() + kUsualExtras ||
                         std::cmp_greater(std::ranges::count_if(others, is_prose), data.size()))) {
      fail("{}: it has data such as {}, but more other files, such as {}; choose one kind with {}",
           folder_.prefix, data.front().path, others.front().path, setting("glob"));
    }
    std::erase_if(others,
                  [&](const FolderFile& file) { return file.format != FileFormat::csv && !is_prose(file); });
    if (others.empty()) return;
    warnings_.push_back(
        fmt::format("{}{}: left out as no part of the dataset ({} such in all); choose files with {}",
                    folder_.prefix, others.front().path, others.size(), setting("glob")));
  }

  FolderFiles by_names(const std::string& data_dir, FolderFiles files, bool is_declared) const {
    std::erase_if(files, [&](const FolderFile& file) { return !file.path.starts_with(data_dir); });
    if (files.empty() && !data_dir.empty())
      fail("{}{}: the card puts the data here, and there is no such file; download it", folder_.prefix,
           data_dir);
    keep_matching(files, choice_.globs);
    const FolderFiles all = std::exchange(files, formats_.data_among(files));
    if (picks_files(choice_) && !choice_.split) return files;
    check_text_left_out(all, files, is_declared);
    refuse_several_builds(files);

    Splits splits = splits_by_name(folder_, data_dir, files);
    std::vector<std::string> names;
    for (const auto& [name, members] : splits.named) names.push_back(name);
    check_split(names);
    if (!splits.unnamed.empty() && !choice_.split) {
      if (!choice_.globs.empty()) return files;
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
  std::vector<std::string>& warnings_;
};

// Returns whether they are a dataset's.
bool choose_files(Folder& folder, const FileChoice& choice, Sought sought, std::string_view field,
                  FolderFiles& files, std::vector<std::string>& warnings) {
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
    if (!is_declared && !picks_files(choice)) keep_matching(files, choice.globs);
    const bool is_dataset = is_declared || formats.are_dataset(files);
    if (is_dataset && (names_part || !picks_files(choice))) {
      files = PartChooser(folder, choice, formats, warnings).choose(std::move(files), is_declared);
      return true;
    }
    // Patterns may pick a dataset out of other files, or text out of a dataset.
    keep_matching(files, choice.globs);
    if (is_declared || (picks_files(choice) && formats.are_dataset(files))) {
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
  DataFiles found{.is_folder = true};
  found.is_dataset = choose_files(folder, choice, sought, field, files, found.warnings);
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
  if (files.empty() && choice.globs.empty())
    found.warnings.push_back(path + ": the folder has no files, or only hidden ones");
  return found;
}

std::optional<std::string> check_choice_without_folder(const FileChoice& choice) {
  if (choice.split || choice.config) {
    fail_usage("{} chooses among the files of a folder; name the dataset's folder, or drop it",
               setting(choice.split ? "dataset_split" : "dataset_config"));
  }
  if (choice.globs.empty()) return std::nullopt;
  return fmt::format("{} chooses only among the files of a folder, so all input is read; name the folder",
                     setting("glob"));
}

void refuse_unmatched_globs(const std::string& path, const FileChoice& choice) {
  if (!choice.globs.empty())
    fail("{}: no file matches {}; a pattern with a slash begins inside the folder", path, setting("glob"));
}

}  // namespace tessera
