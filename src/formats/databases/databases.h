#pragma once

#include <memory>

#include "io/file.h"
#include "stoker/data/source.h"
#include "stoker/formats/open.h"

namespace stoker {

/// The source for an LMDB of TorchRecord, tensorpack or Caffe, for TFRecord or WebDataset shards,
/// or for a folder that `unpack` wrote. Null if the file or folder is none of these, which is told
/// from the first bytes of its files. Of the options it uses `fields` alone.
///
/// Pickled records are read here too, since the Python package installs its unpickler when it is
/// imported (see `set_unpickler`). Python's `open` needs no step of its own for them.
std::shared_ptr<const Source> try_read_database(const fs::path& path, const OpenOptions& options);

}  // namespace stoker
