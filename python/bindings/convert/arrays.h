#pragma once

#include <string_view>

#include "convert/interpreter.h"
#include "stoker/data/stage.h"

/// Arrays to and from NumPy, and to DLPack. All of it needs the GIL.
namespace stoker::python {

/// A writable NumPy array that shares the memory, and keeps it alive.
nb::object to_numpy(const Array& array);

/// A DLPack capsule, from which one tensor can be made that shares the memory and keeps it alive.
nb::object to_dlpack(Array array);

/// Copies a NumPy array into memory that `context` gives for `field`. The layout is row-major if
/// the array has too few axes for `layout`.
Array copy_of(nb::handle array, Context& context, std::string_view field, Layout layout);

/// A row-major array that shares a NumPy array's memory if it can, and is otherwise a copy. It may
/// be read-only.
Array view_of(nb::handle array);

}  // namespace stoker::python
