#include "core/timeline/labels.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

constexpr std::size_t label_page_bytes = 1 << 18;
constexpr std::size_t longest_short_text = 1000;
/// JSON cannot hold it unescaped.
constexpr char argument_separator = '\x1f';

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
                                                              "slice",
                                                              "unfinished",
                                                              "async",
                                                              "instant",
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

std::size_t Labels::slot_of(const Label& label) const {
    for (std::size_t slot = hash_of(label);; ++slot) {
        slot &= slots_.size() - 1;
        if (slots_[slot] == 0) {
            return slot;
        }
        const Label known = (*this)[slots_[slot] - 1];
        if (known.kind == label.kind && known.name == label.name && known.arguments == label.arguments &&
            known.category == label.category) {
            return slot;
        }
    }
}

std::optional<LabelId> Labels::find(const Label& label) const {
    const LabelId found = slots_[slot_of(label)];
    return found == 0 ? std::nullopt : std::optional(found - 1);
}

LabelId Labels::add(const Label& given) {
    Label label = given;
    label.category = label.category.substr(0, longest_short_text);
    const std::size_t slot = slot_of(label);
    if (slots_[slot] != 0) {
        return slots_[slot] - 1;
    }
    std::string title(label.title);
    if (is_kernel(label.kind)) {
        title = short_kernel_name(demangled(std::string(label.name)));
    } else if (label.name.size() > 6 && label.name.starts_with("## ") && label.name.ends_with(" ##")) {
        title = label.name.substr(3, label.name.size() - 6);
    }
    title.resize(title == label.name || title.size() > longest_short_text ? 0 : title.size());
    const std::size_t bytes =
        label.name.size() + label.category.size() + label.arguments.size() + title.size();
    if (pages_.empty() || pages_.back().capacity() - pages_.back().size() < bytes) {
        pages_.emplace_back().reserve(std::max(bytes, label_page_bytes));
    }
    std::string& page = pages_.back();
    entries_.push_back({page.data() + page.size(), static_cast<std::uint32_t>(label.name.size()),
                        static_cast<std::uint32_t>(label.arguments.size()),
                        static_cast<std::uint16_t>(label.category.size()),
                        static_cast<std::uint16_t>(title.size()), label.kind});
    page.append(label.name).append(label.category).append(label.arguments).append(title);
    slots_[slot] = size();
    if (4 * entries_.size() > 3 * slots_.size()) {
        const std::size_t grown = 2 * slots_.size();
        slots_ = {};
        slots_.resize(grown);
        for (LabelId id = 0; id < size(); ++id) {
            slots_[slot_of((*this)[id])] = id + 1;
        }
    }
    return size() - 1;
}

Label Labels::operator[](LabelId id) const {
    const Entry& entry = entries_[id];
    const char* category = entry.text + entry.name_size;
    const char* arguments = category + entry.category_size;
    const std::string_view name(entry.text, entry.name_size);
    return {
        entry.kind,
        name,
        {category, entry.category_size},
        {arguments, entry.arguments_size},
        entry.title_size == 0 ? name : std::string_view(arguments + entry.arguments_size, entry.title_size)};
}

}  // namespace graphstep
