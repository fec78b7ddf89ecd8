#include "formats/layouts/yolo_description.h"

#include "stoker/base/error.h"

namespace stoker {

YoloDescription parse_yolo_description(const std::string& /*yaml*/) {
  throw DataError("YOLO's YAML needs a Stoker that is built with STOKER_WITH_FORMATS");
}

}  // namespace stoker
