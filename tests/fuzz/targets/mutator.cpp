#include "tests/fuzz/targets/mutator.h"

#include <algorithm>
#include <array>

#include "core/base/sort_unique.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::string_view number_characters = "-0123456789";
constexpr std::string_view word_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";

/// At the edges of the integer types, and of the limits on sizes and times.
constexpr auto edge_numbers = std::to_array<std::string_view>(
    {"2147483647", "-2147483648", "4294967295", "4294967296", "1125899906842623", "2000000000000000",
     "-2000000000000000", "4611686018427387904", "9223372036854775807", "-9223372036854775808",
     "18446744073709551616", "1e308", "-1e308", "1e-320", "0.5", "100000"});

}  // namespace

Mutator::Mutator(const FuzzTarget& target, std::uint32_t seed) : seeds_(target.seeds), random_(seed) {
    for (const std::string_view word : split(target.words, " ")) {
        words_.emplace_back(word);
    }
    for (const std::string& text : seeds_) {
        for (std::size_t end = 0, start = 0;
             (start = text.find_first_of(word_characters, end)) != std::string::npos;) {
            end = text.find_first_not_of(word_characters, start);
            words_.push_back(text.substr(start, end - start));
        }
    }
    sort_unique(words_);
}

Mutator::Stretch Mutator::any_run_of(std::string_view text, std::string_view characters) {
    const std::size_t inside = text.find_first_of(characters, below(text.size()));
    if (inside == std::string_view::npos) {
        return {text.size(), 0};
    }
    const std::size_t start = text.find_last_not_of(characters, inside) + 1;
    return {start, std::min(text.find_first_not_of(characters, inside), text.size()) - start};
}

Mutator::Stretch Mutator::any_line(std::string_view text) {
    const std::size_t start = text.rfind('\n', below(text.size())) + 1;
    return {start, std::min(text.find('\n', start), text.size() - 1) + 1 - start};
}

Mutator::Stretch Mutator::any_group(std::string_view text) {
    const std::size_t start = std::min(text.find_first_of("[{", below(text.size())), text.size());
    std::size_t end = start;
    for (int depth = 0; end < text.size() && (end == start || depth > 0); ++end) {
        depth += text[end] == '[' || text[end] == '{' ? 1 : text[end] == ']' || text[end] == '}' ? -1 : 0;
    }
    return {start, end - start};
}

std::string Mutator::any_number(std::string_view old_number) {
    const std::int64_t old_value = parse_integer(old_number).value_or(0) % 1'000'000'000'000'000;
    switch (below(4)) {
        case 0:
            return std::string(edge_numbers.at(below(edge_numbers.size())));
        case 1:
            return std::to_string(old_value + static_cast<int>(below(21)) - 10);
        default:
            return std::to_string(static_cast<int>(below(7)) - 1);
    }
}

void Mutator::mutate(std::string& text) {
    const auto part_of = [](std::string_view whole, Stretch part) {
        return std::string(whole.substr(part.start, part.length));
    };
    const auto replace = [&](Stretch part, std::string_view with) {
        text.replace(part.start, part.length, with);
    };
    const std::string& donor = below(2) == 0 ? text : seeds_[below(seeds_.size())];
    const std::size_t choice = below(16);
    if (choice < 6) {
        const Stretch number = any_run_of(text, number_characters);
        replace(number, any_number(part_of(text, number)));
    } else if (choice < 9) {
        const Stretch word = any_run_of(text, word_characters);
        replace(word, words_[below(words_.size())]);
    } else if (choice == 9) {
        const std::string group = part_of(donor, any_group(donor));
        replace(any_group(text), group);
    } else if (choice == 10) {
        const Stretch group = any_group(text);
        const std::string same = part_of(text, group);
        replace(group, std::array<std::string, 4>{"[]", "{}", "null", same + "," + same}.at(below(4)));
    } else if (choice == 11) {
        replace(any_line(text), "");
    } else if (choice < 14) {
        const std::string line = part_of(donor, any_line(donor));
        replace({any_line(text).start, 0}, line);
    } else if (choice == 14) {
        const std::size_t place = below(text.size());
        replace({place, 1}, std::string(1, static_cast<char>(below(256))));
    } else {
        text.resize(below(text.size()));
    }
}

std::string Mutator::next_input() {
    std::string text = seeds_[below(seeds_.size())];
    for (std::size_t changes = 1 + below(3); changes > 0; --changes) {
        mutate(text);
    }
    return text;
}

}  // namespace graphstep
