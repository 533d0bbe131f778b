#include "commands/grep/line_search.h"

#include <algorithm>

#include "base/utf8.h"
#include "views/step_decoder.h"

namespace tessera {

std::string_view LineSearch::decode(Passage passage, Findings& found) const {
  const std::size_t start = found.text.size();
  vocabulary_.decode(passage.ids, found.text, !passage.follows_text);
  found.text.push_back('\n');
  return {found.text.data() + start, found.text.size() - 1 - start};
}

void LineSearch::find_in_lines(std::string_view lines, std::size_t passage, Findings& found) const {
  for (std::size_t start = 0; start <= lines.size();) {
    // A literal cannot run over a line's end, so all lines are searched at once.
    const std::size_t end = regex_.is_literal() ? lines.npos : lines.find('\n', start);
    const std::string_view line = lines.substr(start, end - start);
    const std::size_t offset = line.data() - found.text.data();
    regex_.for_each_match(line, [&](std::size_t first, std::size_t last) {
      found.hits.push_back({passage, offset + first, offset + last});
    });
    start += line.size() + 1;
  }
}

void LineSearch::find_tokens(Passage passage, std::size_t text_begin, std::span<Hit> hits) const {
  views::StepDecoder decoder(vocabulary_, passage.follows_text);
  std::size_t tokens = 0, text_end = text_begin;
  for (Hit& hit : hits) {
    while (text_end <= hit.begin && tokens < passage.ids.size())
      text_end += decoder.next(passage.ids[tokens++]).size();
    hit.token = std::max<std::size_t>(tokens, 1) - 1;
  }
}

void LineSearch::search(const TokenBatch& batch, std::size_t slot) {
  Findings& found = of_slots_[slot];
  found.text.clear();
  found.hits.clear();
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const Fragment& fragment = batch.fragments[i];
    const Passage passage{batch.ids_of(fragment), fragment.follows_text};
    const std::size_t text_begin = found.text.size(), earlier = found.hits.size();
    std::string_view lines = decode(passage, found);
    if (!fragment.starts_document) {
      if (lines.find('\n') == lines.npos) continue;
      lines.remove_prefix(lines.find('\n') + 1);
    }
    if (!fragment.ends_document) {
      if (lines.find('\n') == lines.npos) continue;
      lines = lines.substr(0, lines.rfind('\n'));
    }
    find_in_lines(lines, i, found);
    if (with_details_ || (fragment.file != 0 && reader_.layout(fragment.file - 1).cut_at))
      find_tokens(passage, text_begin, std::span(found.hits).subspan(earlier));
  }
}

TextMatch LineSearch::match_of(const Hit& hit, const Findings& found, TokenPlace first) const {
  constexpr int kContextCharacters = 40;
  const TokenPlace place = moved(first, hit.token);
  if (!with_details_) return {place};
  const std::string_view text = PaddedText(found.text);
  std::size_t begin = hit.begin, end = hit.end;
  for (int i = 0; i < kContextCharacters; ++i) {
    if (begin != 0 && text[begin - 1] != '\n') begin -= utf8::decode_before(text, begin).size;
    if (text[end] != '\n') end += utf8::decode(text, end).size;
  }
  return {place, text.substr(begin, hit.begin - begin), text.substr(hit.begin, hit.end - hit.begin),
          text.substr(hit.end, end - hit.end)};
}

// A document may go on through several numbered files.
TokenPlace LineSearch::moved(TokenPlace place, std::uint64_t tokens) const {
  place.position += tokens;
  while (place.file < last_file_) {
    const std::optional<std::uint64_t> size = reader_.layout(place.file).cut_at;
    if (!size || place.position < *size) break;
    place = {place.file + 1, 0, place.position - *size};
  }
  return place;
}

void LineSearch::close_open_line(const Report& report) {
  Findings found;
  const Passage passage{open_.ids, open_.follows_text};
  const std::size_t begin =
      open_.follows_newline ? decode({passage.ids.first(1), true}, found).rfind('\n') + 1 : 0;
  found.text.clear();
  const std::string_view rest = decode(passage, found).substr(begin);
  find_in_lines(rest.substr(0, rest.find('\n')), 0, found);
  find_tokens(passage, 0, found.hits);
  for (const Hit& hit : found.hits) report(match_of(hit, found, open_.start));
}

void LineSearch::report(const TokenBatch& batch, std::size_t slot, const Report& report) {
  const auto is_break = [&](TokenId id) {
    return vocabulary_.bytes(id).find('\n') != std::string_view::npos;
  };
  const Findings& found = of_slots_[slot];
  auto hit = found.hits.begin();
  for (std::size_t i = 0; i < batch.fragments.size(); ++i) {
    const Fragment& fragment = batch.fragments[i];
    const std::span<const TokenId> ids = batch.ids_of(fragment);
    // A fragment names the file in which it ends.
    std::uint32_t first_file = last_file_ = fragment.file;
    while (first_file > next_.file && reader_.layout(first_file - 1).cut_at) --first_file;
    if (fragment.starts_document && first_file != next_.file) next_ = {first_file};
    if (!fragment.starts_document) {
      const std::size_t before = std::ranges::find_if(ids, is_break) - ids.begin();
      open_.ids.append(ids.first(std::min(before + 1, ids.size())));
      if (before != ids.size() || fragment.ends_document) close_open_line(report);
    }
    for (; hit != found.hits.end() && hit->passage == i; ++hit) report(match_of(*hit, found, next_));
    if (!fragment.ends_document) {
      const std::size_t through = ids.rend() - std::find_if(ids.rbegin(), ids.rend(), is_break);
      if (through != 0 || fragment.starts_document) {
        const std::size_t first = through - (through != 0);
        open_ = {Buffer<TokenId>(ids.subspan(first)), moved(next_, first), through != 0, through != 0};
      }
    }
    next_ = moved(next_, ids.size());
    next_.document += fragment.ends_document;
  }
}

}  // namespace tessera
