#include "base/values/objects.h"

#include <algorithm>

#include "base/lists.h"
#include "base/values/picture.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::int64_t bytes_in_all(const std::vector<Field>& fields) {
  return sum_of(fields, [](const Field& field) { return bytes_in(field); });
}

}  // namespace

const ObjectList* ObjectList::in(const Field& field) {
  return dynamic_cast<const ObjectList*>(field.object());
}

ObjectPointer ObjectList::frozen() const {
  std::vector<Field> rows = rows_;
  freeze_objects(rows);
  return std::make_shared<ObjectList>(std::move(rows));
}

std::int64_t ObjectList::byte_size() const { return bytes_in_all(rows_); }

bool ObjectList::holds_geometry() const {
  return std::ranges::any_of(rows_, [](const Field& row) {
    return row.object() != nullptr && row.object()->holds_geometry();
  });
}

Batch ReadyBatch::of(ObjectPointer whole, std::int64_t count) {
  Batch batch{{"batch", std::make_shared<const ReadyBatch>(std::move(whole))}};
  batch.set_count(count);
  return batch;
}

const Object* ReadyBatch::in(const Batch& batch) {
  const Object* only = batch.fields().size() == 1 ? batch.fields()[0].object() : nullptr;
  const auto* ready = dynamic_cast<const ReadyBatch*>(only);
  return ready == nullptr ? nullptr : ready->whole_.get();
}

std::int64_t bytes_in(const Field& field) {
  std::size_t bytes = sizeof(Field);
  if (const auto* array = std::get_if<Array>(&field.value)) {
    bytes += array->bytes().size();
  } else if (const Encoded* encoded = field.encoded()) {
    bytes += held_by(*encoded).size();
  } else if (const auto* text = std::get_if<std::string>(&field.value)) {
    bytes += text->size();
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&field.value)) {
    std::ranges::for_each(*texts, [&](const std::string& one) { bytes += one.size(); });
  } else if (const auto* arrays = std::get_if<std::vector<Array>>(&field.value)) {
    std::ranges::for_each(*arrays, [&](const Array& one) { bytes += one.bytes().size(); });
  } else if (const Object* object = field.object()) {
    bytes += object->byte_size();
  }
  return static_cast<std::int64_t>(bytes);
}

std::int64_t bytes_in(const Sample& sample) {
  return static_cast<std::int64_t>(sizeof(Sample) + sample.origin().size()) +
         bytes_in_all(sample.fields());
}

void freeze_objects(std::vector<Field>& fields) {
  for (Field& field : fields) {
    if (const Object* object = field.object()) {
      field.value = with_place("field '" + field.name + "'", [&] { return object->frozen(); });
    }
  }
}

void refuse_objects(const Sample& sample) {
  for (const Field& field : sample.fields()) {
    if (const Object* object = field.object()) {
      throw UsageError("field '", field.name, "' holds an object of type ", object->type_name(),
                       ", which cannot be stored; convert it to arrays, text or bytes (such as ",
                       "JSON), or leave it out with select");
    }
  }
}

}  // namespace stoker
