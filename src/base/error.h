// Throwing errors, and adding the place to them on their way to the one exit in app/.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string_view>
#include <utility>

#include "base/escape.h"
#include "base/setting.h"
#include "tessera/error.h"

namespace tessera {

// The command line is wrong, as opposed to the data.
class UsageError : public Error {
 public:
  using Error::Error;
};

// A path leads nowhere. Python has an exception of its own for that.
class MissingFile : public Error {
 public:
  using Error::Error;
};

// The reader of our output has gone. Not an Error: the run ends quietly.
class ClosedPipe : public std::exception {};

// Messages read "place: cause; next step". They are escaped here, since what() would end at a quoted NUL.
template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(escaped(fmt::format(format, std::forward<Args>(args)...)));
}

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  fail<UsageError, Args...>(format, std::forward<Args>(args)...);
}

// Reports errno, as in "out.bin: cannot write: No space left on device; free some space or write elsewhere".
[[noreturn]] void fail_errno(std::string_view path, std::string_view action);

// Runs `work`, and puts "place: " before the message of any Error that it throws.
template <class Work>
decltype(auto) with_place(std::string_view place, Work&& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    fail_usage("{}: {}", place, error.what());
  } catch (const MissingFile& error) {
    fail<MissingFile>("{}: {}", place, error.what());
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

// Runs `work` on the value of a setting(), so that any Error blames that option and not the data.
template <class Work>
decltype(auto) from_option(std::string_view option, Work&& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail_usage("{}: {}", option, error.what());
  }
}

}  // namespace tessera
