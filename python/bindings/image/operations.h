#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/variant.h>

#include "convert/choices.h"
#include "parts.h"
#include "stoker/image/operations.h"

/// What the bindings of image operations share.
namespace stoker::python {

using Pair = std::array<double, 2>;
using Text = const std::string&;

/// For a default value, which should not show as a list.
inline nb::object as_tuple(const Pair& pair) { return nb::make_tuple(pair[0], pair[1]); }

/// Binds a class whose constructor, in Python, is `make`. It is pickled as its arguments.
template <typename T, typename... Parameters, typename... Extras>
void bind_operation(nb::module_& module, const char* name, const char* help,
                    T (*make)(Parameters...), const Extras&... extras) {
  const auto construct = [make](nb::pointer_and_handle<T> self, Parameters... values) {
    new (self.p) T(make(values...));
    nb::setattr(self.h, "_arguments", nb::make_tuple(values...));
  };
  nb::class_<T, Operation>(module, name, help, nb::is_final(), nb::dynamic_attr())
      .def("__init__", construct, extras...)
      .def("__getstate__", [](nb::handle self) { return nb::getattr(self, "_arguments"); })
      .def("__setstate__", [construct](nb::pointer_and_handle<T> self, nb::handle state) {
        [&]<std::size_t... index>(std::index_sequence<index...> /*all*/) {
          construct(self, nb::cast<std::remove_cvref_t<Parameters>>(state[index])...);
        }
        (std::index_sequence_for<Parameters...>());
      });
}

}  // namespace stoker::python
