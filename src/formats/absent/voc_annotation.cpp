#include "formats/layouts/voc_annotation.h"

#include "stoker/base/error.h"

namespace stoker {

VocAnnotation parse_voc_annotation(const std::string& /*xml*/) {
  throw DataError("Pascal VOC's XML needs a Stoker that is built with STOKER_WITH_FORMATS");
}

}  // namespace stoker
