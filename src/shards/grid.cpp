#include "shards/grid.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/parse_number.h"

namespace tessera::shards {
namespace {

bool is_valid_shard(Shard shard) { return shard.index < shard.count && shard.count <= kMaxShards; }

std::string run_of(const PartLabel& label) {
  return pack(label.command, label.fingerprint.options, label.fingerprint.inputs, label.cell.rows.count,
              label.cell.vocabulary.count);
}

// The odd one out gets the blame, wherever it stands on the command line.
const NamedPart& part_of_commonest_run(const std::vector<NamedPart>& parts) {
  std::map<std::string, std::size_t> votes;
  for (const NamedPart& part : parts) ++votes[run_of(part.label)];
  return *std::ranges::max_element(parts, {},
                                   [&](const NamedPart& part) { return votes[run_of(part.label)]; });
}

[[noreturn]] void fail_missing(const std::vector<NamedPart>& sorted, std::uint64_t cells) {
  constexpr std::size_t kMaxNamed = 8;
  const Cell& any = sorted.front().label.cell;
  const std::uint64_t missing = cells - sorted.size();
  std::string list;
  auto present = sorted.begin();
  for (std::uint64_t number = 0, named = 0; number < cells && named < kMaxNamed; ++number) {
    if (present != sorted.end() && present->label.cell.number() == number) {
      ++present;
      continue;
    }
    list += (named++ == 0 ? "" : ", ") + Cell::numbered(number, any.rows.count, any.vocabulary.count).flags();
  }
  if (missing > kMaxNamed) list += fmt::format(" and {} more", missing - kMaxNamed);
  fail("{}: {} of its run's {} parts {} missing: {}; run what is missing, and name every part",
       sorted.front().name, missing, cells, missing == 1 ? "is" : "are", list);
}

}  // namespace

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto index = parse_number<std::uint64_t>(text.substr(0, slash));
  const auto count = parse_number<std::uint64_t>(text.substr(slash + 1));
  if (slash == std::string_view::npos || !index || !count || !is_valid_shard({*index, *count})) {
    fail("\"{}\" is no shard; give I/N, with I from 0 to N-1 and N up to {}", text, kMaxShards);
  }
  return {*index, *count};
}

bool Cell::is_valid() const { return is_valid_shard(rows) && is_valid_shard(vocabulary); }

std::string Cell::flags() const {
  const auto option = [](std::string_view name, Shard shard) {
    return setting(name, fmt::format("{}/{}", shard.index, shard.count));
  };
  if (vocabulary.count == 1) return option("shard", rows);
  return (rows.count == 1 ? "" : option("shard", rows) + " ") + option("vocab_shard", vocabulary);
}

std::string Cell::path_from(std::string pattern) const {
  constexpr std::string_view kMark = "{shard}";
  for (std::size_t at = pattern.find(kMark); at != std::string::npos; at = pattern.find(kMark, at)) {
    pattern.replace(at, kMark.size(), fmt::format("{:05}", number()));
  }
  return pattern;
}

void require_same_run(const NamedPart& part, const NamedPart& other) {
  const PartLabel& a = part.label;
  const PartLabel& b = other.label;
  if (run_of(a) == run_of(b)) return;
  const char* what = a.command != b.command ? "another command"
                     : a.fingerprint.options != b.fingerprint.options
                         ? "other options, or another date for a chat template"
                     : a.fingerprint.inputs != b.fingerprint.inputs ? "other inputs"
                                                                    : "another number of shards";
  fail("{}: from a different run than {}, with {}; give all shards the same options and files", part.name,
       other.name, what);
}

void arrange(std::vector<NamedPart>& parts, bool ignore_times) {
  const NamedPart usual = part_of_commonest_run(parts);
  for (const NamedPart& part : parts) require_same_run(part, usual);

  const auto number = [](const NamedPart& part) { return part.label.cell.number(); };
  std::ranges::stable_sort(parts, {}, number);
  if (const auto twin = std::ranges::adjacent_find(parts, {}, number); twin != parts.end()) {
    fail("{}: doubles {}, as both are {}; name each part once", twin[1].name, twin->name,
         twin->label.cell.flags());
  }
  const std::uint64_t cells = usual.label.cell.rows.count * usual.label.cell.vocabulary.count;
  if (parts.size() != cells) fail_missing(parts, cells);

  const auto times = [](const NamedPart& part) { return part.label.fingerprint.times; };
  const auto odd = std::ranges::adjacent_find(parts, std::not_equal_to(), times);
  if (odd != parts.end() && !ignore_times) {
    fail(
        "{}: its inputs are too large to compare, and have other modification times than those of {}; run "
        "the shards again with {}, or if the inputs were only copied give {}",
        odd[1].name, odd->name, setting("resume"), setting("ignore_times"));
  }
}

}  // namespace tessera::shards
