#include "streams/byte_stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace tessera {
namespace {

// Enough to recognise a file by, and little to copy twice.
constexpr std::size_t kHeadBytes = 4096;

}  // namespace

bool ByteStream::fill(std::size_t most) {
  if (ended_) return false;
  if (used_ != 0) {
    std::memmove(buffer_.data(), buffer_.data() + used_, buffer_.size() - used_);
    buffer_.resize(buffer_.size() - std::exchange(used_, 0));
  }
  const std::size_t count = produce({buffer_.room(most), most});
  buffer_.resize(buffer_.size() + count);
  ended_ = count == 0;
  return !ended_;
}

std::string_view ByteStream::peek(std::size_t count) {
  while (buffered().size() < count && fill(kHeadBytes)) continue;
  return buffered();
}

bool ByteStream::starts_with(std::string_view prefix) {
  while (buffered().size() < prefix.size() && prefix.starts_with(buffered()) && fill(kHeadBytes)) continue;
  return buffered().starts_with(prefix);
}

std::size_t ByteStream::read_some(std::span<char> into) {
  if (!buffered().empty()) {
    const std::size_t count = buffered().copy(into.data(), into.size());
    skip(count);
    return count;
  }
  const std::size_t count = ended_ ? 0 : produce(into);
  ended_ = count == 0;
  return count;
}

std::uint64_t ByteStream::discard(std::uint64_t count) {
  std::uint64_t left = count;
  do {
    const std::size_t at_hand = std::min<std::uint64_t>(left, buffered().size());
    skip(at_hand);
    left -= at_hand;
    left -= seek_ahead(left);
  } while (left != 0 && fill());
  return count - left;
}

FileStream::FileStream(std::shared_ptr<InputFile> file, const ReadWatchers& watchers, std::uint64_t begin,
                       std::optional<std::uint64_t> end)
    : ByteStream(file->name()), file_(std::move(file)), watchers_(watchers), position_(begin) {
  if (const std::optional<std::uint64_t> size = file_->size()) {
    end_ = std::max(begin, end.value_or(*size));
    return;
  }
  is_pipe_ = lseek(file_->descriptor(), 0, SEEK_CUR) < 0;
  // With the usual 64 KiB, the writer and we would take turns instead of running side by side.
  if (is_pipe_) fcntl(file_->descriptor(), F_SETPIPE_SZ, 1 << 20);
}

bool FileStream::stalls(Deadline deadline) {
  if (!is_pipe_) return false;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd pipe{file_->descriptor(), POLLIN, 0};
  return poll(&pipe, 1, std::max(0, static_cast<int>(left.count()))) == 0;
}

std::size_t FileStream::produce(std::span<char> into) {
  std::size_t count = 0;
  if (end_) {
    count = std::min<std::uint64_t>(into.size(), *end_ - position_);
    file_->read_at(position_, into.first(count));
    position_ += count;
  } else {
    while (watchers_.cancelled != nullptr && stalls(patience_deadline())) {
      if (*watchers_.cancelled) fail("{}: reading was cancelled", name());
      if (watchers_.progress != nullptr) watchers_.progress->advance(0);  // which may stop the run
    }
    count = file_->read_some(into);
  }
  if (watchers_.progress != nullptr) watchers_.progress->advance(count);
  return count;
}

std::uint64_t FileStream::seek_ahead(std::uint64_t count) {
  count = end_ ? std::min(count, *end_ - position_) : 0;
  position_ += count;
  return count;
}

std::size_t MemoryStream::produce(std::span<char> into) {
  const std::size_t count = rest_.copy(into.data(), into.size());
  rest_.remove_prefix(count);
  return count;
}

}  // namespace tessera
