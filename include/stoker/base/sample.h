#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/base/array.h"

namespace stoker {

/// What a field means, which decides what operations do to it.
enum class Kind : std::uint8_t { array, image, mask, boxes, points, text, bytes, object };

std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

/// An array that has not been decoded yet. Immutable, so threads may share it.
class Encoded {
 public:
  virtual ~Encoded() = default;
  /// The whole array, in new memory.
  virtual Array decode() const = 0;
  /// The shape that `decode` gives, which may be much quicker to tell.
  virtual Shape shape() const { return decode().shape(); }
  /// The stored form.
  virtual std::span<const std::uint8_t> bytes() const = 0;
};

/// A value of another language, such as a graph or a list of chat messages, that a flow only passes
/// on. No file can hold one.
class Object {
 public:
  virtual ~Object() = default;
  /// The name of its type, for messages.
  virtual std::string type_name() const = 0;
  /// A copy that nothing can change, and that can be sent to a worker process.
  virtual std::shared_ptr<const Object> frozen() const = 0;
  /// About how much memory it holds.
  virtual std::int64_t byte_size() const = 0;
  /// Whether it is known to hold boxes, masks or points, which no operation could move.
  virtual bool holds_geometry() const = 0;
};
using ObjectPointer = std::shared_ptr<const Object>;

/// What a value was in the language that it came from, and turns back into there: a list or a tuple
/// of plain values, or a list of arrays. Stages pay no heed to it.
enum class Container : std::uint8_t { none, list, tuple, arrays };

/// One named value of a sample or a batch.
struct Field {
  /// Text and bytes are a string in a sample, and a list of strings in a batch. A ragged batch
  /// has a list of arrays.
  using Value = std::variant<Array, std::shared_ptr<const Encoded>, std::string,
                             std::vector<std::string>, std::vector<Array>, ObjectPointer>;

  /// Unless a kind is declared, a string is text, an encoded value is an image, the names "image",
  /// "mask", "masks", "boxes", "points" and "keypoints" give their kind, and the rest are arrays.
  Field(std::string field_name, Value field_value, std::optional<Kind> declared = {});
  /// Whole numbers become int64 scalars.
  template <std::integral T>
  Field(std::string field_name, T number)
      : Field(std::move(field_name), Array::scalar(static_cast<std::int64_t>(number))) {}
  template <std::floating_point T>
  Field(std::string field_name, T number) : Field(std::move(field_name), Array::scalar(number)) {}

  /// Whether a field of this kind can hold that value.
  static bool suits(const Value& value, Kind kind);

  /// The undecoded value, or null if the field holds anything else.
  const Encoded* encoded() const;
  /// The same for an object.
  const Object* object() const;

  bool operator==(const Field&) const = default;

  std::string name;
  Value value;
  Kind kind;
  Container container = Container::none;
};

/// Named fields, in the order they were set. Copies share their arrays.
class Sample {
 public:
  Sample() = default;
  Sample(std::initializer_list<Field> fields);

  /// Adds a field, or replaces the one of that name.
  void set(Field field);
  /// Sets a value. A field that exists keeps its kind if the value can be of that kind.
  void set(std::string_view name, Field::Value value);
  void erase(std::string_view name);

  /// Null if there is no such field.
  const Field* find(std::string_view name) const;
  /// These throw UsageError, naming the fields that exist, for a missing or unsuitable field.
  const Field& field(std::string_view name) const;
  const Array& operator[](std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const std::vector<std::string>& texts(std::string_view name) const;
  const std::vector<Array>& arrays(std::string_view name) const;

  std::vector<Field>& fields() { return fields_; }
  const std::vector<Field>& fields() const { return fields_; }
  std::vector<std::string> names() const;

  /// Replaces every encoded value by its array.
  void decode();
  /// A sample that shares no array with this one.
  Sample copy() const;

  /// How many samples this holds: 1, or the rows of a batch.
  std::int64_t count() const { return count_; }
  void set_count(std::int64_t count) { count_ = count; }
  /// Takes it out of the flow. It leaves a hole in its batch, which is not refilled.
  void drop() { count_ = 0; }
  bool is_dropped() const { return count_ == 0; }

  /// The name of the file that this sample first came from, or empty. Packs keep it.
  const std::string& origin() const { return origin_; }
  void set_origin(std::string_view origin) { origin_ = origin; }

  bool operator==(const Sample&) const = default;

 private:
  std::vector<Field> fields_;
  std::int64_t count_ = 1;
  std::string origin_;
};

/// Samples stacked along a new first axis. A rank's slice of a short batch can be empty: its
/// `count()` is 0 and it has no fields.
using Batch = Sample;

}  // namespace stoker
