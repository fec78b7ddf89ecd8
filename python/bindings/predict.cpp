#include "parts.h"

namespace stoker::python {

void bind_predict(nb::module_& /*module*/) {}

}  // namespace stoker::python
