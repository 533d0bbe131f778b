#include "commands/unknown_ids.h"

#include <algorithm>

#include "base/input_file.h"
#include "base/setting.h"

namespace tessera {

void decode_any_ids(const Vocabulary& vocabulary, std::span<const TokenId> ids, UnknownIds policy,
                    Buffer<char>& out, bool starts_document, bool skip_special) {
  const auto is_known = [&](TokenId id) { return vocabulary.contains(id); };
  const auto begins_text = [&](TokenId id) { return vocabulary.begins_text(id, skip_special); };
  while (true) {
    const std::span<const TokenId> known(ids.begin(), std::ranges::find_if_not(ids, is_known));
    vocabulary.decode(known, out, starts_document, skip_special);
    if (known.size() == ids.size()) return;
    starts_document = starts_document && std::ranges::none_of(known, begins_text);
    if (policy == UnknownIds::show)
      out.append(fmt::format("<{}>", static_cast<std::int32_t>(ids[known.size()])));
    ids = ids.subspan(known.size() + 1);
  }
}

void UnknownIdWarning::check(std::span<const TokenId> ids, const std::string& path) {
  if (has_warned_) return;
  const auto found =
      std::ranges::find_if(ids, [&](TokenId id) { return !vocabulary_.contains(id) && id != kIgnoredId; });
  if (found == ids.end()) return;
  has_warned_ = true;
  log_.warn(
      "{0}: id {1} is not in the vocabulary of {2}, and shows as <{1}>; unless it is padding, check {3}, and "
      "{4} for bare ids",
      input_name(path), static_cast<std::int32_t>(*found), vocabulary_.size(), setting("tokenizer"),
      setting("dtype"));
}

}  // namespace tessera
