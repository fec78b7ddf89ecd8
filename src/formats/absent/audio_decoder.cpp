#include "formats/files/audio.h"
#include "stoker/base/error.h"

namespace stoker {

Audio decode_audio(Bytes file) {
  throw DataError(check_audio(file),
                  " audio is not supported by this build, which has STOKER_WITH_FORMATS off");
}

}  // namespace stoker
