#include "commands/pack/shuffler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <queue>
#include <tuple>

#include "base/output_file.h"
#include "base/pipeline.h"
#include "token_files/token_render.h"

namespace tessera {
namespace {

constexpr std::size_t kRunBlock = 256 << 10;  // bytes in one read or write
constexpr std::size_t kMergedTokens = 32 << 10;

// The output function of SplitMix64. It is a bijection, so no two documents share a key. Changing it would change
// what every seed means.
constexpr std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

std::string folder_beside(const std::string& output) {
  return names_a_file(output) ? std::filesystem::absolute(output).parent_path() : "";
}

// As in append_binary_ids(), the last group reaches into the buffers' padding.
void append_widened(std::string_view bytes, TokenDtype dtype, Buffer<TokenId>& ids) {
  constexpr std::size_t kGroup = 16;
  const std::size_t count = bytes.size() / size_of(dtype);
  TokenId* const out = ids.room(count);
  ids.set_end(out + count);
  if (dtype == TokenDtype::u32) {
    bytes.copy(reinterpret_cast<char*>(out), bytes.size());
    return;
  }
  for (std::size_t at = 0; at < count; at += kGroup) {
    std::uint16_t narrow[kGroup];
    std::memcpy(narrow, bytes.data() + 2 * at, sizeof narrow);
    for (std::size_t i = 0; i < kGroup; ++i) out[at + i] = narrow[i];
  }
}

}  // namespace

Shuffler::Shuffler(std::uint64_t seed, TokenDtype dtype, std::uint64_t min_run_bytes, const std::string& output)
    : seed_(mix(seed)), dtype_(dtype), run_bytes_(min_run_bytes), file_(folder_beside(output)) {}

std::uint64_t Shuffler::key_of(const Entry& entry) const {
  return mix(seed_ + (entry.document + 1) * 0x9E3779B97F4A7C15);
}

void Shuffler::add(const TokenBatch& batch, std::span<const Fragment> fragments) {
  for (const Fragment& fragment : fragments) {
    if (ids_.size() + entries_.size() * sizeof(Entry) >= run_bytes_) finish_run(false);
    const std::span<const TokenId> ids = batch.ids_of(fragment);
    append_binary_ids(ids, dtype_, ids_);
    entries_.push_back({fragment.document, static_cast<std::uint32_t>(ids.size()), fragment.ends_document});
    tokens_ += ids.size();
  }
}

// The last run stays in memory, so a small input needs no file.
void Shuffler::finish_run(bool is_last) {
  std::vector<std::tuple<std::uint64_t, std::size_t, std::size_t>> order;  // key, entry, first byte
  order.reserve(entries_.size());
  for (std::size_t i = 0, start = 0; i < entries_.size(); start += entries_[i++].tokens * size_of(dtype_)) {
    order.emplace_back(key_of(entries_[i]), i, start);
  }
  std::ranges::sort(order);

  Run& run = runs_.emplace_back(Run{.offset = file_size_, .end = file_size_ + ids_.size()});
  run.entries.room(order.size());
  Buffer<char> sorted;
  const auto write = [&](std::size_t size) {
    file_.write_at(file_size_, PaddedText(sorted).substr(0, size));
    file_size_ += (size + kRunBlock - 1) / kRunBlock * kRunBlock;  // aligned blocks are cached in large pages
    sorted.set_end(std::copy(sorted.begin() + size, sorted.end(), sorted.begin()));
  };
  for (const auto& [key, entry, start] : order) {
    run.entries.push_back(entries_[entry]);
    sorted.append({ids_.data() + start, entries_[entry].tokens * size_of(dtype_)});
    if (!is_last && sorted.size() >= kRunBlock) write(sorted.size() / kRunBlock * kRunBlock);
  }
  if (is_last) {
    run.block = std::move(sorted);
    run.ahead = PaddedText(run.block);
  } else {
    write(sorted.size());
  }
  // With runs of this size, sorting one takes about as much memory as reading all of them side by side.
  const auto balanced = static_cast<std::uint64_t>(std::sqrt(1.0 * tokens_ * size_of(dtype_) * kRunBlock));
  run_bytes_ = std::clamp(balanced, run_bytes_, run_bytes_ + run_bytes_ / 8);
  ids_.clear();
  entries_.clear();
}

void Shuffler::take_entry(Run& run, TokenBatch& batch) {
  const Entry& entry = run.entries[run.next_entry++];
  const std::size_t size = entry.tokens * size_of(dtype_);
  if (run.ahead.size() < size) {
    run.block.resize(std::min<std::uint64_t>(std::max(size, kRunBlock), run.end - run.offset));
    file_.read_at(run.offset, run.block);
    run.ahead = PaddedText(run.block);
  }
  batch.fragments.push_back({.ids_begin = batch.ids.size(),
                             .ids_end = batch.ids.size() + entry.tokens,
                             .document = entry.document,
                             .ends_document = entry.ends_document});
  append_widened(run.ahead.substr(0, size), dtype_, batch.ids);
  run.ahead.remove_prefix(size);
  run.offset += size;
}

void Shuffler::drain(const Context& context, const std::function<void(const TokenBatch&)>& deliver) {
  if (entries_.empty()) return;
  finish_run(true);
  ids_ = {};

  // Equal keys belong to one document, whose fragments must come in the order of their runs.
  using Head = std::pair<std::uint64_t, std::size_t>;  // key, run
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (std::size_t i = 0; i < runs_.size(); ++i) heads.emplace(key_of(runs_[i].entries[0]), i);

  std::vector<TokenBatch> batches(pipeline_slots(context.pool));
  Pipeline pipeline(context.pool, batches.size());
  pipeline.add_ordered([&](std::size_t slot, std::size_t /*worker*/) {
    deliver(batches[slot]);
    context.progress.advance(batches[slot].ids.size());
    return Pipeline::Next::go_on;
  });
  context.progress.start(tokens_, "tokens");
  pipeline.run([&](std::size_t slot) {
    TokenBatch& batch = batches[slot];
    batch.ids.clear();
    batch.fragments.clear();
    while (!heads.empty() && batch.ids.size() + batch.fragments.size() < kMergedTokens) {
      const std::size_t number = heads.top().second;
      heads.pop();
      Run& run = runs_[number];
      take_entry(run, batch);
      if (run.next_entry != run.entries.size()) heads.emplace(key_of(run.entries[run.next_entry]), number);
    }
    return heads.empty() ? Pipeline::Taken::last_item : Pipeline::Taken::slow_item;
  });
  context.progress.finish();
}

}  // namespace tessera
