#include "formats/columns/column_roles.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/columns/column_names.h"
#include "formats/files/listing.h"
#include "formats/findings.h"

namespace stoker {
namespace {

const std::map<std::string, Medium>& media_by_field() {
  static const std::map<std::string, Medium> media = {{"image", Medium::image},
                                                      {"mask", Medium::image},
                                                      {"audio", Medium::audio},
                                                      {"data", Medium::array}};
  return media;
}

/// Sentences that hardly ever come twice.
bool are_captions(const std::vector<Cells>& rows, std::size_t column) {
  constexpr int min_spaces = 3;
  std::set<std::string> sentences;
  for (const Cells& cells : rows) {
    if (std::ranges::count(trim(cells[column]), ' ') >= min_spaces) {
      sentences.insert(cells[column]);
    }
  }
  return 2 * sentences.size() > rows.size();
}

class RoleFinder {
 public:
  RoleFinder(Table& table, const OpenOptions& options, NamedFiles& files)
      : table_(table), options_(options), picks_(options.fields), first_(first_cells(table)) {
    // Where the user says which column has the files, none has to be found.
    if (!std::ranges::any_of(picks_, [](const auto& one) { return one.starts_with("image="); })) {
      files_ = find_file_columns(table, first_, files, !options.root.empty());
    }
  }

  ColumnRoles find() {
    take_names_from_fields();
    find_label();
    name_fields();
    if (!picks_.empty()) {
      pick_fields();
    }
    if (!contains(roles_.fields, FieldRole::label, &FieldRole::origin)) {
      return {std::move(roles_.fields)};
    }
    return std::move(roles_);
  }

 private:
  const std::string& name_of(std::size_t column) const { return table_.columns[column].name; }
  bool holds_files(std::size_t column) const {
    return contains(files_, column, &FileColumn::column);
  }
  bool has_files() const {
    return !files_.empty() ||
           std::ranges::any_of(picks_, [](const auto& one) { return one.starts_with("image="); });
  }

  void take_names_from_fields() {
    const auto is_pick = [&](const std::string& field) {
      return field.starts_with("field_") ||
             (!files_.empty() && (field == "label" || media_by_field().contains(field)));
    };
    const auto renames = [](const std::string& field) { return field.find('=') != field.npos; };
    if (std::ranges::any_of(picks_, renames) || std::ranges::all_of(picks_, is_pick)) {
      return;
    }
    if (picks_.size() == 1 && !files_.empty() && files_[0].medium == Medium::array &&
        !contains(table_.names(), picks_[0])) {
      array_field_ = std::exchange(picks_, {})[0];
    } else if (!table_.has_header && picks_.size() == table_.columns.size()) {
      for (std::size_t column = 0; column < picks_.size(); ++column) {
        table_.columns[column].name = picks_[column];
      }
      table_.has_header = keeps_names_ = true;
      picks_.clear();
    }
  }

  void find_label() {
    roles_.is_label_chosen = !options_.label.list.empty();
    if (roles_.is_label_chosen) {
      const std::vector<std::string> names = table_.names();
      roles_.label =
          list_of(options_.label.list, [&](const auto& one) { return find_column(names, one); });
    } else if (const auto picked = picked_label()) {
      roles_.label = {*picked};
      roles_.is_label_chosen = true;
    } else if (table_.has_header) {
      find_label_by_name();
    } else if (!files_.empty()) {
      find_label_of_list();
    }
    if (roles_.label.size() == 1 && holds_files(roles_.label[0])) {
      throw UsageError(
          "the column '", name_of(roles_.label[0]), "' names files, so it cannot be ",
          "the label; for masks, pass fields=[\"image\", \"mask=", name_of(roles_.label[0]), "\"]");
    }
    if (roles_.label.size() == 1 && table_.columns[roles_.label[0]].type.is_numeric()) {
      find_class_names();
    }
  }

  /// "label=breed" in 'fields' says the same as the option 'label'.
  std::optional<std::size_t> picked_label() const {
    constexpr std::string_view start = "label=";
    const auto pick =
        std::ranges::find_if(picks_, [&](const auto& one) { return one.starts_with(start); });
    return pick == picks_.end()
               ? std::nullopt
               : std::optional(find_column(table_.names(), pick->substr(start.size())));
  }

