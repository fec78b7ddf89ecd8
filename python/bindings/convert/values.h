#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "convert/interpreter.h"
#include "stoker/base/sample.h"
#include "stoker/data/stage.h"
#include "stoker/train/safetensors.h"

/// Text, samples and named arrays to and from Python. All of it needs the GIL.
namespace stoker::python {

/// Bytes that are not UTF-8, which file names can hold, are escaped as in `os.fsdecode`.
nb::str to_str(std::string_view text);
std::string from_str(nb::handle text);
nb::bytes to_bytes(std::string_view bytes);
/// Borrows from a `bytes` object.
std::string_view contents_of(nb::handle bytes);

using StrList = nb::typed<nb::list, nb::str>;
StrList to_strs(const std::vector<std::string>& texts);
std::vector<std::string> from_strs(nb::handle texts);

/// What Python holds as `stoker.image.Encoded`.
struct EncodedImage {
  std::shared_ptr<const Encoded> file;
};

/// A dict of the fields, or the object of a ReadyBatch.
nb::object to_python(const Sample& sample);

/// The same with another library's tensors, which `from_dlpack` makes of the plain arrays without a
/// detour through NumPy. If there are other values, the result goes through `convert_rest`.
nb::object to_tensors(Sample sample, nb::handle from_dlpack, nb::handle convert_rest);

/// Copies the result of `stoker._base.values.flatten`. A field without a declared kind keeps the
/// kind and the memory layout that it has in `earlier`.
Sample to_sample(nb::handle flattened, Context& context, const Sample& earlier = {});

/// The same, but sharing the arrays.
Batch to_columns(nb::handle flattened);

using ArrayDict = nb::typed<nb::dict, nb::str, nb::any>;
ArrayDict to_python(const NamedArrays& arrays);
/// Shares the arrays of a dict.
NamedArrays to_named_arrays(nb::handle arrays);

}  // namespace stoker::python
