#include "hub/hub_cache.h"

#include <fmt/ranges.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/words.h"
#include "hub/gguf_files.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

// A leading ~ or ~user, as in Python's os.path.expanduser.
std::string with_home_expanded(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::size_t end = std::min(path.find('/'), path.size());
  const char* home = end == 1 ? std::getenv("HOME") : nullptr;
  if (home == nullptr) {
    const passwd* user = end == 1 ? getpwuid(getuid()) : getpwnam(path.substr(1, end - 1).c_str());
    if (user == nullptr) return path;
    home = user->pw_dir;
  }
  return home + path.substr(end);
}

// $NAME and ${NAME}, as in Python's os.path.expandvars, which leaves an unset one as it is.
std::string with_variables_expanded(std::string path) {
  for (std::size_t at = path.find('$'); at != std::string::npos; at = path.find('$', at)) {
    const bool braced = path[at + 1] == '{';
    const std::size_t start = at + 1 + braced;
    std::size_t end = start;
    while (std::isalnum(static_cast<unsigned char>(path[end])) != 0 || path[end] == '_') ++end;
    const char* value =
        braced && path[end] != '}' ? nullptr : std::getenv(path.substr(start, end - start).c_str());
    if (value != nullptr) path.replace(at, end + braced - at, value);
    at += value != nullptr ? std::strlen(value) : 1;
  }
  return path;
}

// The variables that huggingface_hub reads, in its order.
fs::path cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {{"HF_HUB_CACHE", ""},
                                                             {"HUGGINGFACE_HUB_CACHE", ""},
                                                             {"HF_HOME", "hub"},
                                                             {"XDG_CACHE_HOME", "huggingface/hub"},
                                                             {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : kPlaces) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0')
      return fs::path(with_variables_expanded(with_home_expanded(value))) / below;
  }
  return {};
}

bool could_be_hub_name(std::string_view name) {
  name = name.substr(0, name.find('@'));
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  const bool names_a_file =
      name.ends_with(".json") || name.ends_with(".model") || name.ends_with(".tiktoken");
  return !name.empty() && std::isalnum(static_cast<unsigned char>(name.front())) != 0 && name.back() != '/' &&
         std::count(name.begin(), name.end(), '/') <= 1 && std::all_of(name.begin(), name.end(), allowed) &&
         !names_a_file;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// A revision is a branch or a tag, or the start of a commit's hash. With none, it is `main`, or else the only
// one that has been fetched.
std::optional<fs::path> snapshot_of(const fs::path& repository, const std::string& revision) {
  std::string commit = revision;
  std::ifstream(repository / "refs" / (revision.empty() ? "main" : revision)) >> commit;
  // A tag such as 2, which the cache lacks, must not be taken for a hash. This is git's limit too.
  constexpr std::size_t kMinHashDigits = 4;
  const bool may_be_start = commit.empty() || commit.size() >= kMinHashDigits;
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(repository / "snapshots", ignored)) {
    const std::string name = entry.path().filename();
    if (name == commit) return entry.path();
    if (may_be_start && name.starts_with(commit)) found.push_back(entry.path());
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

// `kind` is "models" or "datasets".
std::optional<fs::path> cached(std::string_view kind, const std::string& name) {
  const std::size_t at = std::min(name.find('@'), name.size());
  std::string entry = fmt::format("{}--{}", kind, name.substr(0, at));
  if (const std::size_t slash = entry.find('/'); slash != std::string::npos) entry.replace(slash, 1, "--");
  return snapshot_of(cache_folder() / entry, name.substr(std::min(at + 1, name.size())));
}

std::string download_command(const std::string& name) {
  const std::size_t at = name.find('@');
  return "hf download " + name.substr(0, at) + (at == name.npos ? "" : " --revision " + name.substr(at + 1));
}

std::string include_option(const std::string& tag) { return tag.empty() ? "" : " --include '*" + tag + "*'"; }

[[noreturn]] void fail_not_cached(const std::string& name, std::string_view options) {
  fail<MissingFile>("{}: no such path, and not in the Hugging Face cache; check the path, or run: {}{}", name,
                    download_command(name), options);
}

// `name` is the folder as the user gave it. Without a tag, the folder must hold one model.
std::string choose_gguf(const std::string& name, const fs::path& folder, const std::string& tag) {
  const std::vector<std::string> models = gguf_models_in(folder);
  const std::vector<std::string> chosen = tag.empty() ? models : gguf_models_tagged(models, tag);
  if (chosen.size() == 1) return first_gguf_part(folder / chosen.front());
  if (!chosen.empty()) {
    fail("{}: could be {}; choose one by its quantization or its name, as in {}:{}",
         tag.empty() ? name : name + ":" + tag, fmt::join(chosen, ", "), name, chosen.front());
  }
  const std::string others = models.empty() ? "" : fmt::format(", only {}", fmt::join(models, ", "));
  fail("{}: has no GGUF file for {}{}; {}", name, tag, others,
       is_folder(name) ? "check the name"
                       : "to fetch it, run: " + download_command(name) + include_option(tag));
}

// Whether a snapshot has neither weights nor a tokenizer outside its GGUF files.
bool has_only_gguf(const fs::path& snapshot) {
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(snapshot, ignored)) {
    if (has_word(".safetensors .model .tiktoken", file.extension().native()) ||
        has_word("tokenizer.json tekken.json vocab.json vocab.txt", file.filename().native()))
      return false;
  }
  return !gguf_models_in(snapshot).empty();
}

}  // namespace

std::string current_snapshot(const std::string& path) {
  const fs::path folder = path;
  if (!is_folder(folder / "snapshots") || !(is_folder(folder / "refs") || is_folder(folder / "blobs")))
    return path;
  if (const std::optional<fs::path> snapshot = snapshot_of(folder, "")) return *snapshot;
  fail("{}: the Hugging Face cache does not say which snapshot is current; name one in its folder snapshots",
       path);
}

std::string resolve_model_path(const std::string& given) {
  if (access(given.c_str(), F_OK) == 0) return first_gguf_part(current_snapshot(given));
  const int cause = errno;
  const std::size_t colon = given.rfind(':');
  const std::string tag = colon == given.npos ? "" : given.substr(colon + 1);
  std::string name = tag.empty() ? given : given.substr(0, colon);
  if (is_folder(name)) return choose_gguf(name, current_snapshot(name), tag);

  constexpr std::string_view kOllamaPrefix = "hf.co/";
  if (name.starts_with(kOllamaPrefix)) name.erase(0, kOllamaPrefix.size());
  const std::optional<fs::path> snapshot = could_be_hub_name(name) ? cached("models", name) : std::nullopt;
  const bool is_path = !could_be_hub_name(name) || name.ends_with(".gguf") || name.ends_with(".safetensors");
  errno = cause;
  if (!snapshot && is_path) fail_errno(given, "open");
  if (!snapshot) fail_not_cached(name, include_option(tag));
  return !tag.empty() || has_only_gguf(*snapshot) ? choose_gguf(name, *snapshot, tag) : snapshot->string();
}

std::string resolve_dataset_path(const std::string& name) {
  if (access(name.c_str(), F_OK) == 0) return current_snapshot(name);
  if (!could_be_hub_name(name)) return name;
  if (const std::optional<fs::path> snapshot = cached("datasets", name)) return *snapshot;
  const fs::path path = name;
  if (!path.has_parent_path() || is_folder(path.parent_path()) || path.has_extension()) return name;
  fail_not_cached(name, " --repo-type dataset");
}

}  // namespace tessera
