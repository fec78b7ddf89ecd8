#pragma once

#include <optional>
#include <string>

#include "stoker/data/data_flow.h"

/// The data that a stream was made of, by which a resumed run knows it again.
namespace stoker {

/// Their sizes and fingerprints, which may take a while. Nothing unless the flow compares them.
std::string describe_inputs(const DataFlow& flow);
/// Of its source, or of all that its stream is made of. Nothing for a stream of the user's alone.
std::optional<std::string> contents_hash_of(const DataFlow& flow);

}  // namespace stoker
