// A TorchRecord record is a TensorProtos message, whose schema is Caffe2's.
#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/databases/database_readers.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/naming.h"
#include "formats/records/protobuf.h"

namespace stoker {
namespace {

enum TensorField : std::uint8_t {
  dims_field = 1,
  type_field = 2,
  float_field = 3,
  int32_field = 4,
  byte_field = 5,
  string_field = 6,
  name_field = 7,
  double_field = 9,
  int64_field = 10,
};

constexpr std::int64_t float_tensor = 1;
constexpr std::int64_t byte_tensor = 3;
constexpr std::int64_t string_tensor = 4;
constexpr std::int64_t double_tensor = 13;

struct Tensor {
  std::vector<std::int64_t> dims;
  std::int64_t type = float_tensor;
  std::string_view name;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::int64_t> integers;
  std::string_view bytes;
  std::vector<std::string_view> strings;
};

Tensor parse_tensor(Message message) {
  Tensor tensor;
  while (message.next()) {
    switch (message.number()) {
      case dims_field:
        message.append_to(tensor.dims);
        break;
      case type_field:
        tensor.type = message.integer();
        break;
      case float_field:
        message.append_to(tensor.floats);
        break;
      case int32_field:
      case int64_field:
        message.append_to(tensor.integers);
        break;
      case byte_field:
        tensor.bytes = message.bytes();
        break;
      case string_field:
        tensor.strings.push_back(message.bytes());
        break;
      case name_field:
        tensor.name = message.bytes();
        break;
      case double_field:
        message.append_to(tensor.doubles);
        break;
      default:
        message.skip();
    }
  }
  return tensor;
}

/// Writers often leave the dims out.
Shape shape_of(const Tensor& tensor, std::size_t size) {
  const auto count = static_cast<std::int64_t>(size);
  const Shape shape = tensor.dims.empty() && count != 1 ? Shape{count} : Shape(tensor.dims);
  if (shape.element_count() != count) {
    throw DataError("a tensor with the dims ", shape, " holds ", count, " values");
  }
  return shape;
}

/// Small integers, and the bits of float16, are stored as wide ones.
Array integer_array(const Tensor& tensor) {
  static const std::map<std::int64_t, DType> types = {
      {2, DType::int32},  {5, DType::boolean}, {6, DType::uint8},  {7, DType::int8},
      {8, DType::uint16}, {9, DType::int16},   {10, DType::int64}, {12, DType::float16}};
  const auto type = types.find(tensor.type);
  if (type == types.end()) {
    throw DataError("tensors of type ", tensor.type, " are not supported");
  }
  Array array({type->second, shape_of(tensor, tensor.integers.size())});
  const std::size_t size = size_of(array.dtype());
  std::uint8_t* output = array.data();
  for (const std::int64_t stored : tensor.integers) {
    const std::int64_t value = array.dtype() == DType::boolean && stored != 0 ? 1 : stored;
    output = std::copy_n(memory_of(&value).data(), size, output);
  }
  return array;
}

Item string_item(std::string_view bytes) {
  return {Item::String{std::string(bytes), starts_as_text(bytes)}};
}

/// The default writer stores RGB pixels with the dims width and height, and a label as digits.
Item byte_item(const Tensor& tensor) {
  const std::string_view bytes = tensor.bytes;
  if (tensor.dims.empty()) {
    const std::optional<std::int64_t> number = parse_integer(bytes);
    return number && std::to_string(*number) == bytes ? Item{*number} : string_item(bytes);
  }
  const Shape dims(tensor.dims);
  const bool is_rgb = dims.rank() == 2 && dims.element_count() * 3 == std::ssize(bytes);
  if (!is_rgb && dims.element_count() != std::ssize(bytes) && starts_as_image(bytes)) {
    return string_item(bytes);
  }
  const Shape shape = is_rgb ? Shape{dims[1], dims[0], 3} : shape_of(tensor, bytes.size());
  return Item::of(Array::from_bytes({DType::uint8, shape}, bytes.data(), bytes.size()));
}

Item item_of(const Tensor& tensor) {
  switch (tensor.type) {
    case float_tensor:
      return Item::of(Array::of(tensor.floats, shape_of(tensor, tensor.floats.size())));
    case double_tensor:
      return Item::of(Array::of(tensor.doubles, shape_of(tensor, tensor.doubles.size())));
    case byte_tensor:
      return byte_item(tensor);
    case string_tensor: {
      Item::List strings = list_of(tensor.strings, string_item);
      return strings.size() == 1 ? std::move(strings[0]) : Item{std::move(strings)};
    }
    default:
      return Item::of(integer_array(tensor));
  }
}

/// A map if every tensor has a name and `wants_names`, and else a list.
Item parse_tensors(Bytes record, bool wants_names) {
  std::vector<Tensor> tensors;
  for (Message message(text_of(record)); message.next();) {
    if (message.number() != 1 || !message.holds_bytes()) {
      throw DataError("expected a TensorProtos message; other message types are not supported");
    }
    check_count(tensors.size() + 1, max_record_fields, "tensors in a record");
    tensors.push_back(parse_tensor(Message(message.bytes())));
  }
  const bool is_map = wants_names && std::ranges::count(tensors, "", &Tensor::name) == 0;
  Item::List items;
  for (const Tensor& tensor : tensors) {
    if (is_map) {
      items.push_back(string_item(tensor.name));
    }
    items.push_back(item_of(tensor));
  }
  return is_map && !items.empty() ? Item{Item::Map{std::move(items)}} : Item{std::move(items)};
}

}  // namespace

std::shared_ptr<const Source> read_torchrecord(DataFiles files,
                                               std::vector<std::vector<LmdbEntry>> shards,
                                               const std::vector<std::string>& fields) {
  Records records{std::move(files)};
  for (std::vector<LmdbEntry>& shard : shards) {
    if (!sort_by_number(shard)) {
      throw DataError(
          records.files.path(shard[0].value.file).string(),
          ": expected the keys of a TorchRecord database to be numbers, got other text");
    }
    std::ranges::transform(shard, std::back_inserter(records.extents), &LmdbEntry::value);
  }
  const auto parse = [wants_names = fields.empty()](const Records& all, std::int64_t index) {
    return parse_tensors(all.read(index).bytes(), wants_names);
  };
  return read_items(std::move(records), parse, fields);
}

}  // namespace stoker
