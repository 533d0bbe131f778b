#include "calls.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/escape.h"
#include "keywords.h"

namespace tessera::python {
namespace {

nb::object message_of(std::string_view text) {
  const std::string spelled = app::with_keywords(text);
  return nb::steal(PyUnicode_DecodeUTF8(spelled.data(), std::ssize(spelled), "backslashreplace"));
}

nb::object from_display_module(const char* name) {
  return nb::module_::import_("tessera._display").attr(name);
}

// Unwinds the threads of a call whose caller has an exception already. It is no Error, so nothing handles it.
class Stopped : public std::exception {};

thread_local Watcher* innermost_watcher = nullptr;

class Forwarder final : public Progress {
 public:
  void start(std::uint64_t total, std::string_view unit) override { target().start(total, unit); }
  void advance(std::uint64_t amount) override { target().advance(amount); }
  void set_note(std::string_view note) override { target().set_note(note); }
  void finish() override { target().finish(); }

 private:
  Progress& target() { return innermost_watcher != nullptr ? *innermost_watcher : silent_; }

  Progress silent_;
};

}  // namespace

void bind_error(nb::module_& module) {
  static PyObject* const any = PyErr_NewExceptionWithDoc(
      "tessera.Error", "Any failure. Its message is one line: the place, the cause and the next step.",
      nullptr, nullptr);
  static PyObject* const of_usage =
      PyErr_NewExceptionWithDoc("tessera.UsageError", "An option is wrong, as opposed to the data.",
                                nb::make_tuple(nb::handle(any), nb::handle(PyExc_ValueError)).ptr(), nullptr);
  static PyObject* const of_missing_file = PyErr_NewExceptionWithDoc(
      "tessera.MissingFileError", "A path or a model's name leads nowhere.",
      nb::make_tuple(nb::handle(any), nb::handle(PyExc_FileNotFoundError)).ptr(), nullptr);
  module.attr("Error") = nb::handle(any);
  module.attr("MissingFileError") = nb::handle(of_missing_file);
  module.attr("UsageError") = nb::handle(of_usage);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ClosedPipe&) {
      PyErr_SetString(PyExc_BrokenPipeError, "the reader of the output has gone");
    } catch (const UsageError& error) {
      PyErr_SetObject(of_usage, message_of(error.what()).ptr());
    } catch (const MissingFile& error) {
      PyErr_SetObject(of_missing_file, message_of(error.what()).ptr());
    } catch (const std::runtime_error& error) {  // An Error, or one from the file system or a library.
      PyErr_SetObject(any, message_of(error.what()).ptr());
    }
  });
}

void Warnings::write(Level level, std::string_view message) {
  if (level < least_shown) return;
  const std::lock_guard lock(mutex_);
  messages_.emplace_back(level, escaped(message));
  has_any_ = true;
}

void Warnings::issue() {
  if (!has_any_) return;
  std::vector<std::pair<Level, std::string>> messages;
  {
    const std::lock_guard lock(mutex_);
    messages.swap(messages_);
    has_any_ = false;
  }
  for (const auto& [level, message] : messages)
    from_display_module(level < Level::warning ? "inform" : "warn")(message_of(message));
}

Watcher::Watcher(Warnings& warnings, bool shows_bar)
    : ProgressBar([this](std::string_view line) {
        const std::lock_guard lock(line_mutex_);
        new_line_ = line;
      }),
      warnings_(warnings),
      shows_bar_(shows_bar),
      outer_(std::exchange(innermost_watcher, this)) {
  next_return_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
}

Watcher::~Watcher() {
  finish();
  innermost_watcher = outer_;
  if (display_.is_valid() && !nb::steal(PyObject_CallFunction(display_.ptr(), "s", "")).is_valid())
    PyErr_WriteUnraisable(display_.ptr());
}

Progress& Watcher::of_each_thread() {
  static Forwarder forwarder;
  return forwarder;
}

void Watcher::advance(std::uint64_t amount) {
  if (is_stopped_) throw Stopped();
  ProgressBar::advance(amount);
  if (std::this_thread::get_id() != caller_) return;
  // The returns are spaced, as each may have to wait for the GIL.
  const auto now = std::chrono::steady_clock::now();
  if (now < next_return_) return;
  next_return_ = now + std::chrono::milliseconds(50);
  // Python runs signal handlers, and a notebook its cells, on the main thread alone.
  if (syscall(SYS_gettid) != getpid()) return;
  try {
    return_to_python();
  } catch (const nb::python_error&) {
    is_stopped_ = true;
    throw;
  }
}

void Watcher::return_to_python() {
  std::optional<std::string> line;
  {
    const std::lock_guard lock(line_mutex_);
    line.swap(new_line_);
  }
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  warnings_.issue();
  if (!line || !shows_bar_) return;
  if (!display_.is_valid()) display_ = from_display_module("ProgressLine")();
  display_(message_of(*line));
}

// While Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which would abort
// the process here. That thread sleeps instead, as it does from Python 3.14 on.
ReleasedGil::~ReleasedGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    while (true) pause();
  }
}

nb::dict dict_of(const views::SummaryFields& fields) {
  nb::dict dict;
  for (const views::SummaryField& field : fields) {
    dict[nb::str(field.name.data(), field.name.size())] =
        std::visit([](const auto& value) { return nb::cast(value); }, field.value);
  }
  return dict;
}

}  // namespace tessera::python
