#include "formats/records/item.h"
#include "stoker/base/error.h"

namespace stoker {

Item parse_msgpack(Bytes /*record*/) {
  throw DataError("msgpack records need a Stoker that is built with STOKER_WITH_FORMATS");
}

}  // namespace stoker
