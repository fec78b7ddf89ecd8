#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/files/file_list.h"
#include "io/file.h"

namespace stoker {

/// The number, if a cell is one, with a decimal point or comma.
std::optional<double> as_number(std::string text);

/// A label that only looks like another would silently become a class of its own. This gives such
/// labels one spelling, and throws DataError for control characters.
std::string clean_label(std::string label);

/// Gives each entry of a list its label, from the text in `labels`. Numbers are kept as they are.
/// Names become the classes, and are numbered in sorted order, as class folders are.
/// Returns the classes, which bare numbers do not have.
std::vector<std::string> number_labels(const std::vector<std::string>& labels, const fs::path& list,
                                       std::vector<ListedFile>& files);

}  // namespace stoker
