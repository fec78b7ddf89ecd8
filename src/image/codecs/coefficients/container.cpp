#include "image/codecs/coefficients/container.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "stoker/base/error.h"

namespace stoker::image::coefficients {
namespace {

/// The head is this, the directory, and the file's header and trailer. The bands follow, and zeros.
struct Start {
  std::array<char, 8> magic = {'S', 'T', 'O', 'K', 'C', 'O', 'E', 'F'};
  /// Of the rest of the head.
  std::uint64_t head_checksum = 0;
  std::uint64_t file_checksum = 0;
  std::uint32_t header_size = 0;
  std::uint32_t scan_size = 0;
  std::uint32_t trailer_size = 0;
  std::uint32_t band_count = 0;
};

/// A band's end, counted from the start of the first, and its checksum.
constexpr std::size_t directory_entry_size = sizeof(std::uint32_t) + sizeof(std::uint64_t);

/// Enough unless there is much metadata.
constexpr std::size_t usual_head_size = 4096;

std::size_t size_of_head(const Start& start) {
  return sizeof(Start) + start.band_count * directory_entry_size + start.header_size +
         start.trailer_size;
}

std::uint64_t checksum_of_head(Bytes head) {
  return checksum(head.subspan(offsetof(Start, file_checksum)));
}

std::size_t end_of_band(Bytes directory, std::size_t band) {
  return load<std::uint32_t>(&directory[band * directory_entry_size]);
}

[[noreturn]] void throw_out_of_place(int band) {
  throw_damaged(concat("band ", band, " is out of place"));
}

}  // namespace

void throw_damaged(std::string_view cause) {
  throw DataError("damaged JPEG coefficients: ", cause);
}

bool is_supported(const Scan& scan) {
  const jpeg_decompress_struct& state = *scan.state;
  const auto suits = [&](const jpeg_component_info& component) {
    return component.quant_tbl_no < NUM_QUANT_TBLS &&
           state.quant_tbl_ptrs[component.quant_tbl_no] != nullptr &&
           state.max_h_samp_factor % component.h_samp_factor == 0 &&
           state.max_v_samp_factor % component.v_samp_factor == 0;
  };
  return (state.jpeg_color_space == JCS_GRAYSCALE || state.jpeg_color_space == JCS_YCbCr) &&
         std::all_of(state.comp_info, state.comp_info + scan.components, suits);
}

Grid::Grid(const Scan& scan, int component) {
  for (int index = 0; index <= component; ++index) {
    const jpeg_component_info& info = scan.state->comp_info[index];
    first_band += index == 0 ? 0 : groups.height;
    unit = scan.components == 1 ? Size(1) : Size(info.v_samp_factor, info.h_samp_factor);
    blocks = {scan.rows * unit.height, scan.columns * unit.width};
    groups = reduced(blocks, group_side);
  }
}

bool Container::starts(Bytes stored) {
  return stored.size() >= sizeof(Start) && load<Start>(stored.data()).magic == Start().magic;
}

Array Container::write(const Wrapping& wrapping, std::span<const std::vector<std::uint8_t>> bands) {
  Start start{.file_checksum = wrapping.checksum,
              .header_size = static_cast<std::uint32_t>(wrapping.header.size()),
              .scan_size = static_cast<std::uint32_t>(wrapping.scan_size),
              .trailer_size = static_cast<std::uint32_t>(wrapping.trailer.size()),
              .band_count = static_cast<std::uint32_t>(bands.size())};
  std::vector<std::uint8_t> stored;
  append_all(stored, memory_of(&start));
  std::uint32_t end = 0;
  for (std::size_t band = 0; band < bands.size(); ++band) {
    end += bands[band].size();
    const std::uint64_t band_checksum = checksum(bands[band], band);
    append_all(stored, memory_of(&end));
    append_all(stored, memory_of(&band_checksum));
  }
  append_all(stored, wrapping.header);
  append_all(stored, wrapping.trailer);
  start.head_checksum = checksum_of_head(stored);
  std::memcpy(stored.data(), &start, sizeof(start));
  stored.reserve(stored.size() + end + group_slack);
  for (const std::vector<std::uint8_t>& band : bands) {
    append_all(stored, band);
  }
  stored.resize(stored.size() + group_slack);
  return Array::of(stored);
}

Container::Container(Bytes stored) : stored_(stored) { read_head(stored, stored.size()); }

Container::Container(const Unread& stored) : unread_(&stored) {
  const auto fetch_head = [&](std::size_t size) {
    head_ = Array(byte_type(std::min(size, stored.size)));
    stored.fetch(0, head_.bytes());
  };
  fetch_head(usual_head_size);
  if (starts(head_.bytes()) && size_of_head(load<Start>(head_.data())) > usual_head_size) {
    fetch_head(size_of_head(load<Start>(head_.data())));
  }
  read_head(head_.bytes(), stored.size);
}

void Container::read_head(Bytes head, std::size_t size) {
  if (!starts(head)) {
    throw_damaged("their signature is missing");
  }
  const auto start = load<Start>(head.data());
  bands_at_ = size_of_head(start);
  if (bands_at_ + group_slack > size || bands_at_ > head.size() ||
      checksum_of_head(head.first(bands_at_)) != start.head_checksum) {
    throw_damaged("the checksum of their head does not match");
  }
  directory_ = head.subspan(sizeof(Start), start.band_count * directory_entry_size);
  const std::size_t header_at = sizeof(Start) + directory_.size();
  wrapping_ = {head.subspan(header_at, start.header_size), start.scan_size,
               head.subspan(header_at + start.header_size, start.trailer_size),
               start.file_checksum};
  bands_size_ = size - group_slack - bands_at_;
  // Nothing depends on the zeros, so they are not worth a read.
  if (start.band_count == 0 || end_of_band(directory_, start.band_count - 1) != bands_size_ ||
      (unread_ == nullptr && std::ranges::count(stored_.last(group_slack), 0) != group_slack)) {
    throw_damaged("they do not end where their directory says");
  }
}

Scan Container::scan(JpegLibrary& library) const {
  const std::optional<Scan> scan = Scan::of(library);
  if (!scan || !is_supported(*scan) || library.reached_end()) {
    throw_damaged("their header is not that of a baseline JPEG in grey or YCbCr");
  }
  std::size_t band_count = 0;
  std::size_t group_count = 0;
  for (int component = 0; component < scan->components; ++component) {
    const Size groups = Grid(*scan, component).groups;
    band_count += groups.height;
    group_count += std::size_t{1} * groups.height * groups.width;
  }
  // This also bounds the memory that a few bytes can claim.
  if (band_count * directory_entry_size != directory_.size() ||
      group_count * Group::header_size > bands_size_) {
    throw_damaged("they do not fit the size of their image");
  }
  return *scan;
}

std::pair<std::size_t, std::size_t> Container::bounds_of(int band) const {
  const std::size_t begin = band == 0 ? 0 : end_of_band(directory_, band - 1);
  const std::size_t end = end_of_band(directory_, band);
  if (begin > end || end > bands_size_) {
    throw_out_of_place(band);
  }
  return {begin, end};
}

void Container::fetch_bands(int component, int first, int last) const {
  if (unread_ == nullptr) {
    return;
  }
  const std::size_t begin = bounds_of(first).first;
  const std::size_t size = std::max(bounds_of(last).second, begin) - begin;
  thread_local std::array<Scratch<std::uint8_t>, max_components> scratch;
  const std::span bytes(scratch.at(component).get(size + group_slack), size + group_slack);
  unread_->fetch(bands_at_ + begin, bytes);
  fetched_.at(component) = {bytes.first(size), begin};
}

Bytes Container::bytes_of_band(int band) const {
  const auto [begin, end] = bounds_of(band);
  if (unread_ == nullptr) {
    return stored_.subspan(bands_at_ + begin, end - begin);
  }
  for (const auto& [bytes, start] : fetched_) {
    if (!bytes.empty() && begin >= start && end <= start + bytes.size()) {
      return bytes.subspan(begin - start, end - begin);
    }
  }
  throw_out_of_place(band);
}

void Container::find_groups(int band, int first, std::span<Group> groups) const {
  const auto expected =
      load<std::uint64_t>(&directory_[band * directory_entry_size + sizeof(std::uint32_t)]);
  Bytes rest = bytes_of_band(band);
  if (checksum(rest, band) != expected) {
    throw_damaged(concat("the checksum of band ", band, " does not match"));
  }
  for (int index = -first; index < std::ssize(groups); ++index) {
    const std::optional<Group> group = take_group(rest);
    if (!group) {
      throw_damaged(concat("group ", first + index, " does not fit band ", band));
    }
    groups[std::max(index, 0)] = *group;
  }
}

}  // namespace stoker::image::coefficients
