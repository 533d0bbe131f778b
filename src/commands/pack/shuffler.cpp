#include "commands/pack/shuffler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <queue>
#include <tuple>

#include "base/cgroup.h"
#include "base/pipeline.h"
#include "token_files/token_render.h"

namespace tessera {
namespace {

constexpr std::size_t kRunBlock = 256 << 10;  // bytes in one read or write
constexpr std::size_t kMergedBytes = 128 << 10;
constexpr std::size_t kMaxMappedInputs = 10'000;  // well within the kernel's limit on mappings

// The output function of SplitMix64. It is a bijection, so no two documents share a key. Changing it would
// change what every seed means.
constexpr std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// As in append_binary_ids(), the last group reaches into the buffers' padding.
void widen_ids(const char* bytes, std::size_t count, TokenDtype dtype, Buffer<TokenId>& ids) {
  constexpr std::size_t kGroup = 16;
  ids.resize(count);
  TokenId* const out = ids.data();
  if (dtype == TokenDtype::u32) {
    std::memcpy(out, bytes, count * sizeof(TokenId));
    return;
  }
  for (std::size_t at = 0; at < count; at += kGroup) {
    std::uint16_t narrow[kGroup];
    std::memcpy(narrow, bytes + 2 * at, sizeof narrow);
    for (std::size_t i = 0; i < kGroup; ++i) out[at + i] = narrow[i];
  }
}

}  // namespace

Shuffler::Shuffler(const TokenReader& reader, std::uint64_t seed, TokenDtype dtype,
                   const ShuffleMemory& memory, const std::string& output)
    : reader_(reader),
      seed_(mix(seed)),
      dtype_(dtype),
      run_bytes_(memory.min_run_bytes),
      cache_left_(memory.cache_bytes.value_or(available_memory() / 3)),
      temporary_(output) {}

void Shuffler::add(std::span<const TokenId> ids, const Fragment& fragment) {
  if (fragment.file != file_) begin_file(fragment.file);
  if (ids_.size() + entries_.size() * sizeof(Entry) >= run_bytes_) finish_run(false);
  entries_.push_back({.key = mix(seed_ + (fragment.document + 1) * 0x9E3779B97F4A7C15),
                      .document = fragment.document,
                      .offset = input_ ? input_offset_ : ids_.size(),
                      .tokens = static_cast<std::uint32_t>(ids.size()),
                      .ends_document = fragment.ends_document});
  if (!input_) append_binary_ids(ids, dtype_, ids_);
  input_offset_ += ids.size() * size_of(input_dtype_);
  tokens_ += ids.size();
}

void Shuffler::begin_file(std::uint32_t file) {
  file_ = file;
  const std::optional<TokenFileLayout::StoredIds>& stored = reader_.layout(file).stored;
  std::error_code unknown;
  const bool fits = stored && mapped_inputs_ < kMaxMappedInputs &&
                    std::filesystem::file_size(stored->path, unknown) <= cache_left_;
  if (fits || input_) finish_run(false);
  input_.reset();
  if (!stored || !fits) return;
  input_ = std::make_shared<MappedFile>(stored->path);
  ++mapped_inputs_;
  cache_left_ -= std::min<std::uint64_t>(cache_left_, input_->bytes().size());
  input_dtype_ = stored->dtype;
  input_offset_ = stored->offset;
}

void Shuffler::finish_run(bool is_last) {
  if (entries_.empty()) return;
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::tie(entry.key, entry.offset, entry.ends_document);
  });
  Run& run = runs_.emplace_back(Run{input_, input_ ? input_dtype_ : dtype_, entries_});
  if (!input_) store_ids(run, is_last);
  entries_.clear();
  ids_.clear();
}

