#pragma once

// What the names of a table's columns say about them. Case and punctuation do not count, so
// "Class ID" is "class_id".

#include <set>
#include <string>
#include <string_view>

namespace stoker {

/// "classid" for "Class ID".
std::string plain_name(std::string_view name);

/// "label", "class", "target" and the like.
bool names_classes(std::string_view name);
/// "category", "label_text": beside a column of class numbers, it may have their names.
bool names_class_names(std::string_view name);
/// "image", "audio_path": the samples' files.
bool names_samples(std::string_view name);
/// Those, and "file" or "file_name".
bool names_files(std::string_view name);
/// "id", "image_id", "name": it may have files' names without their extension.
bool names_ids(std::string_view name);
/// Whether headers often have this name, and data seldom has it as a value.
bool is_usual_column_name(std::string_view name);

/// "field_2", for the third column of a table that does not name it.
std::string unnamed_column(std::size_t column);

/// Adds `name` to `taken`. If it is there already, then as "name.1", as pandas would.
std::string take_free_name(const std::string& name, std::set<std::string>& taken);

}  // namespace stoker
