#include "token_files/token_inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.h"
#include "base/input_file.h"
#include "base/output_path.h"
#include "streams/unpack.h"
#include "tables/table.h"
#include "token_files/megatron_index.h"
#include "token_files/output_sets.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

std::string absolute_name(const std::string& path) {
  return is_standard(path) ? path : fs::absolute(path).lexically_normal().native();
}

// The prefix P if `path` is P.bin, P.idx or P of a Megatron pair.
std::optional<std::string> megatron_prefix(const std::string& path, std::optional<TokenFormat> format) {
  if (format.value_or(TokenFormat::megatron) != TokenFormat::megatron) return std::nullopt;
  if (path.ends_with(".bin") || path.ends_with(".idx")) {
    std::string prefix = path.substr(0, path.rfind('.'));
    if (is_megatron_index(prefix + ".idx")) return prefix;
    if (format && !is_megatron_index(path + ".idx")) return prefix;
  }
  const bool is_prefix = format || (!path_exists(path) && is_megatron_index(path + ".idx"));
  return is_prefix ? std::optional(path) : std::nullopt;
}

// Pythia's ids are published as P-00000-of-00020.bin and so on.
std::vector<std::string> numbered_pieces(const std::string& prefix) {
  const fs::path folder = fs::path(prefix).parent_path();
  const std::string start = fs::path(prefix).filename().native() + "-";
  std::vector<std::string> pieces;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / ".", unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(start) && name.ends_with(".bin") &&
        name.find("-of-", start.size()) == start.size() + 5)
      pieces.push_back(prefix + name.substr(start.size() - 1));
  }
  std::ranges::sort(pieces);
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (const std::string wanted = fmt::format("{}-{:05}-of-", prefix, i); !pieces[i].starts_with(wanted))
      fail("{}.idx: the piece {}*.bin of its ids is missing; fetch it", prefix, wanted);
  }
  return pieces;
}

class InputFinder {
 public:
  explicit InputFinder(const TokenInputOptions& options) : options_(options) {}

  // What one path stands for, apart from folders.
  std::vector<TokenInput> inputs_of(const std::string& path) {
    if (is_standard(path)) return {{path}};
    if (path.ends_with(kManifestEnding)) return listed_in(path);
    if (!path_exists(path) && path_exists(manifest_path(path))) {
      const std::shared_ptr<const Manifest> manifest = load(manifest_path(path));
      if (manifest && manifest->file_tokens) return listed_in(manifest_path(path));
    }
    std::vector<TokenInput> inputs;
    // Numbered files that are not bare arrays have no visible manifest.
    const TokenFormat format = format_of_path(path);
    if (!is_flat(format) && !path_exists(path) && path_exists(numbered_path(path, format, 0))) {
      for (const std::string& file : find_numbered_files(path, format)) inputs.push_back(input_of(file));
    }
    return inputs.empty() ? std::vector{input_of(path)} : inputs;
  }

 private:
  // Null for a file that some other program has given the same name.
  std::shared_ptr<const Manifest> load(const std::string& path) {
    const auto [place, is_new] = manifests_.try_emplace(path);
    if (is_new && is_plain_file(path)) {
      const MappedFile file(path, kMaxSettingsBytes);
      const std::string_view text = file.bytes();
      if (text.empty() || text.find("\"ends_within_document\"") != text.npos ||
          text.find("\"borders\"") != text.npos)
        place->second = std::make_shared<Manifest>(parse_manifest(path, text));
    }
    return place->second;
  }

  // The file that a manifest of one file is named for. They may have been renamed together.
  static std::string own_file(const Manifest& manifest) {
    const std::string output = manifest.path.substr(0, manifest.path.size() - kManifestEnding.size());
    return manifest.format == TokenFormat::megatron ? output + ".bin" : output;
  }

  std::vector<TokenInput> listed_in(const std::string& path) {
    std::shared_ptr<const Manifest>& manifest = manifests_[path];
    if (!manifest) manifest = std::make_shared<Manifest>(read_manifest(path));
    const bool is_named_for_it = !manifest->file_tokens && path_exists(own_file(*manifest));
    std::vector<TokenInput> inputs;
    for (std::size_t i = 0; i < manifest->files.size(); ++i) {
      const std::string ids = is_named_for_it ? own_file(*manifest) : manifest->files[i].path;
      const std::string index = manifest->files[i].index ? fs::path(ids).replace_extension(".idx") : "";
      inputs.push_back({ids, index, {}, manifest, i});
    }
    return inputs;
  }

  TokenInput input_of(const std::string& path) {
    TokenInput input{path};
    if (const std::optional<std::string> prefix = megatron_prefix(path, options_.format)) {
      input = {*prefix + ".bin", *prefix + ".idx"};
      if (!path_exists(input.path)) input.pieces = numbered_pieces(*prefix);
    }
    std::error_code absent;
    const std::string unpacked =
        has_compressed_name(path) ? fs::path(path).replace_extension().native() : input.path;
    if (!attach_manifest(input, unpacked) && fs::is_symlink(input.path, absent) && is_plain_file(input.path))
      attach_manifest(input, fs::canonical(input.path, absent));
    return input;
  }

