#include "core/log/event_file.h"

#include "core/log/event_fields.h"
#include "core/trace/validate.h"

namespace graphstep {
namespace {

void require_symbol(std::int32_t id, const auto& table) {
    if (id < no_id || id >= std::ssize(table)) {
        throw InputError("an event refers to something that the log does not have");
    }
}

/// The rules multiply and add these numbers.
void require_bytes(std::int64_t bytes) {
    if (bytes < 0 || bytes > std::int64_t{1} << 58) {
        throw InputError("an event's size or address is out of range");
    }
}

void validate_range(const ByteRange& range) {
    require_bytes(range.offset);
    require_bytes(range.bytes);
    bool fits = range.sizes.size() == range.strides.size() && range.sizes.size() <= most_logged_dims &&
                range.element_bytes >= 0 && range.element_bytes <= range.bytes &&
                (range.element_bytes > 0 || range.sizes.empty());
    std::int64_t room = fits && range.element_bytes > 0 ? range.bytes / range.element_bytes - 1 : 0;
    for (std::size_t dim = 0; fits && dim < range.sizes.size(); ++dim) {
        const std::int64_t stride = range.strides[dim];
        require_bytes(stride);
        fits = range.sizes[dim] > 0 && (stride == 0 || range.sizes[dim] - 1 <= room / stride);
        room -= fits ? (range.sizes[dim] - 1) * stride : 0;
    }
    if (!fits) {
        throw InputError("an op's tensor does not fit its bytes");
    }
}

void validate_event(const Event& event, const LogSymbols& names) {
    require_symbol(event.thread, names.threads);
    require_symbol(event.stack, names.symbols.stacks);
    std::visit(
        [&](const auto& detail) {
            if constexpr (requires { detail.stream; }) {
                require_symbol(detail.stream, names.streams);
            }
            if constexpr (requires { detail.bytes; }) {
                require_bytes(detail.bytes);
            }
            if constexpr (requires { detail.address; }) {
                require_bytes(static_cast<std::int64_t>(detail.address));
            }
        },
        event.what);
    if (const auto* op = event.as<OpLaunch>()) {
        require_symbol(op->operator_id == no_id ? no_id - 1 : op->operator_id, names.symbols.operators);
        std::ranges::for_each(op->reads, validate_range);
        std::ranges::for_each(op->writes, validate_range);
    } else if (const auto* read = event.as<OutputRead>()) {
        require_symbol(read->taken_at, names.symbols.stacks);
    } else if (const auto* use = event.as<CompiledOutputUse>()) {
        require_symbol(use->made_at, names.symbols.stacks);
        require_symbol(use->overwritten_at, names.symbols.stacks);
    } else if (const auto* found = event.as<NonFiniteResult>()) {
        require_symbol(found->replayed_at, names.symbols.stacks);
        require_symbol(found->written_at, names.symbols.stacks);
    } else if (const auto* end = event.as<CaptureEnd>()) {
        for (const GraphMemory& memory : end->memory) {
            require_symbol(memory.stack, names.symbols.stacks);
        }
    }
}

std::vector<Event> decode_events(std::string_view bytes, LogSymbols& names) {
    constexpr std::int64_t largest = std::int64_t{1} << 60;
    Decoder decoder(bytes);
    const std::size_t known_stacks = names.symbols.stacks.size();
    append_symbols(names, decoder.read<LogSymbols>());
    validate(names.symbols, known_stacks);
    std::vector<Event> events;
    for (std::int64_t number = decoder.read<std::int64_t>(), time_ns = 0; !decoder.at_end(); ++number) {
        Event& event = events.emplace_back(decoder.read<Event>());
        if (number < 0 || number > largest || event.time_ns < 0 || event.time_ns > largest - time_ns) {
            throw InputError("an event's number or time is out of range");
        }
        event.number = number;
        event.time_ns = time_ns += event.time_ns;
        validate_event(event, names);
    }
    return events;
}

std::vector<Event> read_chunk_of_events(LogReader& log, std::int64_t chunk, LogSymbols& names) {
    std::vector<Event> events;
    log.reading([&](Database& /*database*/) {
        events = decode_events(log.read_chunk(chunk, ChunkKind::events), names);
    });
    return events;
}

}  // namespace

void EventBuffer::add(Event event) {
    first_number_ = bytes_.empty() ? event.number : first_number_;
    Encoder encoder;
    encoder.bytes = std::move(bytes_);
    event.time_ns -= std::exchange(last_time_ns_, event.time_ns);
    encoder.write(event);
    bytes_ = std::move(encoder.bytes);
}

std::string EventBuffer::chunk(const LogSymbols& new_symbols) const {
    Encoder encoder;
    encoder.write(new_symbols);
    encoder.write(first_number_);
    return encoder.bytes + bytes_;
}

LogSymbols symbols_beyond(const LogSymbols& all, const LogSymbols& known) {
    LogSymbols beyond;
    const auto tail = [](const auto& whole, const auto& start) {
        return std::vector(whole.begin() + std::ssize(start), whole.end());
    };
    beyond.symbols.operators = tail(all.symbols.operators, known.symbols.operators);
    beyond.symbols.frames = tail(all.symbols.frames, known.symbols.frames);
    beyond.symbols.stacks = tail(all.symbols.stacks, known.symbols.stacks);
    beyond.streams = tail(all.streams, known.streams);
    beyond.threads = tail(all.threads, known.threads);
    return beyond;
}

void append_symbols(LogSymbols& known, const LogSymbols& more) {
    const auto append = [](auto& table, const auto& rows) {
        table.insert(table.end(), rows.begin(), rows.end());
    };
    append(known.symbols.operators, more.symbols.operators);
    append(known.symbols.frames, more.symbols.frames);
    append(known.symbols.stacks, more.symbols.stacks);
    append(known.streams, more.streams);
    append(known.threads, more.threads);
}

bool EventReader::read_more(const std::function<void(const Event&)>& take) {
    LogReader log(path_);
    const bool has_news = chunks_read_ < log.chunk_count();
    while (chunks_read_ < log.chunk_count()) {
        std::ranges::for_each(read_chunk_of_events(log, chunks_read_ + 1, names), take);
        ++chunks_read_;
    }
    return has_news;
}

void read_events(const std::filesystem::path& path, LogSymbols& names,
                 const std::function<void(const Event&)>& take) {
    LogReader log(path);
    Event last{.number = -1};
    for (std::int64_t chunk = 1; chunk <= log.chunk_count(); ++chunk) {
        const std::vector<Event> events = read_chunk_of_events(log, chunk, names);
        std::ranges::for_each(events, take);
        last = events.empty() ? last : events.back();
    }
    if (last.as<ProcessEnd>() == nullptr) {
        take({.number = last.number + 1,
              .time_ns = last.time_ns,
              .what = Gap{Gap::Cause::events_lost, event_group::all,
                          "The log ends here, since the process is still running or was killed."}});
    }
}

bool is_process_log(const std::filesystem::path& path) {
    if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) {
        return false;
    }
    try {
        LogReader log(path);
        return log.chunk_count() > 0 && log.kind_of_chunk(log.chunk_count()) == ChunkKind::events;
    } catch (const InputError&) {
        return false;
    }
}

}  // namespace graphstep
