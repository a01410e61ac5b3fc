#include "tests/fuzz/targets/log_chunks.h"

#include "core/base/text.h"
#include "core/log/codec.h"
#include "core/log/log_file.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

std::string bytes_of_integer(std::int64_t number) {
    Encoder encoder;
    encoder.write(number);
    return encoder.bytes;
}

}  // namespace

std::string chunks_of_log(const std::filesystem::path& file) {
    LogReader log(file);
    std::string text;
    for (std::int64_t chunk = 1; chunk <= log.chunk_count(); ++chunk) {
        const ChunkKind kind = log.kind_of_chunk(chunk);
        const std::string bytes = log.read_chunk(chunk, kind);
        text += std::to_string(static_cast<int>(kind));
        for (std::string_view rest = bytes; !rest.empty();) {
            std::int64_t number = 0;
            unless_refused([&] { Decoder(rest).read(number); });
            const std::string encoded = bytes_of_integer(number);
            const bool is_integer = rest.starts_with(encoded);
            text += is_integer ? fmt::format(" {}", number)
                               : fmt::format(" b{}", static_cast<unsigned char>(rest.front()));
            rest.remove_prefix(is_integer ? encoded.size() : 1);
        }
        text += '\n';
    }
    return text;
}

std::filesystem::path seal_chunks(std::string_view chunks) {
    std::filesystem::path file = scratch_file("sealed-chunks.gstep", "");
    LogWriter log(file);
    for (const std::string_view line : split(trimmed(chunks), "\n")) {
        const std::vector<std::string_view> words = split(line, " ");
        std::string bytes;
        for (const std::string_view word : std::span(words).subspan(1)) {
            bytes += word.starts_with('b')
                         ? std::string(1, static_cast<char>(parse_integer(word.substr(1)).value_or(0)))
                         : bytes_of_integer(parse_integer(word).value_or(0));
        }
        log.add_chunk(
            static_cast<ChunkKind>(std::clamp<std::int64_t>(parse_integer(words.front()).value_or(0), 0, 2)),
            bytes);
    }
    log.commit();
    return file;
}

}  // namespace graphstep
