#pragma once

// Layouts that only look like class folders. Each function throws DataError for them, and names the
// way to open what is there.

#include "formats/files/listing.h"
#include "formats/files/loose_files.h"

namespace stoker {

/// By the names in a folder alone, before it is searched.
void refuse_false_class_names(const fs::path& folder, const Listing& listing);

/// By the files that were found in its class folders.
void refuse_false_classes(const LooseFiles::Contents& contents, const Listing& listing);

}  // namespace stoker
