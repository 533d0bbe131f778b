#include "shards/part_file.h"

#include <utility>

#include "base/input_file.h"
#include "base/output_path.h"

namespace tessera::shards {
namespace {

constexpr std::string_view kMagic = "TESSPART";
constexpr std::string_view kEndMark = "PARTENDS";
constexpr std::uint64_t kPartVersion = 4;
constexpr std::size_t kStartSize = kMagic.size() + sizeof kPartVersion;
constexpr std::size_t kEndSize = sizeof(std::uint64_t) + kEndMark.size();

// The migration from older parts. Each version has only added fields, at the ends of heads and records, and
// in an older part all of them are empty, false or 0. So each row says how many zero bytes those take.
struct AddedFields {
  std::string_view command;
  std::uint64_t version;
  std::size_t to_head, to_record;
};

constexpr std::size_t kWord = 8;  // a number, or an empty string or list
constexpr AddedFields kAddedFields[] = {
    {"count", 2, 0, kWord},              // rows
    {"count", 3, 0, kWord + 1},          // trained tokens, and whether there are labels
    {"score", 2, kWord + 1, 6 * kWord},  // special tokens, input ids, a baseline
    {"score", 3, 0, kWord},              // where documents start
    {"eval", 2, 3 * kWord, 6 * kWord},   // the window, special tokens, origins, a baseline
    {"eval", 3, 0, 2 * kWord},           // trained tokens, and what the baseline got right
    {"eval", 4, 5 * kWord + 1, kWord},   // the model's size, further models, and its parts
};

std::uint64_t version_of(std::string_view bytes) {
  return unpack<std::uint64_t>(bytes.substr(kMagic.size(), sizeof kPartVersion));
}

// The checksums depend on the version, so that damage cannot turn one version into another.
std::uint64_t first_seed(std::uint64_t version) { return version - 1; }

std::string_view records_of(std::string_view bytes) {
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    fail("neither a partial result nor a token file with a manifest; name what a finished shard wrote");
  }
  if (bytes.size() >= kStartSize && (version_of(bytes) == 0 || version_of(bytes) > kPartVersion)) {
    fail("the part has format version {}, and we read 1 to {}; merge with the release that wrote it",
         version_of(bytes), kPartVersion);
  }
  if (bytes.size() < kStartSize + kEndSize || !bytes.ends_with(kEndMark)) {
    fail("the part is truncated; copy it again, or run its shard again");
  }
  return bytes.substr(kStartSize, bytes.size() - kStartSize - kEndSize);
}

}  // namespace

bool is_part_file(std::string_view bytes) { return bytes.starts_with(kMagic); }

PartWriter::PartWriter(ByteSink sink, const PartLabel& label, std::string_view head)
    : sink_(std::move(sink)),
      unwritten_(std::string(kMagic) + pack(kPartVersion)),
      checksum_(first_seed(kPartVersion)) {
  add(pack(label));
  add(head);
}

// Each checksum is seeded with the last, so that records cannot be lost or change places unseen.
void PartWriter::add(std::string_view record) {
  constexpr std::size_t kBlock = 256 << 10;
  checksum_ = stable_hash(record, checksum_);
  unwritten_.append(pack(std::uint64_t{record.size()})).append(record).append(pack(checksum_));
  if (unwritten_.size() < kBlock) return;
  sink_(unwritten_);
  unwritten_.clear();
}

void PartWriter::finish() { sink_(unwritten_.append(pack(checksum_)).append(kEndMark)); }

PartReader::PartReader(std::string_view bytes)
    : records_(records_of(bytes)),
      checksum_(first_seed(version_of(bytes))),
      last_checksum_(Unpacker(bytes.substr(bytes.size() - kEndSize)).next<std::uint64_t>()) {
  label_ = unpack<PartLabel>(take_record());
  require_sound(label_.cell.is_valid());
  head_ = take_record();
  for (const AddedFields& added : kAddedFields) {
    if (added.command != label_.command || added.version <= version_of(bytes)) continue;
    head_.append(added.to_head, '\0');
    added_to_records_.append(added.to_record, '\0');
  }
}

std::string_view PartReader::take_record() {
  const std::string_view record = records_.take(records_.next<std::uint64_t>());
  checksum_ = stable_hash(record, checksum_);
  require_sound(records_.next<std::uint64_t>() == checksum_);
  return record;
}

std::optional<std::string_view> PartReader::next() {
  if (records_.at_end()) {
    require_sound(checksum_ == last_checksum_);
    return std::nullopt;
  }
  if (added_to_records_.empty()) return take_record();
  return migrated_.assign(take_record()).append(added_to_records_);
}

bool has_finished_part(const std::string& path, const PartLabel& wanted, Log& log) {
  if (!is_plain_file(path)) return false;
  try {
    const MappedFile file(path);
    PartReader reader(file.bytes());
    if (!is_up_to_date(reader.label(), wanted)) return false;
    while (reader.next()) continue;
    log.info("{}: already done", path);
    return true;
  } catch (const Error& error) {
    log.debug("{}: {}", path, error.what());
    return false;
  }
}

}  // namespace tessera::shards