// The last run stays in memory as one block, so a small input needs no file.
void Shuffler::store_ids(Run& run, bool is_last) {
  Buffer<char> sorted;
  const auto write = [&](std::size_t size) {
    temporary_.write_at(temporary_size_, PaddedText(sorted).substr(0, size));
    temporary_size_ +=
        (size + kRunBlock - 1) / kRunBlock * kRunBlock;  // the kernel stores aligned blocks faster
    sorted.set_end(std::copy(sorted.begin() + size, sorted.end(), sorted.begin()));
  };
  run.block_offset = run.end = temporary_size_;
  for (Entry& entry : run.entries) {
    const std::size_t size = entry.tokens * size_of(dtype_);
    sorted.append({ids_.data() + std::exchange(entry.offset, run.end), size});
    run.end += size;
    if (!is_last && sorted.size() >= kRunBlock) write(sorted.size() / kRunBlock * kRunBlock);
  }
  if (is_last) {
    run.block = std::move(sorted);
  } else {
    write(sorted.size());
  }
  // Runs grow towards the size at which sorting one takes as much memory as a block of each does in the
  // merge.
  const auto balanced = static_cast<std::uint64_t>(std::sqrt(1.0 * tokens_ * size_of(dtype_) * kRunBlock));
  run_bytes_ = std::clamp(balanced, run_bytes_, run_bytes_ + run_bytes_ / 8);
}

std::string_view Shuffler::ids_in_temporary(const Entry& entry, Run& run) {
  const std::size_t size = entry.tokens * size_of(run.dtype);
  if (entry.offset + size > run.block_offset + run.block.size()) {
    run.block_offset = entry.offset;
    run.block.resize(std::min<std::uint64_t>(std::max(size, kRunBlock), run.end - entry.offset));
    temporary_.read_at(entry.offset, run.block);
  }
  return PaddedText(run.block).substr(entry.offset - run.block_offset, size);
}

// Reading the temporary file moves a run's block on, so that happens here, in order.
void Shuffler::take_entry(Run& run, Merged& merged) {
  const Entry& entry = run.entries[run.next_entry++];
  merged.sources.push_back({&run, &entry, merged.bytes.size()});
  if (run.input) {
    merged.bytes.resize(merged.bytes.size() + entry.tokens * size_of(run.dtype));
  } else {
    merged.bytes.append(ids_in_temporary(entry, run));
  }
}

void Shuffler::drain(const Context& context, const Deliver& deliver) {
  finish_run(true);
  ids_ = {};
  entries_ = std::vector<Entry>();

  // Equal keys belong to one document, whose fragments must come in the order of their runs.
  using Head = std::pair<std::uint64_t, std::size_t>;  // key, run
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (std::size_t i = 0; i < runs_.size(); ++i) heads.emplace(runs_[i].entries[0].key, i);

  std::vector<Merged> slots(pipeline_slots(context.pool));
  Pipeline pipeline(context.pool, slots.size());
  // Fetching from all over the input means waiting for memory, which any number of threads may do.
  pipeline.add_parallel([&](std::size_t slot, std::size_t /*worker*/) {
    for (const auto& [run, entry, start] : slots[slot].sources) {
      if (run->input)
        run->input->bytes().copy(&slots[slot].bytes[start], entry->tokens * size_of(run->dtype),
                                 entry->offset);
    }
    return Pipeline::Next::go_on;
  });
  // Ids are widened only now, so that half as many bytes pass from one core's cache to another's.
  Buffer<TokenId> ids;
  pipeline.add_ordered([&](std::size_t slot, std::size_t /*worker*/) {
    std::uint64_t tokens = 0;
    for (const auto& [run, entry, start] : slots[slot].sources) {
      widen_ids(&slots[slot].bytes[start], entry->tokens, run->dtype, ids);
      deliver(ids, entry->document, entry->ends_document);
      tokens += entry->tokens;
    }
    context.progress.advance(tokens);
    return Pipeline::Next::go_on;
  });
  context.progress.start(tokens_, "tokens");
  pipeline.run([&](std::size_t slot) {
    Merged& merged = slots[slot];
    merged.sources.clear();
    merged.bytes.resize(0);
    while (!heads.empty() && merged.bytes.size() + merged.sources.size() * sizeof(Entry) < kMergedBytes) {
      const std::size_t number = heads.top().second;
      heads.pop();
      Run& run = runs_[number];
      take_entry(run, merged);
      if (run.next_entry != run.entries.size()) heads.emplace(run.entries[run.next_entry].key, number);
    }
    return heads.empty() ? Pipeline::Taken::last_item : Pipeline::Taken::item;
  });
  context.progress.finish();
}

}  // namespace tessera
