#include "formats/audio.h"
#include "stoker/base/error.h"

namespace stoker {

Audio decode_wav(Bytes file) {
  check_wav(file);
  throw DataError("WAV audio is not supported by this build, which has STOKER_WITH_FORMATS off");
}

}  // namespace stoker
