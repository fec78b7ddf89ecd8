// What a CellReader makes of a column's type.
#include <algorithm>
#include <numeric>
#include <ostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "base/lists.h"
#include "frames/columns/cell_reader.h"
#include "frames/columns/vectors.h"

namespace stoker::frames {
namespace {

bool is_wrapped_file(const ColumnType& type) {
  return type.format == "+s" && type.children.size() == 2 && type.children[0].name == "bytes" &&
         type.children[1].name == "path";
}

std::optional<CellType> type_of_scalars(const Scalars& scalars) {
  const std::string& format = scalars.format();
  if (const std::optional<DType> dtype = dtype_in(format)) {
    return CellType{*dtype};
  }
  if (format == "n") {  // What many libraries make of a column without values.
    return CellType{DType::float64};
  }
  if (format == "u" || format == "U" || format == "vu") {
    return CellType{.kind = Kind::text};
  }
  if (format == "z" || format == "Z" || format == "vz" || format.starts_with("w:")) {
    return CellType{.kind = Kind::bytes};
  }
  return std::nullopt;
}

/// Unknown if one of them is.
std::int64_t product_of(const Extents& extents) {
  return contains(extents, unknown) ? unknown : Shape(extents).element_count();
}

}  // namespace

std::string describe_extents(const Extents& extents) {
  const auto text = [](std::int64_t extent) { return extent == unknown ? "?" : concat(extent); };
  return concat("[", join(list_of(extents, text), ", "), "]");
}

std::ostream& operator<<(std::ostream& stream, const CellType& type) {
  Extents with_rows = type.shape;
  with_rows.insert(with_rows.begin(), unknown);
  return stream << (type.kind == Kind::array ? name_of(type.dtype) : name_of(type.kind))
                << describe_extents(with_rows);
}

bool can_be_one(const Extents& first, const Extents& second) {
  return std::ranges::equal(first, second, [](std::int64_t one, std::int64_t other) {
    return one == other || one == unknown || other == unknown;
  });
}

void note_shape(ColumnType& type, const Extents& shape) {
  Extents with_rows = shape;
  with_rows.insert(with_rows.begin(), unknown);
  type.metadata[shape_key] = to_text(with_rows);
}

std::optional<CellReader> CellReader::of(const ColumnType& type) {
  const bool is_vector = is_spark_vector(type);
  const bool is_wrapped = is_wrapped_file(type);
  const ColumnType* inner = is_vector    ? &type.children[vector_values]
                            : is_wrapped ? type.children.data()
                                         : &type;
  std::vector<Level> levels;
  for (; inner->format == "+l" || inner->format == "+L" || inner->format.starts_with("+w:");
       inner = inner->children.data()) {
    const std::string_view size = std::string_view(inner->format).substr(2);
    levels.push_back({size.empty() ? unknown : parse_integer(size.substr(1)).value_or(0),
                      inner->format == "+L"});
  }
  const std::optional<Scalars> scalars = Scalars::of(*inner);
  const std::optional<CellType> cell = scalars ? type_of_scalars(*scalars) : std::nullopt;
  if (!scalars || !cell || levels.size() >= (cell->kind == Kind::array ? Shape::max_rank : 1)) {
    return std::nullopt;
  }
  CellReader reader(*scalars);
  reader.is_vector_ = is_vector;
  reader.is_wrapped_ = is_wrapped;
  reader.levels_ = levels;
  reader.type_ = *cell;
  reader.stored_ = list_of(levels, &Level::fixed_size);
  reader.type_.shape = reader.stored_;
  with_place(concat("column '", type.name, "'"), [&] {
    reader.take_tensor_shape(type);
    reader.take_noted_shape(type);
  });
  return reader;
}

void CellReader::take_tensor_shape(const ColumnType& type) {
  if (type.note("ARROW:extension:name") != "arrow.fixed_shape_tensor") {
    return;
  }
  read_json(type.note("ARROW:extension:metadata"), [&](const Json& json) {
    const Extents physical = json.at("shape");
    Extents axes(physical.size());
    std::iota(axes.begin(), axes.end(), 0);
    const Extents order = json.value("permutation", axes);
    if (stored_ != Extents{Shape(physical).stacked(1).element_count()} ||
        !std::ranges::is_permutation(order, axes)) {
      throw DataError("invalid fixed_shape_tensor: its shape ", describe_extents(physical),
                      " and permutation ", describe_extents(order), " do not fit cells of ",
                      describe_extents(stored_));
    }
    type_.shape.clear();
    strides_ = order == axes ? Extents() : stored_;
    for (const std::int64_t axis : order) {
      type_.shape.push_back(physical[axis]);
      if (order != axes) {
        strides_.push_back(product_of({physical.begin() + axis + 1, physical.end()}));
      }
    }
  });
}

void CellReader::take_noted_shape(const ColumnType& type) {
  if (type.note(shape_key).empty()) {
    return;
  }
  Extents noted =
      read_json(type.note(shape_key), [](const Json& json) { return json.get<Extents>(); });
  const std::string described = describe_extents(noted);
  if (noted.empty() || noted.size() > Shape::max_rank || std::ranges::min(noted) < unknown) {
    throw UsageError("expected a shape with an extent for the rows and up to 7 more, got ",
                     described);
  }
  noted.erase(noted.begin());
  if (can_be_one(noted, type_.shape)) {
    const bool is_flat = stored_ != type_.shape;
    std::ranges::transform(noted, type_.shape, type_.shape.begin(), std::ranges::max);
    stored_ = is_flat ? stored_ : type_.shape;
  } else if (const Extents flat = {product_of(noted)};
             flat[0] != unknown && strides_.empty() && can_be_one(flat, stored_)) {
    stored_ = flat;
    type_.shape = noted;
  } else {
    throw UsageError("it is ", type_, ", so it cannot have the shape ", described);
  }
}

}  // namespace stoker::frames
