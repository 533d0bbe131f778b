#include "views/rows.h"

#include <algorithm>
#include <random>

#include "base/utf8.h"
#include "support/catch.h"
#include "views/diff.h"

namespace tessera::views {
namespace {

// Characters of every length, and the ways in which bytes fail to be one.
std::string random_bytes(std::mt19937& random) {
  constexpr std::string_view kAtoms[] = {"a",
                                         " ",
                                         "é",
                                         "猫",
                                         "🙂",
                                         "\x80",
                                         "\xE3",
                                         "\xFF",
                                         "\xE3\x81",
                                         "\xC0\xAF",
                                         "\xED\xA0\x80",
                                         "\xF0\x9F",
                                         "\xF4\x90\x80\x80"};
  std::string text;
  for (std::size_t count = random() % 12; count > 0; --count) text += kAtoms[random() % std::size(kAtoms)];
  return text;
}

// The plain version: the characters of the whole text that reach both into and out of [start, end).
std::string characters_cut_by(std::string_view text, std::size_t start, std::size_t end) {
  std::string found;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t next = at + utf8::decode(text, at).size;
    if (at < end && next > start && (at < start || next > end)) found += text.substr(at, next - at);
    at = next;
  }
  return found;
}

std::size_t common_length(Sequence a, Sequence b) {
  if (a.empty() || b.empty()) return 0;
  if (a[0] == b[0]) return 1 + common_length(a.subspan(1), b.subspan(1));
  return std::max(common_length(a.subspan(1), b), common_length(a, b.subspan(1)));
}

std::vector<TokenId> unchanged(Sequence ids, const std::vector<bool>& changed) {
  std::vector<TokenId> kept;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!changed[i]) kept.push_back(ids[i]);
  }
  return kept;
}

TEST_CASE("rows know their characters, wherever tokens and parts are cut") {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string text = random_bytes(random);
    Vocabulary vocabulary;
    std::vector<std::int64_t> ids;
    for (std::size_t at = 0; at < text.size(); at += vocabulary.bytes(ids.back()).size()) {
      ids.push_back(static_cast<std::int64_t>(ids.size()));
      vocabulary.set(ids.back(), text.substr(at, 1 + random() % 4), TokenKind::text);
    }

    RowBuilder builder(vocabulary);
    std::vector<Row> rows;
    const auto collect = [&] {
      rows.insert(rows.end(), builder.settled().begin(), builder.settled().end());
      builder.drop_settled();
    };
    for (std::size_t first = 0, last = 0; first < ids.size(); first = last) {
      last = std::min<std::size_t>(first + 1 + random() % 3, ids.size());
      builder.add({.ids = ids}, first, last);
      collect();
    }
    builder.end_document();
    collect();

    CAPTURE(round);
    REQUIRE(rows.size() == ids.size());
    std::string running_text;
    for (const Row& row : rows) {
      REQUIRE(text.substr(row.start, row.end - row.start) == vocabulary.bytes(row.id));
      REQUIRE(row.part_of() == characters_cut_by(text, row.start, row.end));
      running_text += row.running_text();
    }
    REQUIRE(running_text == text);
  }
}

TEST_CASE("what a diff leaves unmarked is a longest common subsequence") {
  std::mt19937 random(2);
  const auto random_ids = [&] {
    std::vector<TokenId> ids(random() % 9);
    std::ranges::generate(ids, [&] { return random() % 3; });
    return ids;
  };
  for (int round = 0; round < 1000; ++round) {
    const std::vector<TokenId> prediction = random_ids();
    const std::vector<TokenId> target = random_ids();
    const Changes changes = find_changes(prediction, target);
    CAPTURE(prediction, target);
    REQUIRE(unchanged(prediction, changes.prediction) == unchanged(target, changes.target));
    REQUIRE(unchanged(target, changes.target).size() == common_length(prediction, target));
  }
}

}  // namespace
}  // namespace tessera::views
