#pragma once

// What the names above a list's columns say about them.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace stoker {

/// Whether a row has any name that the functions below know.
bool is_header(const std::vector<std::string>& row);

/// Of the columns that hold files, the samples'. Throws DataError if the header does not tell.
std::size_t sample_column(const std::vector<std::string>& header, std::vector<std::size_t> files);

/// The column that is called a label, or else that of masks.
std::optional<std::size_t> label_column(const std::vector<std::string>& header, std::size_t path);

/// Row numbers, ids and captions would make each sample a class of its own.
bool names_no_class(const std::string& name);

}  // namespace stoker
