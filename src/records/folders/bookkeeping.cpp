#include "records/folders/bookkeeping.h"

#include <fnmatch.h>
#include <unistd.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/input_file.h"
#include "base/json.h"

namespace tessera {
namespace {

// Of files and folders at any depth.
constexpr const char* kMarkers[] = {"_temporary",  "_SUCCESS",  "_*metadata",
                                    "_committed*", "_started*", "*.incomplete"};
constexpr const char* kOwnFiles[] = {"dataset_info*.json", "dataset_dict.json", "state.json",
                                     "cache-*.arrow",      "*.manifest.json",   "config.json"};
// Of files that hold no records: README_pairs.jsonl is data.
constexpr const char* kNotices[] = {"README*", "LICEN[CS]E*", "[Rr]eadme.*", "[Ll]icen[cs]e.*",
                                    "[Ll]icen[cs]e"};

bool matches_any(std::span<const char* const> patterns, std::string_view name) {
  const std::string text(name);
  return std::ranges::any_of(patterns, [&](const char* one) { return fnmatch(one, text.c_str(), 0) == 0; });
}

bool is_bookkeeping(const Folder& folder, const FolderFile& file) {
  // `datasets`, Spark and pyarrow all pass over folders such as __MACOSX and __pycache__.
  if (('/' + file.parent()).find("/__") != std::string::npos) return true;
  for (std::string_view rest = file.path; !rest.empty();) {
    if (matches_any(kMarkers, take_component(rest))) return true;
  }
  // An interrupted `map` leaves a file that it had yet to name.
  if (file.name().starts_with("tmp") && file.name().find('.') == std::string_view::npos)
    return folder.has(file.parent() + "dataset_info.json");
  return matches_any(kOwnFiles, file.name()) ||
         (file.format == FileFormat::text && matches_any(kNotices, file.name()));
}

// A dataset has one script at most, at its top.
void remove_loading_script(const Folder& folder, FolderFiles& files) {
  const auto is_python = [](const FolderFile& file) { return file.path.ends_with(".py"); };
  const auto script = std::ranges::find_if(files, is_python);
  if (std::ranges::count_if(files, is_python) != 1 || !script->parent().empty()) return;
  const std::string stem = script->path.substr(0, script->path.rfind('.'));
  if (('/' + folder.prefix).ends_with('/' + stem + '/') ||
      MappedFile(folder.prefix + script->path).bytes().find("datasets") != std::string_view::npos)
    files.erase(script);
}

// For each folder that `save_to_disk` wrote, the files that it listed.
std::map<std::string, std::set<std::string>> saved_datasets(const Folder& folder) {
  std::map<std::string, std::set<std::string>> saved;
  for (const FolderFile& file : folder.files) {
    if (file.name() != "state.json") continue;
    const std::string path = folder.prefix + file.path;
    if (MappedFile(path).bytes().find("\"_data_files\"") == std::string_view::npos) continue;
    std::set<std::string>& listed = saved[file.parent()];
    read_json_file(path, [&](const Json& state) {
      for (const Json& entry : state.at("_data_files")) {
        const std::string name = entry.at("filename").get<std::string>();
        if (!folder.has(*listed.insert(file.parent() + name).first))
          fail("it lists {}, which is missing; fetch or save the dataset again", name);
      }
    });
  }
  // Saving a DatasetDict again leaves the folders of the splits that it no longer has.
  for (const FolderFile& file : folder.files) {
    if (file.name() != "dataset_dict.json") continue;
    read_json_file(folder.prefix + file.path, [&](const Json& dict) {
      const auto splits = dict.at("splits").get<std::set<std::string>>();
      for (auto& [parent, listed] : saved) {
        if (!parent.starts_with(file.parent())) continue;
        std::string_view inner = std::string_view(parent).substr(file.parent().size());
        const std::string split(take_component(inner));
        const bool is_child = !split.empty() && inner.empty();
        if (is_child && !splits.contains(split)) listed.clear();
      }
    });
  }
  return saved;
}

}  // namespace

FolderFiles without_bookkeeping(const Folder& folder) {
  const auto saved = saved_datasets(folder);
  FolderFiles files;
  for (const FolderFile& file : folder.files) {
    const auto listed = saved.find(file.parent());
    if (listed != saved.end() ? listed->second.contains(file.path) : !is_bookkeeping(folder, file))
      files.push_back(file);
  }
  remove_loading_script(folder, files);
  return files;
}

void refuse_versioned_table(const Folder& folder) {
  const auto refuse = [&](std::string_view kind, std::string_view library) {
    fail(
        "{}: this holds {} table, whose files also have the rows that were deleted; export it to Parquet "
        "with {}",
        folder.prefix, kind, library);
  };
  for (const FolderFile& file : folder.files) {
    const std::string parent = '/' + file.parent();
    if (parent.ends_with("/_delta_log/")) refuse("a Delta", "deltalake or Spark");
    if (parent.ends_with("/metadata/") && matches_path("[0-9v]*.metadata.json*", file.name()))
      refuse("an Iceberg", "pyiceberg or Spark");
  }
  if (access((folder.prefix + ".hoodie").c_str(), F_OK) == 0) refuse("a Hudi", "Spark");
}

bool is_in_datasets_cache(const Folder& folder, const FolderFile& file) {
  return file.path.ends_with(".arrow") && folder.has(file.parent() + "dataset_info.json") &&
         !folder.has(file.parent() + "state.json");
}

}  // namespace tessera
