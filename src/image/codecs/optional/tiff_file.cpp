#include "image/codecs/optional/tiff_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "base/threads/fork.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

thread_local bool is_listening = false;
thread_local std::array<char, 256> first_complaint{};

template <bool is_error>
void note_message(const char* format, va_list arguments) {
  std::array<char, first_complaint.size()> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  // The fax and JPEG codecs only warn of a "premature" end, and make the rest up.
  const bool matters =
      is_error || std::string_view(text.data()).find("remature") != std::string::npos;
  if (matters && first_complaint[0] == 0) {
    first_complaint = text;
  }
}

// libtiff has one pair of handlers for the whole process. Ours are in place only while some thread
// listens, and pass on what is said on the others, which is meant for another user of the library.
std::atomic<TIFFErrorHandler> other_error_handler = nullptr;
std::atomic<TIFFErrorHandler> other_warning_handler = nullptr;

template <bool is_error>
void on_any_message(const char* module, const char* format, va_list arguments) {
  if (is_listening) {
    note_message<is_error>(format, arguments);
  } else if (const TIFFErrorHandler other =
                 is_error ? other_error_handler : other_warning_handler) {
    other(module, format, arguments);
  }
}

void count_listener(const TiffLibrary& library, int change) {
  static auto* const mutex = new ForkSafeMutex;  // Threads may use it while the process exits.
  static int listeners = 0;
  const std::lock_guard lock(*mutex);
  const bool had_none = listeners == 0;
  listeners += change;
  if (had_none) {
    other_error_handler = library.set_error_handler(on_any_message<true>);
    other_warning_handler = library.set_warning_handler(on_any_message<false>);
  } else if (listeners == 0) {
    library.set_error_handler(other_error_handler);
    library.set_warning_handler(other_warning_handler);
  }
}

/// While it lives, this thread's first error goes to `first_complaint`.
struct Listening {
  Listening() {
    count_listener(TiffLibrary::get(), 1);
    is_listening = true;
    first_complaint[0] = 0;
  }
  Listening(const Listening&) = delete;
  Listening& operator=(const Listening&) = delete;
  ~Listening() {
    is_listening = false;
    count_listener(TiffLibrary::get(), -1);
  }
};

[[noreturn]] void throw_complaint() {
  throw DataError("damaged or truncated TIFF: ",
                  first_complaint[0] == 0 ? "it cannot be decoded" : first_complaint.data());
}

}  // namespace

const TiffLibrary& TiffLibrary::get() {
  static const auto* const library = new TiffLibrary{
      // Threads may use it while the process exits.
      {{"libtiff.so.6", "libtiff.so.5"},
       "TIFF images need the system's libtiff, which was not found; install it with 'sudo apt-get "
       "install libtiff6' (libtiff5 on older systems) or 'sudo dnf install libtiff'"}};
  return *library;
}

TiffFile::TiffFile(Bytes file) : bytes_(file), handle_(nullptr, TiffLibrary::get().close) {
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto unmap = [](thandle_t, void*, toff_t) {};
  const Listening listening;
  handle_.reset(
      TiffLibrary::get().open("file", "r", this, read, write, seek, close, size, map, unmap));
  // Good files have tags that libtiff objects to, and then leaves out.
  if (!handle_) {
    throw_complaint();
  }
}

bool TiffFile::next_page() {
  const Listening listening;
  return TiffLibrary::get().read_page(handle()) != 0;
}

void TiffFile::decode(const std::function<bool()>& calls) {
  const Listening listening;
  if (!calls() || first_complaint[0] != 0) {
    throw_complaint();
  }
}

tmsize_t TiffFile::read(thandle_t self, void* output, tmsize_t wanted) {
  auto& file = *static_cast<TiffFile*>(self);
  const Bytes rest = file.bytes_.subspan(std::min<toff_t>(file.position_, file.bytes_.size()));
  const tmsize_t count = std::clamp<tmsize_t>(wanted, 0, std::ssize(rest));
  std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(output));
  file.position_ += count;
  return count;
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int origin) {
  toff_t& position = static_cast<TiffFile*>(self)->position_;
  position = offset + (origin == SEEK_SET ? 0 : origin == SEEK_CUR ? position : size(self));
  return position;
}

toff_t TiffFile::size(thandle_t self) { return static_cast<TiffFile*>(self)->bytes_.size(); }

// libtiff only reads what is mapped, and checks each strip against its length before allocating.
int TiffFile::map(thandle_t self, void** start, toff_t* length) {
  *start = const_cast<std::uint8_t*>(static_cast<TiffFile*>(self)->bytes_.data());
  *length = size(self);
  return 1;
}

}  // namespace stoker::image
