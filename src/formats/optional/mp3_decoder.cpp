// libsndfile reads MP3 through this library too, but stops at an estimate of the length if the file
// states none, and lets the library write to the standard error stream.
#include <mpg123.h>

#include <memory>
#include <new>

#include "formats/files/audio.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

class Mp3Reader {
 public:
  explicit Mp3Reader(Bytes file) : handle_(mpg123_new(nullptr, nullptr), mpg123_delete) {
    if (!handle_) {
      throw std::bad_alloc();
    }
    check(mpg123_param(handle_.get(), MPG123_ADD_FLAGS,
                       MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS, 0));
    check(mpg123_open_feed(handle_.get()));
    check(mpg123_feed(handle_.get(), file.data(), file.size()));
  }

  Audio read() {
    while (read_frame()) {
    }
    if (samples_.empty()) {
      throw DataError("damaged or truncated MP3: it holds no sound");
    }
    check_length();
    return audio_of(samples_, channels_, rate_);
  }

 private:
  void check(int result) const {
    if (result != MPG123_OK) {
      throw DataError("damaged MP3: ", mpg123_strerror(handle_.get()));
    }
  }

  bool read_frame() {
    unsigned char* decoded = nullptr;
    std::size_t size = 0;
    const int result = mpg123_decode_frame(handle_.get(), nullptr, &decoded, &size);
    if (result == MPG123_NEED_MORE || result == MPG123_DONE) {
      return false;
    }
    if (result == MPG123_NEW_FORMAT) {
      note_format();
      return true;
    }
    check(result);
    check_value_size("the decoded sound has", samples_.size() * sizeof(float) + size);
    const auto* values = reinterpret_cast<const float*>(decoded);
    samples_.insert(samples_.end(), values, values + size / sizeof(float));
    return true;
  }

  void note_format() {
    if (rate_ != 0) {
      throw DataError("an MP3 whose sample rate or channels change midway is not supported");
    }
    int encoding = 0;
    check(mpg123_getformat(handle_.get(), &rate_, &channels_, &encoding));
    if (encoding != MPG123_ENC_FLOAT_32) {
      throw UsageError("MP3 audio needs a libmpg123 that was built with float32 output");
    }
    promised_frames_ = mpg123_length(handle_.get());
  }

  void check_length() const {
    long unread_bytes = 0;
    check(mpg123_getstate(handle_.get(), MPG123_BUFFERFILL, &unread_bytes, nullptr));
    // Some encoders count the block that holds the count.
    const std::int64_t slack = unread_bytes == 0 ? mpg123_spf(handle_.get()) : 0;
    const std::int64_t frames = std::ssize(samples_) / channels_;
    if (frames + slack < promised_frames_) {
      throw DataError("damaged or truncated MP3: only ", frames, " of its ", promised_frames_,
                      " frames can be read");
    }
  }

  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_;
  std::vector<float> samples_;
  long rate_ = 0;
  int channels_ = 1;
  /// Not above 0 if the file does not say.
  std::int64_t promised_frames_ = 0;
};

}  // namespace

Audio decode_mp3(Bytes file) { return Mp3Reader(file).read(); }

}  // namespace stoker
