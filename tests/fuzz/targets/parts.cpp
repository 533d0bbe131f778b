// What `merge` reads: a part file, or a manifest with its token file.
#include "commands/merge.h"
#include "fuzz/fuzz.h"
#include "shards/part_file.h"
#include "support/scratch.h"
#include "token_files/manifest.h"

namespace tessera::fuzz {
namespace {

// No fuzzer guesses a checksum, so a part's label, head and records come as fields and are sealed here.
std::string sealed_part(Input& input) {
  const auto label = shards::unpack<shards::PartLabel>(input.field());
  std::string part;
  shards::PartWriter writer([&](std::string_view bytes) { part += bytes; }, label, input.field());
  while (!input.rest().empty()) writer.add(input.field());
  writer.finish();
  return part;
}

// The same for the size and the hash of a token file.
std::string sealed_manifest(Input& input, const test::Scratch& scratch) {
  Manifest manifest = parse_manifest(scratch.path("manifest"), input.field());
  const auto seal = [&](ListedFile& file, const std::string& name) {
    const std::string_view content = input.field();
    FileHash hash;
    hash.append(content);
    file = {scratch.write(name, content), content.size(), std::nullopt, hash.value()};
  };
  for (std::size_t i = 0; i < manifest.files.size(); ++i) {
    Manifest::File& file = manifest.files[i];
    seal(file, fmt::format("ids{}.bin", i));
    if (file.index) seal(*file.index, fmt::format("ids{}.idx", i));
    if (file.mask) seal(*file.mask, fmt::format("ids{}.mask", i));
  }
  return format_manifest(scratch.path("manifest"), manifest);
}

}  // namespace

void parts(Input input) {
  constexpr std::string_view kDebugFiles[] = {"", "debug.txt", "debug.tsv", "debug.jsonl", "debug.html"};
  const test::Scratch scratch;
  MergeOptions options{.report = {.json = input.flag(), .output = scratch.path("merged")}};
  if (input.flag()) options.report.per_document = scratch.path("documents.jsonl");
  if (input.flag()) options.report.per_token = scratch.path("tokens.npy");
  const std::string_view debug_file = kDebugFiles[input.choose(std::size(kDebugFiles))];
  const bool is_manifest = input.flag();
  const bool needs_seal = input.flag();

  const std::string part = !needs_seal   ? std::string(input.rest())
                           : is_manifest ? sealed_manifest(input, scratch)
                                         : sealed_part(input);
  options.inputs = {scratch.write(is_manifest ? "part.manifest.json" : "part", part)};
  if (is_manifest) options.report.json = false;  // it would go to standard output

  // For a debug file, `merge` opens the tokenizer files that the head names. They must not lie elsewhere.
  if (!debug_file.empty() && !is_manifest && shards::PartReader(part).head().find('/') == part.npos)
    options.report.debug_file = scratch.path(debug_file);

  ThreadPool pool(1);
  Progress progress;
  run_merge(options, {{pool, progress, Log::silent()}});
}

}  // namespace tessera::fuzz