  bool attach_manifest(TokenInput& input, const std::string& ids) {
    const std::string name = fs::path(ids).filename();
    for (const std::string& path : possible_manifests(ids)) {
      const std::shared_ptr<const Manifest> manifest = load(path);
      if (!manifest) continue;
      const auto is_it = [&](const Manifest::File& file) {
        return manifest->file_tokens ? file.path.ends_with(name)
                                     : own_file(*manifest) == ids || path == hidden_manifest_path(ids);
      };
      const auto found = std::ranges::find_if(manifest->files, is_it);
      if (found == manifest->files.end()) continue;
      input.manifest = manifest;
      input.number = found - manifest->files.begin();
      return true;
    }
    return false;
  }

  const TokenInputOptions& options_;
  std::map<std::string, std::shared_ptr<const Manifest>> manifests_;
};

// A folder gives the files that are there, and only a manifest knows of the others.
void refuse_partial_sets(const std::vector<TokenInput>& inputs) {
  std::set<std::pair<const Manifest*, std::size_t>> present;
  for (const TokenInput& input : inputs) present.emplace(input.manifest.get(), input.number);
  std::set<const Manifest*> checked = {nullptr};
  for (const TokenInput& input : inputs) {
    if (!checked.insert(input.manifest.get()).second) continue;
    for (std::size_t i = 0; i < input.manifest->files.size(); ++i) {
      if (present.contains({input.manifest.get(), i})) continue;
      fail("{}: missing from its set; put it back, or read the others with {}", input.manifest->files[i].path,
           setting("glob", "'*'"));
    }
  }
}

}  // namespace

bool TokenInput::matches_manifest() const {
  if (!manifest) return false;
  // Of a file that was compressed later, only the size can be had cheaply, and gzip keeps 32 bits of that.
  if (has_compressed_name(path) && is_plain_file(path)) {
    const std::uint64_t size = declared_unpacked_size(InputFile(path)).value_or(listed().bytes);
    return static_cast<std::uint32_t>(size) == static_cast<std::uint32_t>(listed().bytes);
  }
  ListedFile file = static_cast<const ListedFile&>(listed());
  file.path = path;
  return is_unchanged(file, manifest->version);
}

std::string TokenInput::mask_path() const {
  if (!manifest) return "";
  const std::optional<ListedFile>& mask = listed().mask;
  if (!mask) return "";
  const fs::path beside = fs::path(manifest->path).replace_filename(fs::path(mask->path).filename());
  return !path_exists(mask->path) && path_exists(beside) ? beside.native() : mask->path;
}

std::vector<std::string> TokenInput::files() const {
  std::vector<std::string> all = {path, index, manifest ? manifest->path : "", mask_path()};
  if (manifest && manifest->rows) all.push_back(manifest->rows->path);
  all.insert(all.end(), pieces.begin(), pieces.end());
  std::erase(all, "");
  return all;
}

std::vector<TokenInput> find_token_inputs(const TokenInputOptions& options, Log& log) {
  const std::vector<std::string> paths =
      options.paths.empty() ? std::vector<std::string>{"-"} : options.paths;
  InputFinder finder(options);
  std::vector<std::pair<TokenInput, bool>> found;  // and whether its path was named before
  std::set<std::string> named;
  bool has_folder = false;
  for (const std::string& given : paths) {
    const bool is_repeated = !named.insert(absolute_name(given)).second;
    const DataFiles files = data_files(given, options.choice, Sought::ids);
    has_folder |= files.is_folder;
    for (const std::string& warning : files.warnings) log.warn("{}", warning);
    for (const std::string& path : files.left_out) log.debug("{}: left out", path);
    std::vector<TokenInput> own;
    for (const std::string& path : files.paths) {
      for (TokenInput& input : finder.inputs_of(path)) own.push_back(std::move(input));
    }
    if (files.is_folder && options.choice.globs.empty()) refuse_partial_sets(own);
    for (TokenInput& input : own) found.emplace_back(std::move(input), is_repeated);
  }
  if (!has_folder && !options.is_one_of_several) {
    if (const auto warning = check_choice_without_folder(options.choice)) log.warn("{}", *warning);
  }
  if (found.empty()) refuse_unmatched_globs(paths.front(), options.choice);

  // A glob or a folder also gives the masks and the pieces, before or after the file that they belong to.
  std::set<std::string> taken;
  std::set<std::string> companions;
  for (const auto& [input, is_repeated] : found) {
    for (const std::string& path : input.files()) {
      if (path != input.path) companions.insert(absolute_name(path));
    }
  }
  std::vector<TokenInput> inputs;
  for (auto& [input, is_repeated] : found) {
    const std::string name = absolute_name(input.path);
    if (!companions.contains(name) && (taken.insert(name).second || is_repeated))
      inputs.push_back(std::move(input));
  }
  return inputs;
}

std::optional<TokenOrigin> first_origin(const std::vector<TokenInput>& inputs) {
  bool has_opened_table = false;
  for (const TokenInput& input : inputs) {
    if (input.manifest && input.manifest->origin.fingerprint && input.matches_manifest())
      return input.manifest->origin;
    if (has_opened_table || input.path == "-" || !is_plain_file(input.path) ||
        !FileStream(std::make_shared<InputFile>(input.path), {}).starts_with("PAR1\x15"))
      continue;
    has_opened_table = true;
    const std::string note = open_table(input.path)->origin;
    if (note.empty()) continue;
    TokenOrigin origin = with_place(input.path, [&] { return parse_origin(note); });
    if (origin.fingerprint) return origin;
  }
  return std::nullopt;
}

}  // namespace tessera
