#include "core/timeline/labels.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

constexpr std::size_t label_page_bytes = 1 << 18;
constexpr std::size_t longest_short_text = 1000;
/// JSON cannot hold it unescaped.
constexpr char argument_separator = '\x1f';

/// As a text's length, it says that the real one follows in four bytes.
constexpr std::uint8_t long_text = 255;

void put_text(std::string& page, std::string_view text) {
    const auto size = static_cast<std::uint32_t>(text.size());
    page.push_back(static_cast<char>(std::min<std::uint32_t>(size, long_text)));
    if (size >= long_text) {
        page.append(std::bit_cast<std::array<char, sizeof size>>(size).data(), sizeof size);
    }
    page.append(text);
}

std::string_view take_text(const char*& cursor) {
    std::uint32_t size = static_cast<std::uint8_t>(*cursor++);
    if (size == long_text) {
        std::memcpy(&size, cursor, sizeof size);
        cursor += sizeof size;
    }
    cursor += size;
    return {cursor - size, size};
}

/// Categories are left out, since labels hardly ever differ in them alone.
std::uint64_t hash_of(const Label& label) {
    return XXH3_64bits_withSeed(
        label.name.data(), label.name.size(),
        XXH3_64bits(label.arguments.data(), label.arguments.size()) + label.category.size());
}

}  // namespace

std::string_view name_of(SliceKind kind) {
    constexpr std::array<std::string_view, slice_kinds> names{"module",
                                                              "forward",
                                                              "backward",
                                                              "view",
                                                              "collective",
                                                              "whole call",
                                                              "joined to no op",
                                                              "annotation",
                                                              "Python",
                                                              "collective",
                                                              "op",
                                                              "runtime call",
                                                              "launch",
                                                              "graph launch",
                                                              "sync",
                                                              "kernel",
                                                              "collective",
                                                              "memcpy",
                                                              "memset",
                                                              "graph replay",
                                                              "slice",
                                                              "unfinished",
                                                              "async",
                                                              "instant",
                                                              "counter",
                                                              "graph",
                                                              "waiting for a rank",
                                                              "late",
                                                              "idle"};
    return names.at(static_cast<int>(kind));
}

void append_argument(std::string& arguments, SliceArgument argument) {
    arguments.append(argument.key).append(1, argument_separator);
    arguments.append(argument.value).append(1, argument_separator);
}

std::vector<SliceArgument> arguments_of(const Label& label) {
    std::string_view rest = label.arguments;
    const auto next = [&] {
        const std::string_view part = rest.substr(0, rest.find(argument_separator));
        rest.remove_prefix(std::min(part.size() + 1, rest.size()));
        return part;
    };
    std::vector<SliceArgument> arguments;
    while (!rest.empty()) {
        arguments.push_back({next(), next()});
    }
    return arguments;
}

std::string_view terse_title(const Label& label) {
    std::string_view title = label.kind == SliceKind::graph ? name_of(label.kind) : label.title;
    if (const std::size_t open = title.find('<'); open != std::string_view::npos && open > 0 &&
                                                  title.ends_with('>') && label.kind != SliceKind::python) {
        title = title.substr(open + 1, title.size() - open - 2);
    }
    for (const std::string_view prefix :
         {"autograd::engine::evaluate_function: ", "torch::autograd::", "aten::", "CUDAFunctor_", "Memcpy ",
          "Optimizer.", "gloo:", "waits ", "cuda", "hip"}) {
        const bool is_runtime_prefix = prefix == "cuda" || prefix == "hip";
        if (title.size() > prefix.size() && title.starts_with(prefix) &&
            (!is_runtime_prefix || std::isupper(static_cast<unsigned char>(title[prefix.size()])) != 0)) {
            title.remove_prefix(prefix.size());
        }
    }
    if (const std::size_t colon = title.rfind(": ");
        label.kind == SliceKind::python && colon != std::string_view::npos) {
        title.remove_prefix(colon + 2);
    }
    if (label.kind == SliceKind::annotation) {
        constexpr std::size_t shortest_word = 5;
        return title.starts_with("ProfilerStep#") ? title.substr(title.find('#'))
                                                  : title.substr(0, title.find_first_of("_#", shortest_word));
    }
    // Mixed_5b is 5b among its siblings.
    const std::size_t number = title.find('_') + 1;
    return title.substr(
        label.kind == SliceKind::module && title.find_first_of("0123456789", number) == number ? number : 0);
}

Labels::Place Labels::place_of(const Label& label) const {
    const std::uint64_t hash = hash_of(label);
    const auto mask = static_cast<LabelId>(slots_.size() - 1);
    const LabelId hash_bits = static_cast<LabelId>(hash >> 32) & ~mask;
    for (std::size_t slot = hash & mask;; slot = (slot + 1) & mask) {
        if (slots_[slot] == 0) {
            return {slot, hash_bits, std::nullopt};
        }
        if ((slots_[slot] & ~mask) == hash_bits) {
            const LabelId id = (slots_[slot] & mask) - 1;
            const Label known = (*this)[id];
            if (known.kind == label.kind && known.name == label.name && known.arguments == label.arguments &&
                known.category == label.category) {
                return {slot, hash_bits, id};
            }
        }
    }
}

void Labels::make_room_in_index() {
    if (4 * entries_.size() < 3 * slots_.size()) {
        return;
    }
    drop_index();
    slots_.resize(std::bit_ceil(std::max<std::size_t>(1024, 3 * entries_.size() / 2)));
    for (LabelId id = 0; id < size(); ++id) {
        put_in_index(place_of((*this)[id]), id);
    }
}

std::optional<LabelId> Labels::find(const Label& label) {
    make_room_in_index();
    return place_of(label).id;
}

LabelId Labels::add(const Label& given) {
    make_room_in_index();
    Label label = given;
    label.category = label.category.substr(0, longest_short_text);
    const Place place = place_of(label);
    if (place.id) {
        return *place.id;
    }
    std::string title(label.title);
    if (is_kernel(label.kind)) {
        title = short_kernel_name(demangled(std::string(label.name)));
    } else if (label.name.size() > 6 && label.name.starts_with("## ") && label.name.ends_with(" ##")) {
        title = label.name.substr(3, label.name.size() - 6);
    }
    title.resize(title == label.name || title.size() > longest_short_text ? 0 : title.size());
    const std::array<std::string_view, 4> texts{label.name, label.category, label.arguments, title};
    std::size_t bytes = 0;
    for (const std::string_view text : texts) {
        bytes += 1 + sizeof(std::uint32_t) + text.size();
    }
    // A page never moves, since labels point into it.
    if (pages_.empty() || pages_.back().size() + bytes > label_page_bytes) {
        pages_.emplace_back().reserve(std::max(bytes, label_page_bytes));
    }
    entries_.push_back({static_cast<std::uint32_t>(pages_.size() - 1),
                        static_cast<std::uint32_t>(pages_.back().size()), label.kind});
    for (const std::string_view text : texts) {
        put_text(pages_.back(), text);
    }
    put_in_index(place, size() - 1);
    return size() - 1;
}

Label Labels::operator[](LabelId id) const {
    const Entry& entry = entries_[id];
    const char* cursor = pages_[entry.page].data() + entry.offset;
    Label label{entry.kind, take_text(cursor), take_text(cursor), take_text(cursor), take_text(cursor)};
    label.title = label.title.empty() ? label.name : label.title;
    return label;
}

}  // namespace graphstep
