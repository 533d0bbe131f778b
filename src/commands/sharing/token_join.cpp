#include "commands/sharing/token_join.h"

#include <algorithm>
#include <array>

#include "commands/sharing/token_replay.h"

namespace tessera {
namespace {
using sharing::TokenReplay;

// In the order of their enums.
constexpr std::array<std::string_view, 6> kFormatNames = {"ids", "jsonl", "bin", "npy", "llmc", "megatron"};
constexpr std::array<std::string_view, 2> kDtypeNames = {"u16", "u32"};

template <class Enum>
Enum named(std::span<const std::string_view> names, const std::string& name, const shards::Manifest& part) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail("{}: its manifest calls it \"{}\"; run its shard again", part.files.front().path, name);
  }
  return static_cast<Enum>(found - names.begin());
}

TokenEncoding encoding_of(const shards::Manifest& part) {
  return {named<TokenFormat>(kFormatNames, part.format, part),
          named<TokenDtype>(kDtypeNames, part.dtype, part), part.offsets};
}

void replay_part(const shards::Manifest& part, TokenFormat format, TokenReplay& replay) {
  const std::size_t step = format == TokenFormat::megatron ? 2 : 1;
  const std::uint64_t before = replay.tokens();
  for (std::size_t i = 0; i + step <= part.files.size(); i += step) {
    const shards::Manifest::File& file = part.files[i];
    replay.add_file(file.path, part.files[i + step - 1].path, file.ends_within_document);
  }
  if (replay.tokens() - before != part.tokens) {
    fail("{}: the part has {} tokens, and its manifest says {}; run its shard again", part.files.front().path,
         replay.tokens() - before, part.tokens);
  }
}

}  // namespace

shards::Manifest manifest_of(const WrittenTokens& written, const Totals& totals,
                             const shards::PartLabel& label) {
  shards::Manifest manifest{.label = label,
                            .format = std::string(kFormatNames[static_cast<int>(written.encoding.format)]),
                            .dtype = std::string(kDtypeNames[static_cast<int>(written.encoding.dtype)]),
                            .offsets = written.encoding.offsets,
                            .file_tokens = written.file_tokens,
                            .tokens = totals.tokens,
                            .documents = totals.documents,
                            .bytes = totals.bytes};
  for (const WrittenTokens::File& file : written.files) {
    shards::Manifest::File& listed =
        manifest.files.emplace_back(shards::describe_file(file.output->current_path()));
    listed.path = file.output->name();
    listed.ends_within_document = file.ends_within_document;
  }
  return manifest;
}

void check_extension(const std::string& output, const shards::Manifest& part) {
  const TokenFormat promised = format_of_path(output);
  const TokenFormat format = encoding_of(part).format;
  if (promised == TokenFormat::ids || promised == format) return;
  if (promised == TokenFormat::bin && (format == TokenFormat::llmc || format == TokenFormat::megatron))
    return;
  fail_usage("{}: merge keeps the parts' format, which is {}; choose a name that fits it", output,
             part.format);
}

Totals totals_of(std::span<const shards::Manifest> parts) {
  Totals totals;
  for (const shards::Manifest& part : parts) totals.add(Totals{part.tokens, part.documents, part.bytes});
  return totals;
}

WrittenTokens join_tokens(std::span<const shards::Manifest> parts, const std::string& output, bool force,
                          Outputs& outputs, const Context& context) {
  for (const shards::Manifest& part : parts) {
    shards::check_files(part);
    for (const shards::Manifest::File& file : part.files) outputs.protect({file.path});
  }
  const TokenEncoding encoding = encoding_of(parts.front());
  constexpr std::size_t kAnyVocabulary = 0;  // the parts' width holds their ids
  TokenWriter writer(
      outputs, {output, encoding.format, encoding.dtype, encoding.offsets, parts.front().file_tokens, force},
      kAnyVocabulary, 1);

  context.progress.start(totals_of(parts).tokens, "tokens");
  TokenReplay replay(encoding, [&](const TokenBatch& batch) {
    writer.render(batch, 0);
    writer.write(batch, 0);
    context.progress.advance(batch.ids.size());
  });
  for (const shards::Manifest& part : parts) replay_part(part, encoding.format, replay);
  context.progress.finish();
  return writer.finish(context.log);
}

}  // namespace tessera
