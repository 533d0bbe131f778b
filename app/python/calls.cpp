#include "calls.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "base/error.h"

namespace tessera::python {
namespace {

// With each setting as a keyword: window, bos_id=N, precision="f32".
nb::object message_of(std::string_view text) {
  const std::string spelled =
      with_settings_spelled(text, [](const std::string& name, std::string_view value) {
        if (value.empty()) return name;
        if (name == "special") return std::string("special={TEXT: ID}");
        const bool is_word = value[0] >= 'a' && value[0] <= 'z';
        return is_word ? fmt::format("{}=\"{}\"", name, value) : fmt::format("{}={}", name, value);
      });
  return nb::steal(PyUnicode_DecodeUTF8(spelled.data(), std::ssize(spelled), "backslashreplace"));
}

class SignalChecker final : public Progress {
 public:
  // Python runs handlers on the main thread alone. Checks are spaced, as each may have to wait for the GIL.
  void advance(std::uint64_t /*amount*/) override {
    thread_local std::chrono::steady_clock::time_point next_check;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_check) return;
    next_check = now + std::chrono::milliseconds(50);
    if (syscall(SYS_gettid) != getpid()) return;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
};

}  // namespace

void bind_error(nb::module_& module) {
  PyObject* const type = PyErr_NewExceptionWithDoc(
      "tessera.Error", "Any failure. Its message is one line: the place, the cause and the next step.",
      nullptr, nullptr);
  module.attr("Error") = nb::handle(type);
  const auto translate = [](const std::exception_ptr& thrown, void* as) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::runtime_error& error) {  // An Error, or one from the file system or a library.
      PyErr_SetObject(static_cast<PyObject*>(as), message_of(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, type);
}

void Warnings::write(Level level, std::string_view message) {
  if (level < Level::warning) return;
  const std::lock_guard lock(mutex_);
  messages_.emplace_back(message);
  has_any_ = true;
}

void Warnings::issue() {
  if (!has_any_) return;
  std::vector<std::string> messages;
  {
    const std::lock_guard lock(mutex_);
    messages.swap(messages_);
    has_any_ = false;
  }
  constexpr int kUsersFrame = 2;  // The first is that of the package's own function.
  for (const std::string& message : messages) {
    if (PyErr_WarnFormat(PyExc_UserWarning, kUsersFrame, "%S", message_of(message).ptr()) != 0)
      throw nb::python_error();
  }
}

Progress& signal_checker() {
  static SignalChecker checker;
  return checker;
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
