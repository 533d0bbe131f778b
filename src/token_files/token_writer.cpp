#include "token_files/token_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "streams/unpack.h"
#include "token_files/token_file.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

TokenEncoding choose_encoding(const TokenOutputOptions& options, std::size_t vocabulary_size) {
  const TokenFormat format = options.format.value_or(format_of_path(options.path));
  const bool is_megatron = format == TokenFormat::megatron;
  if (has_compressed_name(options.path)) {
    fail_usage("{}: output is not compressed; drop the extension, and run gzip or zstd on the result",
               options.path);
  }
  if (options.offsets && format != TokenFormat::jsonl)
    fail_usage("only jsonl holds {}; add {}", setting("offsets"), setting("format", "jsonl"));
  if (is_megatron && !names_a_file(options.path)) {
    fail_usage("megatron is a pair of files, P.bin and P.idx, and cannot go to a pipe; give {}",
               setting("output", "P"));
  }
  if (options.file_tokens && !names_a_file(options.path)) {
    fail_usage("{} writes numbered files; give their name with {}", setting("file_tokens"),
               setting("output"));
  }
  for (const std::string& name : options.kept_names) {
    if (format == TokenFormat::parquet &&
        (name == "input_ids" || std::ranges::count(options.kept_names, name) > 1)) {
      fail_usage("{}: two columns would be named \"{}\"; leave it out", setting("keep"), name);
    }
  }
  const TokenDtype narrowest = narrowest_dtype(vocabulary_size);
  if (options.dtype && *options.dtype < narrowest) {
    fail_usage("{} cannot hold a vocabulary of {} ids; use u32", setting("dtype", "u16"), vocabulary_size);
  }
  const TokenDtype usual =
      is_megatron && vocabulary_size >= kMegatronWideVocabulary ? TokenDtype::u32 : narrowest;
  return {format, options.dtype.value_or(usual), options.offsets, options.row_length};
}

// A numbered file's path is stem + "_" + number + extension.
struct NumberedName {
  std::string stem;
  std::string extension;

  NumberedName(const std::string& path, TokenFormat format)
      : extension(format == TokenFormat::megatron ? "" : fs::path(path).extension()) {
    stem = path.substr(0, path.size() - extension.size());
  }

  // It sorts first among the files, and the usual patterns for them match it.
  std::string mark() const { return stem + "_000000-unfinished" + extension; }
};

std::vector<std::string> find_numbered_files(const std::string& path, TokenFormat format) {
  const NumberedName numbered(path, format);
  const fs::path prefix = numbered.stem + "_";
  const std::string start = prefix.filename();
  const std::vector<std::string> endings = TokenFile::paths_of(numbered.extension, format);
  std::vector<std::string> found;
  const fs::path folder = prefix.has_parent_path() ? prefix.parent_path() : ".";
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), last; entry != last; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code gone; !name.starts_with(start) || entry->is_directory(gone)) continue;
    const std::size_t end = std::min(name.find_first_not_of("0123456789", start.size()), name.size());
    if (end - start.size() >= 6 && std::count(endings.begin(), endings.end(), name.substr(end)) != 0) {
      found.push_back(prefix.parent_path() / name);
    }
  }
  errno = error.value();
  if (error) fail_errno(folder.native(), "list");
  std::sort(found.begin(), found.end());
  return found;
}

// What a killed run left half replaced is nobody's result, so it needs no --force.
void replace_numbered_files(Outputs& outputs, const TokenOutputOptions& options, TokenFormat format) {
  const Paths marks = TokenFile::paths_of(NumberedName(options.path, format).mark(), format);
  for (const std::string& mark : marks) outputs.mark_while_unfinished(mark);
  outputs.remove_stale([=] {
    Paths found = find_numbered_files(options.path, format);
    const auto exists = [](const std::string& path) { return access(path.c_str(), F_OK) == 0; };
    if (!found.empty() && !options.force && std::ranges::none_of(marks, exists)) {
      fail("{}: numbered files are already there; remove them, or use {}", found.front(), setting("force"));
    }
    return found;
  });
}

