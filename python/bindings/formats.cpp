#include "parts.h"

namespace stoker::python {

void bind_formats(nb::module_& /*module*/) {}

}  // namespace stoker::python
