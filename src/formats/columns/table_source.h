#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/columns/column_roles.h"
#include "formats/columns/label_codes.h"
#include "formats/files/loose_files.h"

namespace stoker {

/// A table's rows as samples.
class TableSource final : public Source {
 public:
  struct Contents {
    /// With only the rows to be read.
    std::shared_ptr<const Table> table;
    ColumnRoles roles;
    /// For each of the fields that read files, in their order, a source with that one field.
    std::vector<std::shared_ptr<const Source>> files = {};
    /// For labels that are classes: each row's cell among the `codes`. Other labels are numbers in
    /// the table's columns.
    std::vector<std::uint32_t> label_cells = {};
    LabelCodes codes = {};
    std::vector<std::string> classes = {};
    /// Of the files with their labels or masks, if there are any, as a plain list has it.
    std::string list_fingerprint = {};
    std::string split = {};
  };

  explicit TableSource(Contents contents);

  std::int64_t size() const override { return std::ssize(contents_.table->rows); }
  Sample read(std::int64_t index, Context& context) const override {
    return make_sample(index, context, &Source::read);
  }
  Sample glance(std::int64_t index, Context& context) const override {
    return make_sample(index, context, &Source::glance);
  }
  void will_read(std::int64_t begin, std::int64_t end) const override;
  std::string place(std::int64_t index) const override;
  std::vector<std::string> classes() const override { return contents_.classes; }
  std::string fingerprint() const override;
  std::string contents_hash() const override;
  std::string stamp() const override;

 private:
  using Read = Sample (Source::*)(std::int64_t, Context&) const;

  Sample make_sample(std::int64_t index, Context& context, Read read_files) const;
  /// Of the table's own bytes, and of what is made of them.
  std::string table_hash() const;

  Contents contents_;
  /// Those whose values the fields take, in their order.
  std::vector<std::size_t> columns_;
};

}  // namespace stoker
