#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/trace/json.h"

// docs/protocol.md describes the frames and the messages.
namespace graphstep {

inline constexpr int protocol_version = 7;

struct Message {
    Json body;
    /// Bulk data, which would be slow and large as JSON.
    std::string payload;
};

std::string encode(const Message& message);

/// Splits a byte stream into messages. Text before a frame, such as a login banner, is skipped.
class MessageDecoder {
public:
    void feed(std::string_view bytes) { buffer_ += bytes; }
    /// Throws `InputError` on a malformed frame.
    std::optional<Message> next();

private:
    std::string buffer_;
};

}  // namespace graphstep
