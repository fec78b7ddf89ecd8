#pragma once

#include <nanobind/nanobind.h>

#include <memory>

/// How the core's threads live with the interpreter's lock, its signals and its exit.
///
/// One rule keeps them from deadlock: whoever holds the GIL waits for nothing else.
namespace stoker::python {

namespace nb = nanobind;

/// Makes the interpreter the core's Host.
void become_host();

/// Stops other threads from entering Python, and gives those that are inside a moment to leave.
void prepare_for_exit();
bool is_exiting();

/// Holds the GIL, on any thread. Throws Interrupted if the interpreter is exiting.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

/// Lets go of the GIL. Unlike nanobind's, it is safe on a daemon thread at exit.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

using ReleasesGil = nb::call_guard<WithoutGil>;

template <typename Action>
auto without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

/// Whether this is the thread that Python delivers signals to.
bool is_main_thread();

nb::object call_with(nb::handle function, nb::handle arguments);

/// Calls a function in a way that is safe if the interpreter exits meanwhile.
template <typename... Arguments>
nb::object call(nb::handle function, Arguments&&... arguments) {
  return call_with(function, nb::make_tuple(std::forward<Arguments>(arguments)...));
}

/// A reference that may be copied and dropped on any thread, without the GIL.
std::shared_ptr<void> share(nb::object object);
inline nb::object shared_object(const std::shared_ptr<void>& shared) {
  return nb::borrow(static_cast<PyObject*>(shared.get()));
}

/// Refers to an object that the Python side of a flow or Trainer owns. The garbage collector cannot
/// see into the core, so a strong reference from there would make any cycle, such as that of
/// `self.flow = flow.map(self.augment)`, last forever.
class WeakObject {
 public:
  explicit WeakObject(nb::handle object) : reference_(share(nb::weakref(object))) {}

  /// These need the GIL, and throw Interrupted if the object is gone.
  nb::object get() const;
  template <typename... Arguments>
  nb::object call_method(const char* name, Arguments&&... arguments) const {
    return call(nb::getattr(get(), name), std::forward<Arguments>(arguments)...);
  }

 private:
  std::shared_ptr<void> reference_;
};

/// What the core needs from Python, by name. `stoker._core_helpers` hands it all down on import.
void set_helpers(const nb::dict& given);
nb::object helper(const char* name);

}  // namespace stoker::python
