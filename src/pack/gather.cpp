#include "pack/gather.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/cgroup.h"
#include "base/pipeline.h"
#include "pack/regroup.h"

namespace tessera::pack {
namespace {

// Some slices of one output, and the batch that they make.
struct alignas(128) Gathered {
  Slices slices;
  bool starts_row = true;
  std::uint64_t documents = 0;
  std::uint64_t size = 0;  // of the slices' bytes
  Buffer<char> bytes;
  TokenBatch batch;
};

// Short slices take as long as their memory does to arrive. The less else this loop does, the more of them
// the CPU waits for at once.
void fetch(std::span<const Slice> slices, std::span<const Extent> extents, std::uint64_t size,
           Buffer<char>& bytes) {
  constexpr std::size_t kAhead = 16;
  constexpr std::size_t kShort = 64;  // both ends of a copy are padded
  bytes.resize(size);
  char* out = bytes.data();
  for (std::size_t i = 0; i < slices.size(); ++i) {
    if (i + kAhead < slices.size()) {
      const char* const ahead = bytes_from(extents, slices[i + kAhead].address).data();
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + kShort - 1);
    }
    // Only a document that goes on in the next of several files lies in more than one extent.
    const std::uint64_t end = slices[i].address + slices[i].bytes();
    for (std::uint64_t address = slices[i].address; address != end;) {
      const std::string_view from = bytes_from(extents, address);
      const std::size_t count = std::min(from.size(), end - address);
      count <= kShort ? std::memcpy(out, from.data(), kShort) : std::memcpy(out, from.data(), count);
      out += count;
      address += count;
    }
  }
}

void end_fitted_row(std::size_t row_begin, const Destination& destination, TokenBatch& batch) {
  batch.seq_lengths_ends.push_back(batch.seq_lengths.size());
  const std::optional<Destination::Padding>& padding = destination.padding();
  if (!padding) return;
  const std::size_t count = row_begin + padding->row_length - batch.ids.size();
  batch.ids.set_end(std::fill_n(batch.ids.room(count), count, padding->id));
  if (destination.has_labels()) batch.trained.set_end(std::fill_n(batch.trained.room(count), count, 0));
}

void fill_batch(Gathered& item, std::span<const Extent> extents, const Destination& destination) {
  const std::span<const Slice> slices = item.slices;
  fetch(slices, extents, item.size, item.bytes);
  const char* next = item.bytes.data();
  TokenBatch& batch = item.batch;
  batch.clear();
  const bool fits = destination.fits();
  const bool keeps_fields = destination.keeps_fields();
  const bool has_labels = destination.has_labels();
  std::size_t row_begin = 0;
  std::string_view kept;
  for (const Slice& slice : slices) {
    const std::string_view bytes(std::exchange(next, next + slice.bytes()), slice.bytes());
    if (slice.coding == Coding::fields) {
      kept = bytes;
      continue;
    }
    load_ids(bytes, slice.coding, batch);
    if (has_labels) batch.mark_trained();
    if (fits) {
      // No trainer is to predict a document from its neighbour.
      if (has_labels) *(batch.trained.end() - slice.count) = 0;
      batch.seq_lengths.push_back(slice.count);
      if (slice.ends_row) end_fitted_row(row_begin, destination, batch);
    }
    if (!slice.ends_row && &slice != &slices.back()) continue;
    batch.fragments.push_back({.ids_begin = std::exchange(row_begin, batch.ids.size()),
                               .ids_end = batch.ids.size(),
                               .ends_document = slice.ends_row,
                               .has_labels = has_labels});
    if (keeps_fields) batch.kept.push_back(kept);
  }
  batch.fragments[0].starts_document = item.starts_row;
  item.documents = fits ? slices.size() : batch.fragments.size() - !slices.back().ends_row;
}

// Moves a batch's worth of `slices` to the item.
void take_slices(std::span<const Slice>& slices, const Destinations& destinations, Gathered& item) {
  constexpr std::uint64_t kBatchTokens = 48 << 10;
  const bool side = slices[0].is_held_out;
  const std::optional<Destination::Padding> padding = destinations[side].padding();
  std::size_t count = 0;
  std::uint64_t size = 0;
  for (std::uint64_t weight = 0; count != slices.size() && slices[count].is_held_out == side;) {
    const Slice& slice = slices[count++];
    size += slice.bytes();
    weight += !padding ? slice.count + 4 : slice.ends_row ? padding->row_length : 0;
    if (weight >= kBatchTokens && slice.may_end_batch) break;
  }
  item.size = size;
  item.slices.clear();
  item.slices.append(slices.first(count));
  slices = slices.subspan(count);
}

class Gatherer {
 public:
  Gatherer(Destinations& destinations, const Context& context)
      : destinations_(destinations), context_(context), items_(pipeline_slots(context.pool)) {}

