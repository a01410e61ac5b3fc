#include "core/protocol/framing.h"
#include "core/protocol/request_files.h"
#include "core/protocol/scenario.h"
#include "core/protocol/search_messages.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

/// The messages before any malformed frame, encoded again.
std::vector<std::string> frames_in(std::string_view stream, std::size_t piece_bytes) {
    std::vector<std::string> frames;
    unless_refused([&] {
        MessageDecoder decoder;
        for (std::size_t at = 0; at < stream.size(); at += piece_bytes) {
            decoder.feed(stream.substr(at, piece_bytes));
            while (const std::optional<Message> message = decoder.next()) {
                frames.push_back(encode(*message));
            }
        }
    });
    return frames;
}

/// Both ends answer a field of the wrong type with an error.
template <typename Part>
void check_part(const Json& body, const char* key) {
    if (body.contains(key)) {
        Json written;
        try {
            written = body.at(key).get<Part>();
        } catch (const Json::exception&) {
            return;
        }
        require_property(json_text(written.get<Part>()) == json_text(written),
                         "a part that is written and read again stays the same");
    }
}

void check_body(const Json& body) {
    check_part<Scenario>(body, "scenario");
    check_part<TensorQuery>(body, "query");
    check_part<PictureSpec>(body, "picture");
    check_part<BreakpointSearch>(body, "search");
    check_part<CheckOptions>(body, "options");
    check_part<TensorStatistics>(body, "statistics");
    check_part<Cells>(body, "cells");
    check_part<Histogram>(body, "histogram");
    check_part<ElementHistory>(body, "history");
    check_part<Stop>(body, "stop");
    check_part<ValueComparison>(body, "comparison");
    if (const Json file = body.value("file", Json()); file.is_string()) {
        const std::filesystem::path copy = host_copy_path("/copies", file.get<std::string>());
        require_property(copy.lexically_normal().parent_path().parent_path() == "/copies",
                         "a capture's copy lies in the host's folder of copies");
    }
}

void check_protocol(std::string_view input) {
    // Changing a body would seldom keep its frame's length right, so a bare body gets a frame.
    std::string stream(input);
    if (input.starts_with('{')) {
        const auto length = static_cast<std::uint32_t>(input.size());
        stream.insert(0, std::string("\x89GSP")
                             .append(reinterpret_cast<const char*>(&length), sizeof length)
                             .append(sizeof length, '\0'));
    }
    require_property(frames_in(stream, 1 + input.size() % 13) == frames_in(stream, stream.size()),
                     "how a stream is cut into pieces changes nothing");
    MessageDecoder decoder;
    decoder.feed(stream);
    while (const std::optional<Message> message = decoder.next()) {
        const std::string frame = encode(*message);
        require_property(frames_in(frame, frame.size()) == std::vector{frame},
                         "a message survives its frame");
        check_body(message->body);
    }
}

}  // namespace

FuzzTarget protocol_target() {
    const TensorQuery query{0, 3, 2, "[0, ...]", Side::difference};
    const Scenario scenario{.inputs = {.files = {"in.npy"}}, .edits = {{query, "1.5"}}};
    return {"protocol",
            check_protocol,
            {"Welcome\n" + encode({{{"type", "ready"}, {"protocol", protocol_version}}}) +
                 encode({{{"type", "result"}, {"id", 1}}, "\x89GSP payload"}),
             json_text({{"scenario", scenario}, {"query", query}, {"picture", PictureSpec()}}),
             json_text({{"search", BreakpointSearch{{"nan"}}}, {"options", CheckOptions()}}),
             json_text({{"statistics", TensorStatistics{{2, 3}}},
                        {"cells", Cells{{0, 1, 0, 1}, {"1.5"}}},
                        {"histogram", Histogram{0, 1, {2, 3}}},
                        {"history", ElementHistory{{{.index = {1}}}}},
                        {"stop", Stop()}}),
             json_text({{"comparison", ValueComparison{1, 1, {{}}, {{}}, {{.distances = {0.5}}}}}}),
             json_text({{"file", "/home/user/copies/a1b2/model.gstep"}})},
            "nan inf -inf unedited model reference mosaic table .. ../ \\u0000 \\ud800"};
}

}  // namespace graphstep
