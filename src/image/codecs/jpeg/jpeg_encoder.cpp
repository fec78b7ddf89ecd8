// Writing JPEG files, from pixels or from another file's coefficients.
#include <algorithm>
#include <vector>

#include "base/lists.h"
#include "image/codecs/jpeg/jpeg_library.h"
#include "image/codecs/jpeg/jpeg_storage.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

class Encoder {
 public:
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { jpeg_destroy_compress(&state_); }

  /// The file that `write(state)` describes and fills, followed by `trailer`; or nothing if libjpeg
  /// refuses. An error leaves `write` by longjmp, so it must hold nothing that has a destructor.
  template <typename Write>
  std::optional<Array> run(const Write& write, Bytes trailer = {}) {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = [](j_common_ptr failed) {
      std::longjmp(static_cast<Encoder*>(failed->client_data)->escape_, 1);
    };
    if (setjmp(escape_) != 0) {
      return std::nullopt;
    }
    jpeg_create_compress(&state_);
    state_.dest = &destination_;
    write(state_);
    jpeg_finish_compress(&state_);
    file_.resize(file_.size() - destination_.free_in_buffer);
    append_all(file_, trailer);
    return Array::of(file_);
  }

 private:
  /// jpeg_mem_dest would lose its buffer at an error.
  static boolean grow(j_compress_ptr state) noexcept {
    auto& self = *static_cast<Encoder*>(state->client_data);
    const std::size_t written = self.file_.size();
    self.file_.resize(2 * written + (16 << 10));
    state->dest->next_output_byte = &self.file_[written];
    state->dest->free_in_buffer = self.file_.size() - written;
    return TRUE;
  }

  jpeg_compress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr destination_{.init_destination = [](j_compress_ptr state) { grow(state); },
                                    .empty_output_buffer = grow,
                                    .term_destination = [](j_compress_ptr /*state*/) {}};
  std::jmp_buf escape_{};
  std::vector<std::uint8_t> file_;
};

std::vector<std::string_view> segments_of(const jpeg_decompress_struct& source) {
  std::vector<std::string_view> segments;
  for (const auto* marker = source.marker_list; marker != nullptr; marker = marker->next) {
    segments.push_back(text_of({marker->data, marker->data_length}));
  }
  return segments;
}

}  // namespace

Array encode_jpeg(const Pixels& pixels, int quality) {
  const std::optional<Array> file = Encoder().run([&](jpeg_compress_struct& state) {
    state.image_width = pixels.size.width;
    state.image_height = pixels.size.height;
    state.input_components = pixels.channels;
    state.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      auto* row = const_cast<std::uint8_t*>(pixels.at(0, static_cast<int>(state.next_scanline)));
      jpeg_write_scanlines(&state, &row, 1);
    }
  });
  if (!file) {
    throw DataError("JPEG cannot hold an image of ", pixels.size.height, " x ", pixels.size.width);
  }
  return *file;
}

std::optional<Array> rewrite_as_baseline(Bytes file) {
  constexpr int application_markers = 16;
  JpegLibrary library;
  jpeg_decompress_struct& source = library.state();
  library.call([&] {
    jpeg_save_markers(&source, JPEG_COM, 0xFFFF);
    for (int number = 0; number < application_markers; ++number) {
      jpeg_save_markers(&source, JPEG_APP0 + number, 0xFFFF);
    }
  });
  library.read_header(file);
  const std::vector<std::string_view> leading = segments_of(source);
  jvirt_barray_ptr* coefficients = nullptr;
  try {
    library.call([&] { coefficients = jpeg_read_coefficients(&source); });
  } catch (const DataError&) {  // This reads past the last pixel, where decoding stops.
    return std::nullopt;
  }
  // A segment between scans would count once it was moved to the front, and the offsets of further
  // pictures would no longer be right.
  const auto lists_pictures = [](std::string_view segment) { return segment.starts_with("MPF"); };
  if (library.reached_end() || segments_of(source).size() != leading.size() ||
      std::ranges::any_of(leading, lists_pictures)) {
    return std::nullopt;
  }
  const auto write = [&](jpeg_compress_struct& state) {
    jpeg_copy_critical_parameters(&source, &state);
    state.optimize_coding = TRUE;
    state.write_JFIF_header = FALSE;  // The file's own markers say all that these would.
    state.write_Adobe_marker = FALSE;
    jpeg_write_coefficients(&state, coefficients);
    for (const auto* marker = source.marker_list; marker != nullptr; marker = marker->next) {
      jpeg_write_marker(&state, marker->marker, marker->data, marker->data_length);
    }
  };
  return Encoder().run(write, library.rest());
}

}  // namespace stoker::image
