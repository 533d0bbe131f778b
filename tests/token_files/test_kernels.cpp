// The fast conversions against their scalar references, and the pipeline's promises.
#include <charconv>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/block_writer.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/input_file.h"
#include "base/outputs.h"
#include "base/pipeline.h"
#include "records/json/json_string.h"
#include "support/catch.h"
#include "support/scratch.h"
#include "token_files/id_list.h"

namespace tessera {
namespace {

TEST_CASE("decimals are written and read as the standard library does") {
  std::vector<std::uint64_t> values(120'000);
  std::iota(values.begin(), values.end(), 0);
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) values.push_back(random() >> (i % 2 == 0 ? 37 : random() % 64));
  for (std::uint64_t power = 10; power < 1e18; power *= 10) values.insert(values.end(), {power - 1, power});
  for (const std::uint64_t value : values) {
    char text[32];
    char* const end = write_decimal(value, text);
    *end = " ,\n/:\xFF"[value % 6];
    const ShortDecimal read = read_short_decimal(text);
    const bool is_read =
        value < 10'000'000 ? read.value == value && text + read.digits == end : read.digits == 0;
    if (std::string(text, end) != std::to_string(value) || !is_read) FAIL(value);
    const auto sized = read_short_decimal(text, end - text);
    if (value < 100'000'000 ? sized != value : sized.has_value()) FAIL(value);
    if (read_short_decimal(text, end - text + 1) || read_short_decimal(text, 0)) FAIL(value);
  }
}

std::optional<std::string> unescaped(UnescapeKernel kernel, std::string_view content) {
  Buffer<char> padded(content);
  std::fill_n(padded.end(), kPadding, content.size() % 2 == 0 ? '\\' : 'n');
  Buffer<char> out(content.size());
  char* const end = kernel(padded, out.data());
  return end == nullptr ? std::nullopt : std::optional(std::string(out.data(), end));
}

TEST_CASE("every kernel unescapes JSON as the plain one does") {
  CHECK(unescaped(unescape_json_plain, R"(a\n\\n\u00e9\ud83d\ude42\ud83d\/)") == "a\n\\né🙂\uFFFD/");
  const std::vector<std::string> bits = {
      "n",       "plain words ", "é",       "\\n", "\\\\",  "\\\"",
      "\\t",     "\\r",          "\\/",     "\\f", "\\b",   "\\u00e9",
      "\\ud83d", "\\ude42",      "\\u005C", "\\",  "\\u12", std::string(1, '\0')};
  std::mt19937 random(2);
  for (std::size_t round = 0; round < 10'000; ++round) {
    std::string content;
    for (std::size_t n = random() % 120; n > 0; --n) content += bits[random() % (1 + round % bits.size())];
    for (const CpuLevel level : runnable_cpu_levels()) {
      if (unescaped(unescape_json_kernel(level), content) != unescaped(unescape_json_plain, content))
        FAIL(content);
    }
  }
}

TEST_CASE("id lists") {
  std::vector<std::int64_t> ids;
  CHECK(parse_id_list("tensor([1, -100,\n 3], device='cuda:0')", ids));
  CHECK(ids == std::vector<std::int64_t>{1, -100, 3});
  for (const char* bad : {"1.5", "[1", "][", "1 two", "[1, ..., 2]", "99999999999999999999", "tensor"}) {
    CHECK_FALSE(parse_id_list(bad, ids));
  }
}

TEST_CASE("a block writer loses and moves nothing") {
  const test::Scratch scratch;
  Outputs outputs;
  OutputFile& file = outputs.open(scratch.path("out"));
  BlockWriter blocks(file);
  std::string expected;
  std::mt19937 random(3);
  for (int i = 0; i < 60; ++i) {
    const std::string part(i % 3 == 0 ? 65536 * (random() % 9) : random() % 2 * (random() % 300'000),
                           static_cast<char>(i));
    blocks.write(part);
    expected += part;
  }
  blocks.flush();
  outputs.commit();
  CHECK((MappedFile(scratch.path("out")).bytes() == std::string_view(expected)));
}

TEST_CASE("the pipeline keeps order, and ends at the first stop or failure in that order") {
  using Next = Pipeline::Next;
  const std::size_t threads = GENERATE(1, 2, 7);
  const int stop_at = GENERATE(301, 5000);
  const int fail_from = GENERATE(302, 5000);
  const Pipeline::Taken taken = GENERATE(Pipeline::Taken::item, Pipeline::Taken::slow_item);
  ThreadPool pool(threads);
  std::vector<int> slots(3 * threads);
  std::vector<int> delivered;
  Pipeline pipeline(pool, slots.size());
  pipeline.add_parallel([&](std::size_t slot, std::size_t) {
    if (slots[slot] % 7 == 1) std::this_thread::yield();
    if (slots[slot] >= fail_from) fail("item {}", slots[slot]);
    return Next::go_on;
  });
  pipeline.add_ordered(
      [&](std::size_t slot, std::size_t) { return slots[slot] % 3 == 0 ? Next::drop : Next::go_on; });
  pipeline.add_ordered([&](std::size_t slot, std::size_t) {
    delivered.push_back(slots[slot]);
    return slots[slot] == stop_at ? Next::stop : Next::go_on;
  });
  int next = 0;
  const auto take = [&](std::size_t slot) {
    slots[slot] = next++;
    return next > 1000 ? Pipeline::Taken::nothing : taken;
  };
  if (fail_from < stop_at) {
    CHECK_THROWS_WITH(pipeline.run(take), "item 302");
  } else {
    pipeline.run(take);
  }
  std::vector<int> expected;
  for (int i = 0; i < std::min({1000, stop_at + 1, fail_from}); ++i) {
    if (i % 3 != 0) expected.push_back(i);
  }
  CHECK(delivered == expected);
}

}  // namespace
}  // namespace tessera
