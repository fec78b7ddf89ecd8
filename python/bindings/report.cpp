#include "parts.h"

namespace stoker::python {

void bind_report(nb::module_& /*module*/) {}

}  // namespace stoker::python