// An index must not stay beside other ids than those that it describes.
void remove_stale_index(Outputs& outputs, const std::string& ids, Log& log) {
  const std::string index = fs::path(ids).replace_extension(".idx");
  if (is_megatron_index(index))
    log.warn("{}: removed, as it described the {} that is now replaced", index, ids);
  outputs.remove_stale([index] { return is_megatron_index(index) ? Paths{index} : Paths(); });
}

}  // namespace

TokenWriter::TokenWriter(Outputs& outputs, const TokenOutputOptions& options, const TokenOrigin& origin,
                         std::size_t slots)
    : outputs_(outputs),
      options_(options),
      encoding_(choose_encoding(options, origin.vocabulary_size)),
      rendered_(slots) {
  open_next_file();
  if (options.file_tokens) replace_numbered_files(outputs, options, format());
}

TokenWriter::~TokenWriter() = default;

std::string TokenWriter::path_of_file(std::size_t number) const {
  if (!options_.file_tokens) return options_.path;
  const NumberedName name(options_.path, format());
  return fmt::format("{}_{:06}{}", name.stem, number, name.extension);
}

void TokenWriter::open_next_file() {
  files_.push_back(
      std::make_unique<TokenFile>(outputs_, path_of_file(files_.size()), encoding_, options_.kept_names));
}

void TokenWriter::write_to_file(const TokenBatch& batch, std::span<const Fragment> fragments,
                                const RenderedTokens& rendered) {
  files_.back()->write(fragments, rendered);
  ParquetFile* const parquet = files_.back()->parquet();
  if (parquet == nullptr) return;
  for (const Fragment& fragment : fragments) {
    if (fragment.starts_document && !batch.kept.empty())
      kept_ = batch.kept[fragment.document - batch.fragments[0].document];
    parquet->add(batch.ids_of(fragment), fragment.ends_document, kept_);
  }
}

void TokenWriter::render(const TokenBatch& batch, std::size_t slot) {
  render_tokens(encoding_, batch, batch.fragments, rendered_[slot]);
}

void TokenWriter::write(const TokenBatch& batch, std::size_t slot) {
  const std::uint64_t limit = options_.file_tokens.value_or(UINT64_MAX);
  if (files_.back()->tokens() + batch.ids.size() <= limit) {
    write_to_file(batch, batch.fragments, rendered_[slot]);
  } else {
    write_across_files(batch, limit, rendered_[slot]);
  }
}

// A new file is begun only for a token, so none is empty, and empty documents stay with what precedes them.
void TokenWriter::write_across_files(const TokenBatch& batch, std::uint64_t limit, RenderedTokens& rendered) {
  const bool keeps_documents = format() == TokenFormat::megatron;
  std::vector<Fragment> parts;
  const auto write_parts = [&] {
    render_tokens(encoding_, batch, parts, rendered);
    write_to_file(batch, parts, rendered);
    parts.clear();
  };
  std::uint64_t room = limit - std::min(limit, files_.back()->tokens());
  for (Fragment rest : batch.fragments) {
    while (rest.ids_end - rest.ids_begin > room &&
           (!keeps_documents || (room == 0 && rest.first_index == 0))) {
      Fragment& part = parts.emplace_back(rest);
      part.ids_end = rest.ids_begin += room;
      part.ends_document = part.first_index + room != 0;
      cut_within_document_.push_back(part.ends_document);
      rest.first_index = 0;
      write_parts();
      files_.back()->close();
      open_next_file();
      room = limit;
    }
    parts.push_back(rest);
    room -= std::min<std::uint64_t>(room, rest.ids_end - rest.ids_begin);
  }
  write_parts();
}

WrittenTokens TokenWriter::finish(Log& log) {
  files_.back()->close();
  cut_within_document_.push_back(false);
  WrittenTokens written{encoding_, options_.file_tokens};
  for (std::size_t i = 0; i < files_.size() && names_a_file(options_.path); ++i) {
    for (const OutputFile* output : files_[i]->outputs()) {
      written.files.push_back({output, cut_within_document_[i]});
      if (format() != TokenFormat::megatron && output->name().ends_with(".bin")) {
        remove_stale_index(outputs_, output->name(), log);
      }
    }
  }
  return written;
}

}  // namespace tessera
