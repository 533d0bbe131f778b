// GPT-2's way of writing bytes as printable characters ("Ġworld" for " world"), and its merges.txt.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tessera::byte_level {

// The 256 bytes in the order of their characters, which is the order of GPT-2's first ids.
std::array<char, 256> bytes_in_order();

// The bytes that `spelling` stands for, if all of its characters stand for one.
std::optional<std::string> bytes_of(std::string_view spelling);

using SpelledMerge = std::pair<std::string_view, std::string_view>;

// "Ġ t" as its two halves.
std::optional<SpelledMerge> split_merge(std::string_view line);

std::vector<SpelledMerge> parse_merges(std::string_view text);

}  // namespace tessera::byte_level