  /// Without files, "target" is as likely a translation, and "category" a remark.
  void find_label_by_name() {
    std::vector<std::size_t> found;
    for (std::size_t column = 0; column < table_.columns.size(); ++column) {
      if (holds_files(column) || table_.columns[column].type.values == ColumnType::list) {
        continue;
      }
      if (plain_name(name_of(column)) == "label") {
        roles_.label = {column};
        return;
      }
      if (has_files() && names_classes(name_of(column))) {
        found.push_back(column);
      }
    }
    const auto is_numeric = [&](std::size_t one) { return table_.columns[one].type.is_numeric(); };
    std::stable_partition(found.begin(), found.end(), is_numeric);
    roles_.are_names_a_rival = found.size() == 2 && is_numeric(found[0]) && !is_numeric(found[1]);
    if (found.size() > 1 && !roles_.are_names_a_rival && wants_label()) {
      throw DataError("its label could be any of the columns ",
                      quoted_list(list_of(found, [&](std::size_t one) { return name_of(one); })),
                      "; choose one, as in label=\"", name_of(found[0]), "\"");
    }
    if (roles_.are_names_a_rival) {
      roles_.class_names = found[1];
    }
    roles_.label.assign(found.begin(), found.begin() + (found.empty() ? 0 : 1));
  }

  bool wants_label() const { return picks_.empty() || contains(picks_, "label"); }

  void find_label_of_list() {
    const std::size_t count = table_.columns.size();
    const std::size_t path = files_[0].column;
    if (count == 3 && path == 2 && table_.files.path(0).extension() == ".lst") {
      roles_.label = {1};  // MXNet's: a row number, the label and the path.
      omits_first_ = true;
    } else if (count == 2 && files_.size() == 1 && !contains(picks_, "label") &&
               options_.classes.empty() && options_.label_delimiter.empty() &&
               are_captions(first_, 1 - path)) {
      table_.columns[1 - path].name = "text";
      note_reason(concat("its sentences are taken for text; label=", 1 - path, " makes classes"));
    } else if (count == 2 && files_.size() == 1) {
      roles_.label = {1 - path};
    } else if (count > 2 && wants_label()) {
      throw DataError("it has ", count, " columns and no header; number that of the labels from ",
                      "0, as in label=1, name them all in the option 'fields', or put quotes ",
                      "around a label that has several words");
    }
  }

  void find_class_names() {
    for (std::size_t column = 0; column < table_.columns.size() && !roles_.class_names; ++column) {
      if (names_class_names(name_of(column)) && !holds_files(column) &&
          table_.columns[column].type.values == ColumnType::text) {
        roles_.class_names = column;
      }
    }
  }

  /// The Hub calls the column of a field "depth" "depth_file_name".
  FieldRole role_of_files(const FileColumn& files) const {
    constexpr std::string_view suffix = "_file_name";
    std::string name = name_of(files.column);
    name.resize(name.size() - (name.ends_with(suffix) ? suffix.size() : 0));
    const bool is_first = &files == files_.data();
    const bool is_pair = !table_.has_header && table_.columns.size() == 2;
    const bool is_mask = !is_first && (is_pair || names_masks(name) || names_classes(name));
    if (is_mask && (files.medium != Medium::image || files_[0].medium != Medium::image)) {
      if (is_pair) {
        throw DataError("where lines name two files, they must be an image and its mask; put a ",
                        "header above them");
      }
      return {name, FieldRole::file, files.column, files};
    }
    const bool has_peer = files_.size() > 1 && table_.has_header && !names_files(name) &&
                          !names_ids(name) && !names_masks(name_of(files_[1].column));
    if (is_first && !keeps_names_ && !has_peer) {
      name = array_field_.value_or(field_of(files.medium));
    } else if (is_mask && !keeps_names_ &&
               !contains(roles_.fields, FieldRole::mask, &FieldRole::origin)) {
      name = "mask";
    }
    return {name, is_mask ? FieldRole::mask : FieldRole::file, files.column, files};
  }

