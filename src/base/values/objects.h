#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "stoker/base/sample.h"

/// The objects that the core makes itself.
namespace stoker {

/// An object in the form that its language gave it. The bytes only ever come from this process or
/// its workers, and never from a file, since restoring them can run code.
class SerializedObject final : public Object, public std::enable_shared_from_this<Object> {
 public:
  SerializedObject(std::string type_name, bool holds_geometry, std::string bytes)
      : type_name_(std::move(type_name)),
        holds_geometry_(holds_geometry),
        bytes_(std::move(bytes)) {}

  const std::string& bytes() const { return bytes_; }

  std::string type_name() const override { return type_name_; }
  ObjectPointer frozen() const override { return shared_from_this(); }
  std::int64_t byte_size() const override { return std::ssize(bytes_); }
  bool holds_geometry() const override { return holds_geometry_; }

 private:
  std::string type_name_;
  bool holds_geometry_;
  std::string bytes_;
};

/// A batch's field whose samples do not stack: the field of each sample, as it was.
class ObjectList final : public Object {
 public:
  explicit ObjectList(std::vector<Field> rows) : rows_(std::move(rows)) {}

  /// Null if the field holds anything else.
  static const ObjectList* in(const Field& field);
  const std::vector<Field>& rows() const { return rows_; }

  std::string type_name() const override { return "list"; }
  ObjectPointer frozen() const override;
  std::int64_t byte_size() const override;
  bool holds_geometry() const override;

 private:
  std::vector<Field> rows_;
};

/// A whole batch that another library has made, such as a DataLoader's. It is its Batch's only
/// field.
class ReadyBatch final : public Object {
 public:
  explicit ReadyBatch(ObjectPointer whole) : whole_(std::move(whole)) {}

  static Batch of(ObjectPointer whole, std::int64_t count);
  /// What the library has made, or null for any other batch.
  static const Object* in(const Batch& batch);

  std::string type_name() const override { return whole_->type_name(); }
  ObjectPointer frozen() const override { return std::make_shared<ReadyBatch>(whole_->frozen()); }
  /// It may be of any size, so it counts as more than any budget for reading ahead.
  std::int64_t byte_size() const override { return INT64_MAX / 2; }
  bool holds_geometry() const override { return whole_->holds_geometry(); }

 private:
  ObjectPointer whole_;
};

/// About how much memory a field, a sample or a batch holds.
std::int64_t bytes_in(const Field& field);
std::int64_t bytes_in(const Sample& sample);

/// Replaces each object by its frozen copy. An error names the field.
void freeze_objects(std::vector<Field>& fields);

/// Throws UsageError, naming the field, if the sample has an object. For what writes files.
void refuse_objects(const Sample& sample);

}  // namespace stoker
