// A token file of any format and name, perhaps with a Megatron index.
#include <vector>

#include "fuzz/fuzz.h"
#include "support/scratch.h"
#include "token_files/token_reader.h"

namespace tessera::fuzz {
namespace {

// The bytes, a gap, and a special token.
Vocabulary small_vocabulary() {
  Vocabulary vocabulary;
  for (TokenId id = 0; id < 256; ++id)
    vocabulary.set(id, std::string(1, static_cast<char>(id)), TokenKind::text);
  vocabulary.set(300, "<end>", TokenKind::special);
  return vocabulary;
}

// `zstd --long=31` is in use, so a frame may reserve 2 GiB by design, which it touches only as it fills.
bool may_reserve_large_window(std::string_view file) {
  constexpr std::string_view kMagic = "\xB5\x2F\xFD";  // after a byte that gives the version
  for (std::size_t at = 0; (at = file.find(kMagic, at)) != file.npos;) {
    Input header(file.substr(at += kMagic.size()));
    const std::size_t flags = header.choose(256);
    const bool is_one_segment = (flags & 0x20) != 0;  // and so as large as its content
    if (is_one_segment ? flags >= 0x80 : header.choose(256) >= 0x80) return true;
  }
  return false;
}

// The ids, with -1 after each document. A small compressed file can hold any number, so only the first count.
std::vector<std::int64_t> first_ids(const TokenInputOptions& options) {
  constexpr std::size_t kEnough = 20'000;
  static const Vocabulary vocabulary = small_vocabulary();
  TokenReader reader(options, vocabulary);
  std::vector<std::int64_t> ids;
  for (TokenBatch batch; ids.size() < kEnough && reader.read(batch);) {
    for (const Fragment& fragment : batch.fragments) {
      for (const TokenId id : batch.ids_of(fragment)) {
        expect(vocabulary.contains(id) || (options.allow_ignored && id == kIgnoredId), "ids are checked");
        ids.push_back(id);
      }
      if (fragment.ends_document) ids.push_back(-1);
    }
  }
  ids.resize(std::min(ids.size(), kEnough));
  return ids;
}

}  // namespace

void token_files(Input input) {
  constexpr std::string_view kNames[] = {"ids.txt", "ids.bin", "ids.bin.gz"};
  constexpr std::size_t kFormats = 6;
  const test::Scratch scratch;
  TokenInputOptions options;
  const std::string_view name = kNames[input.choose(std::size(kNames))];
  if (const std::size_t format = input.choose(kFormats + 1)) options.format = TokenFormat(format - 1);
  if (input.flag()) options.dtype = TokenDtype::u32;
  options.allow_ignored = input.flag();
  const std::size_t small_batch = 1 + input.choose(64);
  if (may_reserve_large_window(input.rest())) return;
  options.paths = {scratch.write(name, input.field())};
  if (!input.rest().empty()) scratch.write("ids.idx", input.rest());

  std::vector<std::int64_t> at_once;
  const bool is_sound = accepts([&] { at_once = first_ids(options); });
  options.batch_tokens = small_batch;
  std::vector<std::int64_t> in_steps;
  accepts([&] { in_steps = first_ids(options); });
  expect(!is_sound || in_steps == at_once, "the size of batches changes no id");
}

}  // namespace tessera::fuzz
