#include "parts.h"

namespace stoker::python {

void bind_databases(nb::module_& /*module*/) {}

}  // namespace stoker::python
