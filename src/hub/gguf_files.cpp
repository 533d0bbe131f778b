#include "hub/gguf_files.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// The name STEM-00002-of-00005.gguf.
struct PartName {
  std::string stem;
  unsigned count;

  std::string of(unsigned part) const { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count); }
};

std::optional<PartName> as_part_name(std::string_view path) {
  constexpr std::size_t kEnding = std::string_view("-00002-of-00005.gguf").size();
  if (path.size() < kEnding) return std::nullopt;
  const std::string_view ending = path.substr(path.size() - kEnding);
  const std::optional<unsigned> part = parse_number<unsigned>(ending.substr(1, 5));
  const std::optional<unsigned> count = parse_number<unsigned>(ending.substr(10, 5));
  if (!part || !count || *part == 0 || *part > *count) return std::nullopt;
  PartName name{std::string(path.substr(0, path.size() - kEnding)), *count};
  return name.of(*part) == path ? std::optional(name) : std::nullopt;
}

// Other towers, drafts for speculation and importance matrices lie beside the models.
bool is_model_file(const fs::path& path) {
  const std::string name = lowered(path.filename().native());
  return name.ends_with(".gguf") && name.find("mmproj") == name.npos && !name.starts_with("mtp-") &&
         !name.starts_with("imatrix") && !name.ends_with(".imatrix.gguf");
}

// Whether the tag stands by itself in the path: F16 is not in BF16, nor Q4_K in Q4_K_M.
bool has_tag(std::string_view path, std::string_view tag) {
  constexpr std::string_view kBefore = "-._/", kAfter = "-./";
  for (std::size_t at = path.find(tag); at != path.npos; at = path.find(tag, at + 1)) {
    const std::size_t end = at + tag.size();
    if ((at == 0 || kBefore.find(path[at - 1]) != path.npos) &&
        (end == path.size() || kAfter.find(path[end]) != path.npos))
      return true;
  }
  return false;
}

}  // namespace

std::string first_gguf_part(const std::string& path) {
  const std::optional<PartName> name = as_part_name(path);
  if (!name) return path;
  if (std::error_code absent; !fs::exists(name->of(1), absent))
    fail("{}: this part of the model is missing; download all {} into one folder", name->of(1), name->count);
  return name->of(1);
}

std::vector<std::string> gguf_models_in(const fs::path& folder) {
  std::set<std::string> models;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
    if (!is_model_file(*entry) || !entry->is_regular_file(ignored)) continue;
    const std::string path = entry->path().lexically_relative(folder);
    const std::optional<PartName> name = as_part_name(path);
    models.insert(name ? name->of(1) : path);
  }
  return {models.begin(), models.end()};
}

std::vector<std::string> gguf_models_tagged(const std::vector<std::string>& models, std::string_view tag) {
  if (std::ranges::count(models, tag) != 0) return {std::string(tag)};
  const std::string wanted = lowered(tag);
  std::vector<std::string> tagged, plain;
  for (const std::string& model : models) {
    if (!has_tag(lowered(model), wanted)) continue;
    tagged.push_back(model);
    // Unsloth's UD-Q4_K_M is meant only if there is no plain Q4_K_M.
    if (!has_tag(lowered(model), "ud-" + wanted)) plain.push_back(model);
  }
  return plain.empty() ? tagged : plain;
}

}  // namespace tessera
