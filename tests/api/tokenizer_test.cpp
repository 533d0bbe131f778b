// The library as a program outside the tree sees it. Expected ids are tiktoken's.
#include "tessera/tokenizer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <future>

#include "support/catch.h"
#include "support/scratch.h"

using Ids = std::vector<tessera::TokenId>;

TEST_CASE("GPT-2 is built in") {
  const tessera::Tokenizer gpt2;
  CHECK(gpt2.encode("Hello world") == Ids{15496, 995});
  CHECK(gpt2.encode("up\n\ndown") == Ids{929, 198, 198, 2902});
  CHECK(gpt2.encode("").empty());
  CHECK(gpt2.decode({}).empty());
  CHECK(gpt2.decode(Ids{15496, 995, 50256}) == "Hello world<|endoftext|>");
  CHECK(gpt2.decode(Ids{15496, 995, 50256}, {.skip_special = true}) == "Hello world");
  CHECK(gpt2.vocab_size() == 50257);
  CHECK(gpt2.bos_id() == 50256);
  CHECK(gpt2.eos_id() == 50256);

  const std::string bytes("\xef\xbb\xbf\0\xff\xc3", 6);
  CHECK(gpt2.decode(gpt2.encode(bytes)) == bytes);
}

TEST_CASE("each option reaches the tokenizer") {
  const tessera::test::Scratch scratch;
  const auto ids_of = [](std::string_view text, const tessera::TokenizerOptions& options) {
    return tessera::Tokenizer("gpt2", options).encode(text);
  };
  const std::string labels = scratch.write("labels.txt", "[IN:GET_WEATHER\n[SL:LOCATION\n]\n");
  CHECK(ids_of("[SL:LOCATION Paris ]", {.labels = labels}) == Ids{50258, 6342, 50259});
  CHECK(ids_of("]", {.labels = labels, .skip_two_stage = true}) == Ids{60});
  CHECK(ids_of("world\n\nworld", {.two_stage = true}) == Ids{995, 995});
  CHECK(ids_of("world,world", {.split = ","}) == Ids{995, 995});
  CHECK(ids_of("WORLD", {.lowercase = true}) == Ids{995});
  CHECK(ids_of("<|endoftext|>", {.allow_special = true}) == Ids{50256});
  CHECK(ids_of("Hello world", {.dict = scratch.write("dict.txt", "13 9\n995 7\n")}) == Ids{3, 5});
  CHECK_THROWS_WITH(ids_of("", {.pattern = "."}), Mentions("rank files"));
}

TEST_CASE("the library prints nothing") {
  std::FILE* const messages = std::tmpfile();
  const int saved = dup(STDERR_FILENO);
  dup2(fileno(messages), STDERR_FILENO);
  const Ids ids = tessera::Tokenizer().encode("<|endoftext|>");  // the command warns of this
  dup2(saved, STDERR_FILENO);
  close(saved);
  CHECK(ids == Ids{27, 91, 437, 1659, 5239, 91, 29});
  CHECK(lseek(fileno(messages), 0, SEEK_END) == 0);
  std::fclose(messages);
}

TEST_CASE("a batch keeps its texts apart, wherever threads divide it") {
  constexpr std::size_t kWords = 100'000;
  std::string long_text = "Hello";
  for (std::size_t i = 1; i < kWords; ++i) long_text += " world";
  Ids long_ids(kWords, 995);
  long_ids[0] = 15496;
  std::vector<std::string> texts = {"", "up\n\ndown", long_text, long_text};
  texts.resize(20'000, "Hello world");
  texts.emplace_back();

  const tessera::Tokenizer gpt2;
  const tessera::EncodedBatch batch = gpt2.encode_batch(texts, {.threads = GENERATE(1U, 3U)});
  const auto row = [&](std::size_t i) { return Ids(batch[i].begin(), batch[i].end()); };
  REQUIRE(batch.size() == texts.size());
  CHECK(row(0).empty());
  CHECK(row(1) == Ids{929, 198, 198, 2902});
  CHECK((row(2) == long_ids && row(3) == long_ids));
  CHECK(row(19'999) == Ids{15496, 995});
  CHECK(row(20'000).empty());
  CHECK(batch.ids.size() == 4 + 2 * kWords + 2 * 19'996);
  CHECK(gpt2.encode_batch(std::vector<std::string>()).offsets == std::vector<std::size_t>{0});
}

TEST_CASE("threads share a tokenizer") {
  const tessera::Tokenizer gpt2;
  const auto count_right = [gpt2] {
    int right = 0;
    for (int i = 0; i < 500; ++i) right += gpt2.encode("Hello world") == Ids{15496, 995};
    return right;
  };
  auto other = std::async(std::launch::async, count_right);
  CHECK(count_right() + other.get() == 1000);
}

TEST_CASE("a tokenizer refuses bad arguments") {
  CHECK_THROWS_AS(tessera::Tokenizer(""), tessera::Error);
  CHECK_THROWS_AS(tessera::Tokenizer("/no/such/tokenizer.json"), tessera::Error);
  CHECK_THROWS_AS(tessera::Tokenizer(std::string(5000, 'a') + "k_base"), tessera::Error);
  CHECK_THROWS_AS(tessera::Tokenizer("gpt2", {.split = "("}), tessera::Error);

  const tessera::Tokenizer gpt2;
  CHECK_THROWS_WITH(gpt2.decode(Ids{1, 50257}), Mentions("position 1: the id 50257"));
  CHECK_THROWS_WITH(gpt2.decode(Ids{-100}), Mentions("the id -100"));

  constexpr std::size_t kTooLong = (256 << 20) + 1;
  void* const zeros = mmap(nullptr, kTooLong, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK_THROWS_WITH(gpt2.encode({static_cast<const char*>(zeros), kTooLong}), Mentions("256 MiB"));
  munmap(zeros, kTooLong);
}
