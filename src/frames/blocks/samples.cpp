#include "frames/blocks/samples.h"

#include <utility>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::frames {
namespace {

std::shared_ptr<const Encoded> file_in(const Field& cell, bool is_mask) {
  const auto& contents = std::get<std::string>(cell.value);
  if (cell.kind == Kind::text) {
    return is_mask ? image::mask_from_file(contents) : image::from_file(contents);
  }
  return is_mask ? image::mask_from_bytes(contents) : image::from_bytes(contents);
}

}  // namespace

void check_kinds(const Kinds& kinds, const BoundInputs& inputs) {
  const auto names = list_of(inputs.all(), [](const auto& one) { return one.input.name; });
  for (const auto& entry : kinds) {
    if (!contains(names, entry.first)) {
      throw UsageError("kinds: there is no field '", entry.first, "'; there are ",
                       quoted_list(names));
    }
  }
}

Kind kind_of(const std::string& name, const Kinds& kinds) {
  const auto declared = kinds.find(name);
  return declared == kinds.end() ? Field(name, Array()).kind : declared->second;
}

Sample as_sample(Sample cells, const Kinds& kinds) {
  for (Field& cell : cells.fields()) {
    const Kind kind = kind_of(cell.name, kinds);
    if (const auto* array = std::get_if<Array>(&cell.value)) {
      cell = Field(cell.name, array->copy(), kind);
    } else if (kind == Kind::image || kind == Kind::mask) {
      cell = Field(cell.name, file_in(cell, kind == Kind::mask), kind);
    } else if (kinds.contains(cell.name)) {
      cell = Field(cell.name, std::move(cell.value), kind);
    }
  }
  return cells;
}

}  // namespace stoker::frames
