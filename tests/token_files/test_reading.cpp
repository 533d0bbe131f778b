// What the command line does not reach: shards, records' fields, and token files rewritten batch by batch.
#include <random>
#include <string>
#include <vector>

#include "base/input_file.h"
#include "base/outputs.h"
#include "records/document_source.h"
#include "support/catch.h"
#include "support/scratch.h"
#include "token_files/megatron_index.h"
#include "token_files/token_file.h"
#include "token_files/token_reader.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"

namespace tessera {
namespace {

using namespace std::string_view_literals;
using Texts = std::vector<std::string>;

void read(const InputOptions& options, const DocumentRequest& request,
          const std::function<void(const Document&)>& visit) {
  ThreadPool pool(1);
  Progress silent;
  DocumentSource(Corpus(options), request, {pool, silent, Log::silent()}).for_each(visit);
}

Texts texts_of(const InputOptions& options) {
  Texts texts;
  read(options, {}, [&](const Document& document) { texts.emplace_back(document.text()); });
  return texts;
}

Texts texts_of_all_shards(InputOptions options, std::uint64_t count) {
  Texts texts;
  for (options.shard = {0, count}; options.shard.index < count; ++options.shard.index) {
    for (const std::string& text : texts_of(options)) texts.push_back(text);
  }
  return texts;
}

TEST_CASE("shards tile the documents") {
  const test::Scratch scratch;
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    InputOptions options{.lines = round % 3 == 1, .chunk_bytes = 1 + random() % 100};
    if (round % 3 == 2) options.separator = "\n\n";
    for (std::size_t file = random() % 4; file < 4; ++file) {
      std::string text;
      for (std::size_t n = random() % 3 * 20; n > 0; --n)
        text += Texts{"a", "bc", "\n", "\n", "\xEF\xBB\xBF"}[random() % 5];
      options.paths.push_back(scratch.write(std::to_string(file), text));
    }
    for (const std::uint64_t count : {2, 3, 7, 100})
      CHECK(texts_of_all_shards(options, count) == texts_of(options));
  }
}

TEST_CASE("shards take archives and arrays whole, and balance the rest by bytes") {
  const test::Scratch scratch;
  // printf '{"text":"z"}' | zstd --no-check
  const std::string_view packed = "\x28\xB5\x2F\xFD\x00\x58\x61\x00\x00{\"text\":\"z\"}"sv;
  const InputOptions mixed{.paths = {scratch.write("a.json", "[{\"text\":\"x\"},\n{\"text\":\"y\"}]"),
                                     scratch.write("b.jsonl.zst", packed)}};
  for (const std::uint64_t count : {2, 3, 50})
    CHECK(texts_of_all_shards(mixed, count) == Texts{"x", "y", "z"});

  std::string records;
  for (int i = 0; i < 100; ++i) records += i == 89 ? "{\"none\":\"a\"}\n" : "{\"text\":\"a\"}\n";
  InputOptions options{.paths = {scratch.write("c.jsonl", records)}, .shard = {1, 4}};
  CHECK(texts_of(options).size() == 25);
  CHECK(Corpus(options).stored_bytes() == records.size() / 4);
  options.shard.index = 3;
  CHECK_THROWS_WITH(texts_of(options), Mentions("c.jsonl: line 90: no field"));
}

TEST_CASE("a record's fields") {
  const InputOptions options{
      .text = R"({"a": {"b": "x\n"}, "list": ["p", "q"], "n": 2, "m": "3", "z": null})", .jsonl = true};
  const auto visit = [](const Document& record) {
    CHECK(record.string("a.b") == "x\n");
    CHECK(record.strings("list", 5) == Texts{"p", "q"});
    CHECK(record.number("n") + record.number("m") == 5);
    CHECK((record.has("a") && !record.has("z") && !record.has("b")));
    CHECK_THROWS_AS(record.number("a.b"), BadRecord);
    throw BadRecord("unfit; mend it");
  };
  CHECK_THROWS_WITH(read(options, {{"a", "a.b", "b", "list", "n", "m", "z"}, false}, visit),
                    Mentions(": line 1: unfit; mend it"));
}

TEST_CASE("rewriting a token file in other batches gives the same bytes") {
  const test::Scratch scratch;
  const auto tokenizer = load_tokenizer({});
  const std::size_t size = tokenizer->vocabulary().size();
  const TokenFormat format = GENERATE(TokenFormat::ids, TokenFormat::jsonl, TokenFormat::bin,
                                      TokenFormat::npy, TokenFormat::llmc, TokenFormat::megatron);
  const auto rewrite = [&](const TokenInputOptions& input, const std::string& name) {
    TokenReader reader(input, tokenizer->vocabulary());
    Outputs outputs;
    TokenWriter writer(outputs, {.path = scratch.path(name), .format = format}, {.vocabulary_size = size}, 1);
    for (TokenBatch batch; reader.read(batch); writer.write(batch, 0)) writer.render(batch, 0);
    writer.finish(Log::silent());
    outputs.commit();
    return TokenFile::paths_of(scratch.path(name), format);
  };
  const Texts first = rewrite({.paths = {scratch.write("ids", "\n1 2 3 4 5\n\n8582 25081 6\n\n")}}, "first");
  const Texts second =
      rewrite({.paths = {first[0], first[0]}, .format = format, .batch_tokens = 2}, "second");
  const Texts both = rewrite({.paths = {scratch.path("ids"), scratch.path("ids")}}, "both");
  REQUIRE(second.size() == (format == TokenFormat::megatron ? 2 : 1));
  for (std::size_t i = 0; i < second.size(); ++i) {
    CHECK(std::string(MappedFile(second[i]).bytes()) == std::string(MappedFile(both[i]).bytes()));
  }
}

TEST_CASE("Megatron's offsets go past 4 GiB") {
  const test::Scratch scratch;
  MegatronIndexWriter index(TokenDtype::u32);
  for (const std::int32_t tokens : {2'000'000'000, 0, 2'000'000'000, 5}) index.add_document(tokens);
  Outputs outputs;
  OutputFile& file = outputs.open(scratch.path("a.idx"));
  index.write_to(file);
  outputs.commit();
  std::vector<std::uint64_t> offsets(3);
  InputFile(scratch.path("a.idx")).read_at(34 + 3 * 4, {reinterpret_cast<char*>(offsets.data()), 3 * 8});
  CHECK(offsets == std::vector<std::uint64_t>{0, 8'000'000'000, 16'000'000'000});
}

}  // namespace
}  // namespace tessera
