#include "image/codecs/jpeg/jpeg_scan.h"

#include <algorithm>
#include <cstring>

namespace stoker::image {
namespace {

constexpr int start_of_image = 0xD8;
constexpr int sequential_frame = 0xC1;
constexpr int start_of_scan = 0xDA;

bool is_one_huffman_scan(const jpeg_decompress_struct& state) {
  // A lossless file, which newer libraries read, has no such range of coefficients.
  return state.progressive_mode == 0 && state.arith_code == 0 && state.data_precision == 8 &&
         state.comps_in_scan == state.num_components && state.Ss == 0 && state.Se == DCTSIZE2 - 1;
}

/// Frames of Motion JPEG leave theirs out.
bool has_tables(const jpeg_decompress_struct& state, const jpeg_component_info& component) {
  return component.dc_tbl_no < NUM_HUFF_TBLS && component.ac_tbl_no < NUM_HUFF_TBLS &&
         state.dc_huff_tbl_ptrs[component.dc_tbl_no] != nullptr &&
         state.ac_huff_tbl_ptrs[component.ac_tbl_no] != nullptr;
}

}  // namespace

std::optional<Scan> Scan::of(JpegLibrary& library) {
  const jpeg_decompress_struct& state = library.state();
  if (!is_one_huffman_scan(state)) {
    return std::nullopt;
  }
  Scan scan{.data = library.rest(),
            .restart_interval = static_cast<int>(state.restart_interval),
            .components = state.num_components,
            .state = &state};
  // A lone component has units of one block, whatever its sampling factors say.
  const bool is_alone = scan.components == 1;
  for (int index = 0; index < scan.components; ++index) {
    const jpeg_component_info& component = state.comp_info[index];
    const int blocks = is_alone ? 1 : component.h_samp_factor * component.v_samp_factor;
    if (state.cur_comp_info[index] != &component || !has_tables(state, component) ||
        scan.blocks + blocks > D_MAX_BLOCKS_IN_MCU) {
      return std::nullopt;
    }
    std::fill_n(scan.component_of.begin() + scan.blocks, blocks, index);
    scan.blocks += blocks;
  }
  scan.unit = is_alone ? Size(DCTSIZE)
                       : Size(DCTSIZE * state.max_v_samp_factor, DCTSIZE * state.max_h_samp_factor);
  scan.rows = divide_up(static_cast<int>(state.image_height), scan.unit.height);
  scan.columns = divide_up(static_cast<int>(state.image_width), scan.unit.width);
  return scan;
}

Rect Scan::from_unit_edge(const Rect& region) const {
  const int left = region.x % unit.width;
  const int top = region.y % unit.height;
  return {region.x - left, region.y - top, region.width + left, region.height + top};
}

Rect Scan::units_of(const Rect& region) const {
  const Rect covered = from_unit_edge(region);
  return {covered.x / unit.width, covered.y / unit.height, divide_up(covered.width, unit.width),
          divide_up(covered.height, unit.height)};
}

std::vector<std::uint8_t> Scan::header_for(const Rect& covered) const {
  std::vector<std::uint8_t> bytes;
  bytes.reserve(64);
  const auto add = [&](auto... values) { (bytes.push_back(values), ...); };
  const int count = components;
  const std::span infos(state->comp_info, count);
  add(0xFF, start_of_image, 0xFF, sequential_frame, 0, 8 + 3 * count, 8);
  add(covered.height >> 8, covered.height, covered.width >> 8, covered.width, count);
  for (const jpeg_component_info& component : infos) {
    const int sampling = count == 1 ? 0x11 : component.h_samp_factor << 4 | component.v_samp_factor;
    add(component.component_index + 1, sampling, component.quant_tbl_no);
  }
  add(0xFF, start_of_scan, 0, 6 + 2 * count, count);
  for (const jpeg_component_info& component : infos) {
    add(component.component_index + 1, component.dc_tbl_no << 4 | component.ac_tbl_no);
  }
  add(0, DCTSIZE2 - 1, 0);
  return bytes;
}

std::uint8_t* unstuff(Bytes data, std::uint8_t* output) {
  while (!data.empty()) {
    const auto* found =
        static_cast<const std::uint8_t*>(std::memchr(data.data(), 0xFF, data.size()));
    const std::size_t length = found == nullptr ? data.size() : found + 1 - data.data();
    output = std::copy_n(data.data(), length, output);
    if (length == data.size()) {
      break;
    }
    if (data[length] != 0) {
      *output++ = 0xFF;
    }
    data = data.subspan(length + 1);
  }
  return output;
}

}  // namespace stoker::image
