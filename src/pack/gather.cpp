#include "pack/gather.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/cgroup.h"
#include "base/pipeline.h"
#include "pack/regroup.h"

namespace tessera::pack {
namespace {

// Some slices of one output, and the batch that they make.
struct alignas(128) Gathered {
  std::span<const Slice> slices;
  bool starts_row = true;
  std::uint64_t bytes = 0;
  TokenBatch batch;
};

// Only a document that goes on in the next of several files lies in two extents.
void load_slice(const Slice& slice, std::span<const Extent> extents, TokenBatch& batch) {
  std::uint64_t address = slice.address;
  for (const std::uint64_t end = address + slice.bytes(); address != end;) {
    const std::string_view bytes = bytes_from(extents, address).substr(0, end - address);
    load_ids(bytes, slice.coding, batch);
    address += bytes.size();
  }
}

void prefetch_slice(const Slice& slice, std::span<const Extent> extents) {
  const char* const bytes = bytes_from(extents, slice.address).data();
  __builtin_prefetch(bytes);
  __builtin_prefetch(bytes + 63);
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
  constexpr std::size_t kSlicesAhead = 16;
  const std::span<const Slice> slices = item.slices;
  TokenBatch& batch = item.batch;
  clear(batch);
  Fragment row{.starts_document = item.starts_row, .has_labels = destination.has_labels()};
  std::string_view kept;
  for (std::size_t i = 0; i < slices.size(); ++i) {
    if (i + kSlicesAhead < slices.size()) prefetch_slice(slices[i + kSlicesAhead], extents);
    const Slice& slice = slices[i];
    if (slice.coding == Coding::fields) {
      kept = bytes_from(extents, slice.address).substr(0, slice.count);
      continue;
    }
    load_slice(slice, extents, batch);
    if (row.has_labels) mark_rest_trained(batch);
    if (destination.fits()) {
      // No trainer is to predict a document from its neighbour.
      if (row.has_labels) *(batch.trained.end() - slice.count) = 0;
      batch.seq_lengths.push_back(slice.count);
      if (slice.ends_row) end_fitted_row(row.ids_begin, destination, batch);
    }
    if (!slice.ends_row && i + 1 != slices.size()) continue;
    row.ids_end = batch.ids.size();
    row.ends_document = slice.ends_row;
    batch.fragments.push_back(row);
    if (destination.keeps_fields()) batch.kept.push_back(kept);
    row.ids_begin = row.ids_end;
    row.starts_document = true;
  }
}

// Moves `next` past a batch's worth of slices.
void take_slices(const Plan& plan, std::size_t& next, std::size_t end, const Destinations& destinations,
                 Gathered& item) {
  constexpr std::uint64_t kBatchTokens = 32 << 10;
  const std::size_t begin = next;
  const bool side = plan[begin].is_held_out;
  const std::optional<Destination::Padding>& padding = destinations[side].padding();
  std::uint64_t weight = 0;
  item.bytes = 0;
  while (next != end && plan[next].is_held_out == side) {
    const Slice& slice = plan[next++];
    item.bytes += slice.bytes();
    weight += !padding ? slice.count + 4 : slice.ends_row ? padding->row_length : 0;
    if (weight >= kBatchTokens && slice.may_end_batch) break;
  }
  item.slices = {&plan[begin], next - begin};
  item.starts_row = begin == 0 || plan[begin - 1].ends_row;
}

void write_window(const Plan& plan, const Window& window, std::span<const Extent> extents,
                  Destinations& destinations, std::span<Gathered> items, const Context& context) {
  Pipeline pipeline(context.pool, items.size());
  const auto step = [&](auto work) {
    return [&items, &destinations, work](std::size_t slot, std::size_t /*worker*/) {
      work(items[slot], destinations[items[slot].slices[0].is_held_out], slot);
      return Pipeline::Next::go_on;
    };
  };
  pipeline.add_parallel(
      step([&](Gathered& item, Destination& to, std::size_t) { fill_batch(item, extents, to); }));
  pipeline.add_ordered(step([](Gathered& item, Destination& to, std::size_t) { to.arrange(item.batch); }));
  pipeline.add_parallel(
      step([](Gathered& item, Destination& to, std::size_t slot) { to.render(item.batch, slot); }));
  pipeline.add_ordered(step([&](Gathered& item, Destination& to, std::size_t slot) {
    to.write(item.batch, slot);
    context.progress.advance(item.bytes);
  }));
  std::size_t next = window.begin;
  pipeline.run([&](std::size_t slot) {
    take_slices(plan, next, window.end, destinations, items[slot]);
    return next == window.end ? Pipeline::Taken::last_item : Pipeline::Taken::item;
  });
}

}  // namespace

void gather(std::unique_ptr<ByteStore> store, Plan& plan, Destinations& destinations,
            const MemoryBudget& memory, const std::string& output, const Context& context) {
  if (plan.empty()) return;
  std::uint64_t total = 0;
  for (const Slice& slice : plan) total += slice.bytes();
  std::vector<Gathered> items(pipeline_slots(context.pool));
  if (const auto extents = store->map(memory.cache_bytes.value_or(available_memory() / 3))) {
    context.progress.start(total, "B");
    write_window(plan, {.end = plan.size()}, *extents, destinations, items, context);
  } else {
    TemporaryFile file(output);
    const std::vector<Window> windows = regroup(*store, plan, memory.run_bytes, file, context.progress);
    store.reset();
    context.progress.start(total, "B");
    Buffer<char> bytes;
    for (const Window& window : windows) {
      bytes.resize(window.bytes);
      if (!bytes.empty()) file.read_at(window.address, bytes);
      const Extent extent{window.address, PaddedText(bytes)};
      write_window(plan, window, {&extent, 1}, destinations, items, context);
    }
  }
  context.progress.finish();
}

}  // namespace tessera::pack
