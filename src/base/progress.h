// How a job tells whoever is watching how far it has come. By itself it shows nothing.
#pragma once

#include <cstdint>
#include <string_view>

namespace tessera {

class Progress {
 public:
  virtual ~Progress() = default;

  // `unit` is "B" or a plural such as "tokens". A total of 0 is unknown.
  virtual void start(std::uint64_t /*total*/, std::string_view /*unit*/) {}

  // Any thread may call these two. advance() may throw, to stop the job.
  virtual void advance(std::uint64_t /*amount*/) {}
  virtual void set_note(std::string_view /*note*/) {}

  // Takes the display away, before results are printed.
  virtual void finish() {}
};

}  // namespace tessera
