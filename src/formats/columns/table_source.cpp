#include "formats/columns/table_source.h"

#include <cmath>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/numbers.h"
#include "base/values/sample_maker.h"
#include "formats/files/file_marks.h"
#include "formats/records/foreign_fields.h"

namespace stoker {
namespace {

using Values = std::span<Field::Value>;

void add_cell(SampleMaker& sample, const std::string& name, Field::Value value) {
  const auto* array = std::get_if<Array>(&value);
  const Kind kind = std::holds_alternative<std::string>(value)      ? Kind::text
                    : array != nullptr && array->shape().rank() > 1 ? array_field(name, *array).kind
                                                                    : Kind::array;
  sample.add(name, std::move(value), kind);
}

/// One number for regression, or one for each class.
Field::Value label_of_numbers(Values values) {
  std::vector<float> numbers;
  for (const Field::Value& value : values) {
    numbers.push_back(static_cast<float>(number_at(std::get<Array>(value), 0)));
  }
  if (values.size() == 1 && std::isnan(numbers[0])) {
    throw DataError("the label is missing");
  }
  return values.size() == 1 ? values[0] : Array::of(numbers);
}

/// Audio brings its sample rate.
void add_files(SampleMaker& sample, const FieldRole& role, Sample own) {
  for (Field& field : own.fields()) {
    const bool is_first = &field == own.fields().data();
    const std::string name = is_first               ? role.name
                             : role.name == "audio" ? field.name
                                                    : concat(role.name, "_", field.name);
    sample.add(name, std::move(field.value), field.kind);
  }
}

}  // namespace

TableSource::TableSource(Contents contents) : contents_(std::move(contents)) {
  for (const FieldRole& role : contents_.roles.fields) {
    if (role.origin == FieldRole::cell) {
      columns_.push_back(role.column);
    } else if (role.origin == FieldRole::label && contents_.label_cells.empty()) {
      append_all(columns_, contents_.roles.label);
    }
  }
  for (const std::size_t column : columns_) {
    if (const std::string& doubt = contents_.table->columns[column].type.doubt; !doubt.empty()) {
      throw DataError(doubt);
    }
  }
}

Sample TableSource::make_sample(std::int64_t index, Context& context, Read read_files) const {
  const Table& table = *contents_.table;
  const Table::Row& row = table.rows.at(index);
  std::vector<Field::Value> values;
  if (!columns_.empty()) {
    values = table.values(row, text_of(table.read(row).bytes()), columns_);
  }
  Values rest = values;
  const auto take = [&](std::size_t count) {
    return std::exchange(rest, rest.subspan(count)).first(count);
  };
  auto files = contents_.files.begin();
  SampleMaker sample;
  for (const FieldRole& role : contents_.roles.fields) {
    if (role.reads_files()) {
      Sample own = (**files.*read_files)(index, context);
      if (files++ == contents_.files.begin()) {
        sample.set_origin(own.origin());
      }
      add_files(sample, role, std::move(own));
    } else if (role.origin == FieldRole::cell) {
      add_cell(sample, role.name, std::move(take(1)[0]));
    } else if (contents_.label_cells.empty()) {
      sample.add(role.name, label_of_numbers(take(contents_.roles.label.size())), Kind::array);
    } else {
      sample.add(role.name, contents_.codes.value_of(contents_.label_cells[index]), Kind::array);
    }
  }
  return sample.finish();
}

void TableSource::will_read(std::int64_t begin, std::int64_t end) const {
  for (std::int64_t index = begin; index < end && !columns_.empty(); ++index) {
    const Table::Row& row = contents_.table->rows.at(index);
    contents_.table->files.will_read({row.file, row.offset, row.size});
  }
  for (const auto& files : contents_.files) {
    files->will_read(begin, end);
  }
}

std::string TableSource::place(std::int64_t index) const {
  return contents_.table->place(contents_.table->rows.at(index));
}

std::string TableSource::table_hash() const {
  const Table& table = *contents_.table;
  Hasher hasher;
  hasher.add(concat(contents_.split, " ", size(), " ", contents_.codes.is_multi_label));
  hasher.add(join(contents_.classes, "\n"));
  for (const FieldRole& role : contents_.roles.fields) {
    hasher.add(concat(role.name, " ", int{role.origin}, " ", role.column, " ",
                      table.columns[role.column].type.decimal));
  }
  hasher.add(hash_of_files([&](const auto& visit) { table.files.for_each_path(visit); }));
  return hasher.hex();
}

std::string TableSource::fingerprint() const {
  return contents_.list_fingerprint.empty() ? table_hash() : contents_.list_fingerprint;
}

std::string TableSource::contents_hash() const {
  Hasher hasher;
  hasher.add(contents_.list_fingerprint.empty() ? "" : table_hash());
  for (const auto& files : contents_.files) {
    hasher.add(files->contents_hash());
  }
  return hasher.hex();
}

std::string TableSource::stamp() const {
  std::string marks = table_hash();
  for (const auto& files : contents_.files) {
    marks += files->stamp();
  }
  return stamp_of(marks, [&](const auto& visit) { contents_.table->files.for_each_path(visit); });
}

}  // namespace stoker
