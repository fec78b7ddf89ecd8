#pragma once

// The readers behind `open`. Those named `try_` return null for what is not theirs.

#include <memory>

#include "formats/files/listing.h"
#include "formats/options.h"
#include "io/file.h"
#include "stoker/data/source.h"

namespace stoker {

using OpenedSource = std::shared_ptr<const Source>;

/// Class folders, or a folder of files without labels.
OpenedSource read_folder(const fs::path& folder, const Listing& listing,
                         const OpenOptions& options);

/// Images with masks: those in the option `masks`, or two folders whose names tell.
OpenedSource try_read_pairs(const fs::path& folder, const Listing& listing,
                            const OpenOptions& options);

/// A text file of paths, with or without labels.
OpenedSource read_list(const fs::path& list, const OpenOptions& options);

/// Whether a file's first bytes may be text. They are decoded, or in an encoding like ASCII.
bool looks_like_text(std::string_view start);

/// A sample for each line of a text file, plain or gzip.
OpenedSource read_lines(const fs::path& path, const OpenOptions& options);

/// Plain or gzip.
OpenedSource try_read_idx(const fs::path& path, const OpenOptions& options);

/// An .npy or .npz file.
OpenedSource try_read_numpy(const fs::path& path, const OpenOptions& options);
/// A folder such as that of x.npy and y.npy, whose files are columns and not samples.
OpenedSource try_read_numpy_folder(const fs::path& folder, const Listing& listing,
                                   const OpenOptions& options);

OpenedSource try_read_cifar(const fs::path& path, const OpenOptions& options);
OpenedSource try_read_cifar_folder(const fs::path& folder, const Listing& listing,
                                   const OpenOptions& options);

OpenedSource try_read_coco(const fs::path& path, const OpenOptions& options);
/// Throws DataError, naming the files to open, for the folder that holds COCO's "annotations".
void refuse_coco_folder(const fs::path& folder);

}  // namespace stoker
