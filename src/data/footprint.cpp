#include "data/footprint.h"

#include "base/values/objects.h"

namespace stoker {

std::int64_t bytes_in(const Sample& sample) {
  auto bytes = static_cast<std::int64_t>(sizeof(Sample) + sample.origin().size());
  for (const Field& field : sample.fields()) {
    bytes += bytes_in(field);
  }
  return bytes;
}

}  // namespace stoker
