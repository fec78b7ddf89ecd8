#pragma once

#include "convert/interpreter.h"
#include "stoker/base/sample.h"

/// Python objects in samples, which the core only passes on. Both need the GIL.
namespace stoker::python {

ObjectPointer to_object(nb::handle value, bool holds_geometry);

/// The very object that went in, unless it has been frozen since. Not for an ObjectList.
nb::object from_object(const Object& object);

}  // namespace stoker::python
