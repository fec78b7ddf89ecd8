#pragma once

#include <utility>

#include "foreign/call.h"
#include "foreign/channel.h"

/// Calls and their results as a channel's messages. Both ends are the same build of this code.
namespace stoker::foreign {

/// Each of these composes the channel's next message.
void write_call(Channel& channel, const Call& call, std::int64_t setup_number);
void write_result(Channel& channel, const Sample& result);
void write_failure(Channel& channel, const Failure& failure);

/// These copy out of the message. The second throws if it is a failure.
std::pair<Call, std::int64_t> read_call(Bytes message);
Sample read_result(Bytes message, Context& context);

}  // namespace stoker::foreign
