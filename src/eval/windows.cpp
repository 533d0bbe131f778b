#include "eval/windows.h"

#include <algorithm>
#include <utility>

namespace tessera::eval {

// A rolling window of W inputs is a sequence of W + 1 ids, whose first is the last of the one before.
WindowCutter::WindowCutter(const Plan& plan, RequestSink sink)
    : plan_(plan),
      sink_(std::move(sink)),
      kind_(plan.task().llama_cpp ? Kind::halves
            : plan.task().stride  ? Kind::strided
                                  : Kind::rolling),
      length_(plan.window() + (kind_ == Kind::rolling ? 1 : 0)),
      step_(plan.task().stride.value_or(plan.window())) {}

// Returns how many of the part's ids it has used up.
std::size_t WindowCutter::start_document(const DocumentPart& first) {
  has_started_ = true;
  const bool tokenizer_adds_bos = plan_.vocabulary().adds_bos;
  if (open_.has_labels || kind_ == Kind::strided) return 0;
  if (kind_ == Kind::halves && !tokenizer_adds_bos && !plan_.task().bos_id) return 0;
  const TokenId bos = open_.bos.emplace(plan_.bos_token());
  open_.ids = {bos};
  open_.reached = 1;
  if (plan_.window_rules() == WindowRules::version_1) return 0;

  const bool has_bos = !first.ids.empty() && first.ids[0] == bos;
  if (kind_ == Kind::halves) return has_bos ? 1 : 0;
  // The harness predicts all that the tokenizer gives, its BOS included, from a BOS of its own.
  if (tokenizer_adds_bos && !has_bos) {
    push(bos);
    if (!first.spans.empty()) open_.spans.emplace_back();
  }
  return 0;
}

void WindowCutter::add(const DocumentPart& part) {
  open_.has_labels = part.trained.has_value();
  measure(part);
  if (part.ids.empty()) return;
  for (std::size_t i = has_started_ ? 0 : start_document(part); i < part.ids.size(); ++i) {
    push(part.ids[i]);
    if (part.trained) open_.trained.push_back((*part.trained)[i]);
    if (part.spans.empty()) continue;
    if (open_.spans.empty()) open_.spans_origin = part.first_byte;
    const auto shift = static_cast<std::uint32_t>(part.first_byte - open_.spans_origin);
    open_.spans.push_back(part.spans[i].moved_by(shift));
  }
}

// Without the text, this is that of the ids less special tokens. With labels it is that of the scored ones.
void WindowCutter::measure(const DocumentPart& part) {
  if (part.text && !part.trained) return meter_.add(*part.text);
  std::vector<TokenId> ids;
  for (std::size_t i = 0; i < part.ids.size(); ++i) {
    if (!part.trained || ((*part.trained)[i] != 0 && (i != 0 || has_started_))) ids.push_back(part.ids[i]);
  }
  Buffer<char> text;
  plan_.vocabulary().decode(ids, text, !part.trained && !open_.has_text, true);
  open_.has_text |= !text.empty();
  meter_.add(PaddedText(text));
}

// A full window waits for one more token, so that end_document() has the last one to mark.
void WindowCutter::push(TokenId id) {
  std::vector<TokenId>& ids = open_.ids;
  if (ids.size() == open_.start + length_) {
    Request request = cut(open_.start, ids.size());
    request.ends_document = false;
    sink_(std::move(request));
    // This window's ids stay, for a short last window to reach back into.
    ids.erase(ids.begin(), ids.end() - static_cast<std::ptrdiff_t>(length_));
    open_.start = step_;
    open_.reached = length_;
    open_.is_cut = true;
  }
  ids.push_back(id);
}

void WindowCutter::end_document(std::optional<std::uint64_t> bytes, std::optional<std::uint64_t> words) {
  if (!has_started_) start_document({});
  const std::size_t end = open_.ids.size();
  Request request = cut(kind_ == Kind::rolling ? end - std::min(end, length_) : open_.start, end);
  request.truncated = open_.has_labels && open_.is_cut;
  // A loss for each byte or word would mean nothing where half the text has no loss.
  const TextSize size = meter_.finish();
  if (kind_ != Kind::halves) request.size = {bytes.value_or(size.bytes), words.value_or(size.words)};
  open_ = {};
  has_started_ = false;
  ++document_;
  sink_(std::move(request));
}

Request WindowCutter::cut(std::size_t start, std::size_t end) {
  std::size_t first_scored = start + 1;
  if (kind_ == Kind::halves) first_scored = end - start == length_ ? start + length_ / 2 + 1 : end;
  Request request{.document = document_,
                  .trained = std::exchange(open_.trained, {}),
                  .spans = std::exchange(open_.spans, {}),
                  .spans_origin = open_.spans_origin};
  Sequence sequence{.has_added_bos = open_.bos && (start == 0 || kind_ == Kind::halves)};
  for (std::size_t i = open_.reached; i < end; ++i) {
    if (i >= first_scored && (!open_.has_labels || request.trained[i - open_.reached] != 0)) {
      sequence.scored.push_back(static_cast<std::uint32_t>(i - start));
    } else {
      request.unscored.push_back(open_.ids[i]);
    }
  }
  if (sequence.scored.empty()) return request;

  // What follows the last scored token changes no loss.
  const TokenId* ids = open_.ids.data() + start;
  sequence.ids.assign(ids, ids + sequence.scored.back() + 1);
  if (sequence.has_added_bos) sequence.ids[0] = open_.bos.value();
  request.sequences.push_back(std::move(sequence));
  return request;
}

}  // namespace tessera::eval
