#include "tokenize/cache/shared_cache.h"

#include <atomic>
#include <random>
#include <string>
#include <vector>

#include "base/threads.h"
#include "support/catch.h"
#include "tokenize/load.h"

namespace tessera {
namespace {

constexpr std::size_t kSharingThreads = 8;

TEST_CASE("the shared cache opens only for many threads and many merges") {
  SharedCache cache;
  for (std::size_t i = 1; i < kSharingThreads; ++i) cache.join();
  cache.count_merged(1'000'000);
  cache.join();
  cache.count_merged(1000);
  CHECK_FALSE(cache.is_open());
  cache.count_merged(1'000'000);
  CHECK(cache.is_open());
}

TEST_CASE("threads that fight over one line of the shared cache never get another piece's ids") {
  SharedCache cache;
  for (std::size_t i = 0; i < kSharingThreads; ++i) cache.join();
  cache.count_merged(1'000'000);
  std::atomic<std::size_t> hits = 0, wrong = 0;
  ThreadPool(4).run([&](std::size_t worker) {
    std::mt19937 random(worker);
    for (int i = 0; i < 50'000; ++i) {
      // Pieces of the same size have the same label, and the longest do not fit.
      const std::size_t kind = random() % 8;
      const Buffer<char> text(std::string(1 + kind / 2 * 17, static_cast<char>('a' + kind)));
      const Buffer<TokenId> ids(std::vector<TokenId>(1 + kind % 3, kind));
      SharedCache::Record copy;
      const std::span<const TokenId> found = cache.find(0, PaddedText(text), copy);
      if (found.empty()) cache.insert(0, PaddedText(text), ids);
      hits += !found.empty();
      wrong += !found.empty() && !std::ranges::equal(found, ids);
    }
  });
  CHECK(hits > 1000);
  CHECK(wrong == 0);
}

TEST_CASE("encoders that share what they merge give the ids of one alone") {
  std::mt19937 random(10);
  std::string text;
  for (int word = 0; word < 90'000; ++word) {
    text += ' ';
    for (std::size_t size = 4 + random() % (word % 16 == 0 ? 60 : 5); size != 0; --size)
      text += static_cast<char>('a' + random() % 26);
  }
  const std::unique_ptr<Tokenizer> tokenizer = load_tokenizer({});
  const std::vector<TokenId> alone = tokenizer->make_encoder()->ids_of(text);
  std::vector<std::unique_ptr<Encoder>> encoders(kSharingThreads);
  for (std::unique_ptr<Encoder>& encoder : encoders) encoder = tokenizer->make_encoder();
  std::atomic<std::size_t> equal = 0;
  ThreadPool(4).run([&](std::size_t worker) { equal += encoders[worker]->ids_of(text) == alone; });
  CHECK(equal == 4);
}

}  // namespace
}  // namespace tessera