  void name_fields() {
    std::vector<FieldRole>& fields = roles_.fields;
    for (const FileColumn& files : files_) {
      fields.push_back(role_of_files(files));
    }
    const std::set<std::size_t> labels(roles_.label.begin(), roles_.label.end());
    for (std::size_t column = omits_first_ ? 1 : 0; column < table_.columns.size(); ++column) {
      // An id is kept beside its file, since predictions are handed in under it.
      const auto files = std::ranges::find(files_, column, &FileColumn::column);
      const bool is_id = files != files_.end() && !files->has_extensions && table_.has_header &&
                         names_ids(name_of(column));
      if (!labels.empty() && column == *labels.begin()) {
        fields.insert(files_.empty() ? fields.end() : fields.begin() + std::ssize(files_),
                      {"label", FieldRole::label, column});
      } else if (!labels.contains(column) && (files == files_.end() || is_id)) {
        fields.push_back({name_of(column), FieldRole::cell, column});
      }
    }
    std::set<std::string> taken;
    if (contains(files_, Medium::audio, &FileColumn::medium)) {
      taken.insert("sample_rate");
    }
    for (const bool is_cell : {false, true}) {
      for (FieldRole& field : fields) {
        if ((field.origin == FieldRole::cell) == is_cell) {
          field.name = take_free_name(field.name, taken);
        }
      }
    }
  }

  /// Each is a field as it would be by default, a column, or "field=column".
  void pick_fields() {
    std::map<std::string, FieldRole> known;
    for (std::size_t column = 0; column < table_.columns.size(); ++column) {
      known[name_of(column)] = {name_of(column), FieldRole::cell, column};
    }
    for (const FieldRole& field : roles_.fields) {
      known[field.name] = field;
    }
    if (files_.empty() && has_files() && known.contains("mask")) {
      known["mask"] = renamed_field("mask=mask", known);
    }
    // It comes with the audio.
    if (std::ranges::any_of(
            picks_, [](const auto& one) { return one == "audio" || one.starts_with("audio="); })) {
      std::erase(picks_, "sample_rate");
    }
    std::set<std::string> taken;
    roles_.fields = list_of(picks_, [&](const std::string& pick) {
      FieldRole field = known.contains(pick) ? known[pick] : renamed_field(pick, known);
      if (!taken.insert(field.name).second) {
        throw UsageError("the field '", field.name, "' is named twice");
      }
      return field;
    });
    if (!options_.label.list.empty() && !taken.contains("label")) {
      roles_.fields.push_back(known["label"]);
    }
  }

  FieldRole renamed_field(const std::string& pick,
                          const std::map<std::string, FieldRole>& known) const {
    const std::size_t equals = pick.find('=');
    if (equals == std::string::npos) {
      throw UsageError("there is no field '", pick, "', only ", quoted_keys(known));
    }
    const std::string name = pick.substr(0, equals);
    const std::size_t column = find_column(table_.names(), pick.substr(equals + 1));
    if (name == "label" && contains(roles_.label, column)) {
      return {name, FieldRole::label, column};
    }
    // "mask", and also "depth.image".
    const auto medium = media_by_field().find(name.substr(name.rfind('.') + 1));
    if (medium == media_by_field().end() || (medium->first == "data" && !holds_files(column))) {
      return {name, FieldRole::cell, column};
    }
    return {name, medium->first == "mask" ? FieldRole::mask : FieldRole::file, column,
            as_file_column(first_, column, medium->second)};
  }

  Table& table_;
  const OpenOptions& options_;
  /// The option 'fields', unless it has given names.
  std::vector<std::string> picks_;
  std::vector<Cells> first_;
  std::vector<FileColumn> files_;
  std::optional<std::string> array_field_;
  /// Whether the user has named the columns, so that those of files keep their names too.
  bool keeps_names_ = false;
  bool omits_first_ = false;
  ColumnRoles roles_;
};

}  // namespace

std::size_t find_column(const std::vector<std::string>& names, const Columns::Column& wanted) {
  std::optional<std::int64_t> number;
  if (const auto* name = std::get_if<std::string>(&wanted)) {
    const std::string plain = plain_name(*name);
    if (contains(names, *name)) {
      return std::ranges::find(names, *name) - names.begin();
    }
    if (std::ranges::count(names, plain, plain_name) == 1 && !parse_integer(*name)) {
      return std::ranges::find(names, plain, plain_name) - names.begin();
    }
    number = parse_integer(*name);
    if (!number) {
      throw UsageError("there is no column '", *name, "', only ", quoted_list(names));
    }
  } else {
    number = std::get<int>(wanted);
  }
  const std::int64_t count = std::ssize(names);
  if (*number < -count || *number >= count) {
    throw UsageError("there is no column ", *number, "; its ", count,
                     " columns count from 0: ", quoted_list(names));
  }
  return *number < 0 ? *number + count : *number;
}

ColumnRoles find_roles(Table& table, const OpenOptions& options, NamedFiles& files) {
  return with_place(table.place(), [&] { return RoleFinder(table, options, files).find(); });
}

}  // namespace stoker