  // Writes the slices that `next` returns, until it has none.
  void write(const std::function<std::span<const Slice>()>& next, std::span<const Extent> extents) {
    Pipeline pipeline(context_.pool, items_.size());
    const auto step = [this](auto work) {
      return [this, work](std::size_t slot, std::size_t /*worker*/) {
        work(items_[slot], destinations_[items_[slot].slices[0].is_held_out], slot);
        return Pipeline::Next::go_on;
      };
    };
    pipeline.add_parallel(
        step([&](Gathered& item, Destination& to, std::size_t) { fill_batch(item, extents, to); }));
    pipeline.add_ordered(step([](Gathered& item, Destination& to, std::size_t) { to.arrange(item.batch); }));
    pipeline.add_parallel(
        step([](Gathered& item, Destination& to, std::size_t slot) { to.render(item.batch, slot); }));
    pipeline.add_ordered(step([this](Gathered& item, Destination& to, std::size_t slot) {
      to.write(item.batch, slot);
      context_.progress.advance(item.documents);
    }));
    std::span<const Slice> slices = next();
    pipeline.run([&](std::size_t slot) {
      if (slices.empty()) return Pipeline::Taken::nothing;
      Gathered& item = items_[slot];
      take_slices(slices, destinations_, item);
      item.starts_row = std::exchange(is_between_rows_, item.slices.end()[-1].ends_row);
      if (slices.empty()) slices = next();
      return slices.empty() ? Pipeline::Taken::last_item : Pipeline::Taken::item;
    });
  }

 private:
  Destinations& destinations_;
  const Context& context_;
  std::vector<Gathered> items_;
  bool is_between_rows_ = true;
};

}  // namespace

void gather(ByteStore& store, const Plan& plan, Destinations& destinations, const MemoryBudget& memory,
            const std::string& output, const Context& context) {
  Gatherer gatherer(destinations, context);
  Slices slices;
  if (const auto extents = store.map(memory.cache_bytes.value_or(available_memory() / 3))) {
    context.progress.start(plan.documents, "documents");
    const auto next_part = [&] {
      slices.clear();
      plan.next(slices);
      return std::span(slices);
    };
    gatherer.write(next_part, *extents);
  } else {
    slices.room(plan.documents + plan.documents / 8);
    while (plan.next(slices)) continue;
    TemporaryFile file(output);
    const std::vector<Window> windows = regroup(store, slices, memory.run_bytes, file, context.progress);
    store.release();
    context.progress.start(plan.documents, "documents");
    Buffer<char> bytes;
    for (const Window& window : windows) {
      bytes.resize(window.bytes);
      if (!bytes.empty()) file.read_at(window.address, bytes);
      const Extent extent{window.address, PaddedText(bytes)};
      std::span<const Slice> own(&slices[window.begin], window.end - window.begin);
      gatherer.write([&] { return std::exchange(own, {}); }, {&extent, 1});
    }
  }
  context.progress.finish();
}

}  // namespace tessera::pack
