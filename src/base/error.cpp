#include "stoker/base/error.h"

namespace stoker {

void Error::add_place(std::string_view place) {
  const std::string prefix = concat(place, ": ");
  if (!place.empty() && !std::string_view(what()).starts_with(prefix)) {
    std::runtime_error::operator=(std::runtime_error(prefix + what()));
  }
}

}  // namespace stoker
