// The processes of one MPI job. Rank 0 leads: it joins the parts and writes the outputs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/log.h"

namespace tessera::shards {

// Every rank must call broadcast() and reduce() in the same order. Both throw if another rank has failed.
class Communicator {
 public:
  // Gives the part of a rank. Each is to be asked for once, in order.
  using Fetch = std::function<std::string(std::uint64_t rank)>;

  virtual ~Communicator() = default;

  virtual std::uint64_t rank() const = 0;
  virtual std::uint64_t size() const = 0;
  bool leads() const { return rank() == 0; }

  // The leader's `bytes`, on every rank.
  virtual std::string broadcast(std::string bytes) = 0;

  // The reduction. Once every rank has come with its part, the leader calls `join`; all wait for its end.
  virtual void reduce(std::string part, const std::function<void(const Fetch&)>& join) = 0;

  // Throws if another rank has failed. Any thread may call it, as often as it likes.
  virtual void stop_if_abandoned() = 0;

  // Ends the job on every rank. One of the ranks that failed logs its `error`, unless that is empty.
  [[noreturn]] virtual void abandon(std::string_view error, int exit_code) = 0;
};

// A binary links one of the two definitions in communicators/. That of `tessera` gives null.
std::unique_ptr<Communicator> connect_ranks(Log& log);

}  // namespace tessera::shards
