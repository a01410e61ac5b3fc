#include "core/protocol/framing.h"

#include <cstring>

#include "core/base/error.h"

namespace graphstep {
namespace {

constexpr std::string_view magic = "\x89GSP";
constexpr std::size_t header_bytes = magic.size() + 2 * sizeof(std::uint32_t);
constexpr std::size_t largest_part = 1 << 28;

void append_length(std::string& frame, std::size_t length) {
    if (length > largest_part) {
        throw InputError("a message of {} bytes is too long to send", length);
    }
    for (int shift = 0; shift < 32; shift += 8) {
        frame += static_cast<char>(length >> shift);
    }
}

std::size_t length_at(const std::string& frame, std::size_t offset) {
    std::uint32_t length = 0;
    std::memcpy(&length, frame.data() + offset, sizeof length);
    if (length > largest_part) {
        throw InputError("a message claims to be {} bytes long", length);
    }
    return length;
}

}  // namespace

std::string encode(const Message& message) {
    const std::string body = json_text(message.body);
    std::string frame(magic);
    append_length(frame, body.size());
    append_length(frame, message.payload.size());
    return frame + body + message.payload;
}

std::optional<Message> MessageDecoder::next() {
    const std::size_t start = buffer_.find(magic);
    // The last bytes may be the beginning of the next magic.
    buffer_.erase(
        0, start != std::string::npos ? start : buffer_.size() - std::min(buffer_.size(), magic.size()));
    if (start == std::string::npos || buffer_.size() < header_bytes) {
        return std::nullopt;
    }
    const std::size_t body_bytes = length_at(buffer_, magic.size());
    const std::size_t payload_bytes = length_at(buffer_, magic.size() + sizeof(std::uint32_t));
    if (buffer_.size() < header_bytes + body_bytes + payload_bytes) {
        return std::nullopt;
    }
    Message message;
    try {
        message.body = parse_json(std::string_view(buffer_).substr(header_bytes, body_bytes));
    } catch (const Json::exception& error) {
        throw InputError("a message is not JSON: {}", error.what());
    }
    if (!message.body.is_object()) {
        throw InputError("a message is not a JSON object");
    }
    message.payload = buffer_.substr(header_bytes + body_bytes, payload_bytes);
    buffer_.erase(0, header_bytes + body_bytes + payload_bytes);
    return message;
}

}  // namespace graphstep
