#pragma once

#include "convert/interpreter.h"
#include "stoker/base/sample.h"

/// Python objects in samples, which the core only passes on.
namespace stoker::python {

/// Needs the GIL.
ObjectPointer to_object(nb::handle value, bool holds_geometry);

/// The very object that went in, unless it has been frozen since. Not for an ObjectList. Needs the
/// GIL.
nb::object from_object(const Object& object);

/// A hash of the data in it, which is the same on any machine. Not for an ObjectList.
std::string fingerprint_of(const Object& object);

}  // namespace stoker::python
