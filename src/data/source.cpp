#include "stoker/data/source.h"

#include "stoker/base/error.h"

namespace stoker {

std::string Source::place(std::int64_t index) const { return concat("sample ", index); }

}  // namespace stoker
